/**
 * Parses what `codex exec-server` writes. A command can overwrite the executor's memory, so its
 * output is untrusted: each message is rebuilt from checked fields, and anything else is dropped.
 */

import { tryParseJson } from '../util/try-call.ts';

/** The runtime's parser fails at 128 levels, and no real reply has more than five. */
const MAX_DEPTH = 16;
/** The runtime fails a process whose event has over 1 MiB. Real chunks have 8 KiB. */
const MAX_CHUNK_CHARS = 1024 * 1024;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const STREAMS = ['stdout', 'stderr', 'pty'] as const;

/** A JSON-RPC error. */
export interface RpcError {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

/** The outcome of a request. */
export type RpcReply = { readonly result: unknown } | { readonly error: RpcError };

interface EventParams {
  readonly processId: string;
  /** The event's position among the events of its process, from 1. */
  readonly seq: number;
}

/** An event of one process. `'process/closed'` is the last. */
export type ProcessEvent =
  | {
      readonly method: 'process/output';
      readonly params: EventParams & { stream: (typeof STREAMS)[number]; chunk: string };
    }
  | {
      readonly method: 'process/exited';
      /** Without `sandboxDenied`, the runtime makes one more request to ask. */
      readonly params: EventParams & { exitCode: number; sandboxDenied: false };
    }
  | { readonly method: 'process/closed'; readonly params: EventParams };

/** A message from the executor. It cannot make requests. */
export type ExecutorMessage = ProcessEvent | { readonly id: number; readonly reply: RpcReply };

type Fields = Record<string, unknown>;

const isInt32 = (value: unknown): value is number =>
  typeof value === 'number' && (value | 0) === value;

/** The message in `line`, or `undefined` if it is malformed or of an unknown kind. */
export function parseExecutorMessage(line: string): ExecutorMessage | undefined {
  const message: Fields = Object(tryParseJson(line));
  if (!isSafeJson(message, MAX_DEPTH)) return undefined;
  const { id, method, params, error, result } = message;
  if (method !== undefined)
    return id === undefined ? parseEvent(method, Object(params)) : undefined;
  if (!isInt32(id)) return undefined;
  if (error === undefined) return result === undefined ? undefined : { id, reply: { result } };
  const { code, message: text, data }: Fields = Object(error);
  if (!isInt32(code) || typeof text !== 'string') return undefined;
  return { id, reply: { error: { code, message: text, data } } };
}

function parseEvent(method: unknown, fields: Fields): ProcessEvent | undefined {
  const { processId, seq, exitCode, chunk } = fields;
  if (typeof processId !== 'string' || !isInt32(seq) || seq < 1) return undefined;
  if (method === 'process/closed') return { method, params: { processId, seq } };
  if (method === 'process/exited' && isInt32(exitCode)) {
    return { method, params: { processId, seq, exitCode, sandboxDenied: false } };
  }
  const stream = STREAMS.find((name) => name === fields.stream);
  if (method !== 'process/output' || !stream || typeof chunk !== 'string') return undefined;
  if (chunk.length > MAX_CHUNK_CHARS || chunk.length % 4 !== 0 || !BASE64.test(chunk))
    return undefined;
  return { method, params: { processId, seq, stream, chunk } };
}

/** Whether the runtime can parse `value`. It rejects deep nesting and lone surrogates. */
function isSafeJson(value: unknown, depth: number): boolean {
  if (typeof value === 'string') return value.isWellFormed();
  if (typeof value !== 'object' || value === null) return true;
  return (
    depth > 0 &&
    Object.entries(value).every(([key, item]) => key.isWellFormed() && isSafeJson(item, depth - 1))
  );
}

/** An error reply. The default code is JSON-RPC's internal error. */
export function createErrorReply(message: string, code = -32603): RpcReply {
  return { error: { code, message } };
}
