import type { Instruction } from '../input/user-input.ts';
import { toInstruction } from '../input/wire.ts';
import type { TurnResult } from '../results.ts';
import { isToolless } from '../thread/plan.ts';
import type { Session } from '../thread/session.ts';
import type { TurnEvent, TurnEventBuffer } from '../turn/event-buffer.ts';
import { prepareInput } from '../turn/prepare-input.ts';
import type { TurnRequest } from '../turn/request.ts';
import { streamText } from '../turn/stream-text.ts';
import { ignore } from '../util/promises.ts';
import { type CallOptions, withTimeout } from '../util/timeout.ts';
import { parseOptions } from './options.ts';

/** A turn that has begun. Get one from `thread.turn`. */
export class Turn<Output = undefined> {
  readonly #session: Session;
  readonly #request: TurnRequest;
  readonly #events: TurnEventBuffer;
  #id = '';

  /** @internal */
  constructor(session: Session, request: TurnRequest, events: TurnEventBuffer) {
    this.#session = session;
    this.#request = request;
    this.#events = events;
    this.#id = this.id;
  }

  /** The turn's id. It changes if a compaction forces the message to be sent again. */
  get id(): string {
    return this.#request.attempt?.turnId ?? this.#id;
  }

  /** The id of its thread. */
  get threadId(): string {
    return this.#session.id;
  }

  /** Whether the message joined a running turn. All who share a turn get its one answer. */
  get joined(): boolean {
    return this.#request.attempt?.role === 'joined';
  }

  /** Waits for the result. It may be called more than once, and beside `stream`. */
  run(): Promise<TurnResult<Output>> {
    return this.#request.result as Promise<TurnResult<Output>>;
  }

  /**
   * The turn's events, from its start for the first reader and from now for any other. It throws at
   * its end what `run` would. Leaving the loop early does not interrupt the turn.
   *
   * @example
   * for await (const { method, params } of turn.stream()) {
   *   if (method === 'item/agentMessage/delta') process.stdout.write(params.delta);
   * }
   */
  stream(): AsyncIterableIterator<TurnEvent> {
    return this.#events.read(this.#request.result);
  }

  /**
   * The final answer's text as it arrives, without commentary. It throws at its end what `run` would.
   * If the provider sends no deltas, or does not mark commentary on a thread with tools, the answer
   * comes in one piece. If the model answers again, as after `steer`, an empty line comes between.
   *
   * @example
   * for await (const text of turn.textStream()) process.stdout.write(text);
   */
  textStream(): AsyncIterableIterator<string> {
    return streamText(this.stream(), this.#request.result, isToolless(this.#session.plan));
  }

  /** Adds an instruction to the running turn. It refuses an `ExternalMessage`. */
  async steer(instruction: Instruction, options: CallOptions = {}): Promise<void> {
    return withTimeout(parseOptions('call', options), async (signal) => {
      const user = toInstruction(instruction, 'steer');
      const input = await prepareInput(this.#session, { user, messages: [] });
      signal.throwIfAborted();
      this.#request.addNotices(...input.notices);
      const params = {
        threadId: this.#session.id,
        expectedTurnId: this.id,
        input: input.user,
      };
      await this.#session.connection.request('turn/steer', params);
      this.#session.history.recordInstruction(user);
    });
  }

  /** Ends the turn and its commands, for all who share it. `run` then gives the status `'interrupted'`. */
  async interrupt(options: CallOptions = {}): Promise<void> {
    return withTimeout(parseOptions('call', options), async () => {
      await this.#request.interrupt();
      await this.#request.result.catch(ignore);
    });
  }
}
