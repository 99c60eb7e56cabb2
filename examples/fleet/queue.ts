import { Redis } from 'ioredis';

/** A job is data alone. The instruction, the schema and the access are in the worker's code. */
export interface Ticket {
  text: string;
}

export const QUEUE = process.env.QUEUE ?? 'tickets';

/** BullMQ uses blocking commands, so the connection must retry requests indefinitely. */
export function connect(): Redis {
  return new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379', {
    maxRetriesPerRequest: null,
  });
}
