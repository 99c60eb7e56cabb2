import type { CodexError } from '../../errors.ts';
import type { ServerNotification, ServerRequest, Turn } from '../../protocol/index.ts';
import type { Connection, Listener } from '../../runtime/connection.ts';
import { createDeferred } from '../../util/promises.ts';
import type { TurnEvent } from '../event-buffer.ts';

/** Receives one turn's traffic. */
export interface TurnHandlers {
  onEvent(event: TurnEvent): void;
  /** `signal` fires when the turn ends. */
  onRequest(request: ServerRequest, signal: AbortSignal): Promise<object | undefined>;
}

/** Picks one turn out of a thread's traffic. It listens from before the turn is requested. */
export class TurnTracker implements Listener {
  readonly #handlers: TurnHandlers;
  /** Resolves once the turn's id is known, or never will be. */
  readonly #identified = createDeferred();
  readonly #ended = createDeferred<Turn>();
  /** Resolves with the finished turn. Rejects if the runtime exits first. */
  readonly ended: Promise<Turn> = this.#ended.promise;
  readonly #stopped = new AbortController();
  readonly #unlisten: () => void;
  /** Events can precede the reply that names the turn, even the last event. */
  readonly #earlyEvents: ServerNotification[] = [];
  #turn: Turn | undefined;

  constructor(connection: Connection, threadId: string, handlers: TurnHandlers) {
    this.#handlers = handlers;
    this.#unlisten = connection.listen(threadId, this);
  }

  /** The turn as last reported. Absent until {@link start}. */
  get turn(): Turn | undefined {
    return this.#turn;
  }

  get isStopped(): boolean {
    return this.#stopped.signal.aborted;
  }

  /** Takes the turn from the reply to `turn/start`. */
  start(turn: Turn): void {
    this.#turn = turn;
    this.#identified.resolve();
    for (const event of this.#earlyEvents.splice(0)) this.onEvent(event);
  }

  stop(): void {
    this.#unlisten();
    this.#stopped.abort();
    this.#identified.resolve();
  }

  onEvent(event: ServerNotification): void {
    if (!this.#turn) return void this.#earlyEvents.push(event);
    const { turnId, turn } = event.params as { turnId?: string; turn?: Turn };
    if ((turnId ?? turn?.id) !== this.#turn.id) return;
    this.#handlers.onEvent(event as TurnEvent);
    if (event.method !== 'turn/completed') return;
    this.#turn = event.params.turn;
    this.stop();
    this.#ended.resolve(this.#turn);
  }

  /** Declines a request of another turn, which this turn's policy must not vouch for. */
  async onRequest(request: ServerRequest): Promise<object | undefined> {
    await this.#identified.promise;
    const { turnId } = request.params as { turnId?: string | null };
    if (turnId && turnId !== this.#turn?.id) return undefined;
    return this.#handlers.onRequest(request, this.#stopped.signal);
  }

  onExit(error: CodexError): void {
    this.stop();
    this.#ended.reject(error);
  }
}
