import type { ServerNotification } from '../protocol/index.ts';
import { createDeferred } from '../util/promises.ts';

/**
 * Something that happened in a turn, as the runtime reports it. `method` narrows `params`.
 *
 * @example
 * if (event.method === 'item/agentMessage/delta') process.stdout.write(event.params.delta);
 */
export type TurnEvent = Extract<
  ServerNotification,
  { params: { threadId: string } & ({ turnId: string | null } | { turn: object }) }
>;

/** Past this many unread events, deltas are merged: memory then follows the text, not the count. */
const MERGE_THRESHOLD = 4096;

interface Delta {
  itemId: string;
  delta: string;
}

/** A turn's events. The first reader gets them from the start; a later one, from when it came. */
export class TurnEventBuffer {
  readonly #firstQueue: TurnEvent[] = [];
  readonly #queues = new Set([this.#firstQueue]);
  #hasReader = false;
  #hasEnded = false;
  #nextEvent: PromiseWithResolvers<void> | undefined;

  push(event: TurnEvent): void {
    for (const queue of this.#queues) {
      const merged =
        queue.length >= MERGE_THRESHOLD && mergeDeltas(queue.at(-1) as TurnEvent, event);
      if (merged) queue[queue.length - 1] = merged;
      else queue.push(event);
    }
    this.#notifyReaders();
  }

  end(): void {
    this.#hasEnded = true;
    this.#notifyReaders();
  }

  /** Reads to the end, and then throws if `outcome` does. */
  read(outcome: Promise<unknown>): AsyncGenerator<TurnEvent, void> {
    const queue = this.#hasReader ? [] : this.#firstQueue;
    this.#hasReader = true;
    this.#queues.add(queue);
    return this.#drain(queue, outcome);
  }

  async *#drain(queue: TurnEvent[], outcome: Promise<unknown>): AsyncGenerator<TurnEvent, void> {
    try {
      while (queue.length > 0 || !this.#hasEnded) {
        if (queue.length === 0) {
          this.#nextEvent ??= createDeferred();
          await this.#nextEvent.promise;
        }
        for (const event of queue.splice(0)) yield event;
      }
      await outcome;
    } finally {
      this.#queues.delete(queue);
    }
  }

  #notifyReaders(): void {
    this.#nextEvent?.resolve();
    this.#nextEvent = undefined;
  }
}

function mergeDeltas(last: TurnEvent, next: TurnEvent): TurnEvent | undefined {
  const [a, b] = [last.params as Partial<Delta>, next.params as Partial<Delta>];
  if (last.method !== next.method || a.itemId !== b.itemId || typeof b.delta !== 'string')
    return undefined;
  return { ...last, params: { ...last.params, delta: a.delta + b.delta } } as TurnEvent;
}
