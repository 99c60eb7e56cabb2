import { getUserTexts } from '../../input/repair.ts';
import type {
  JsonValue,
  Method,
  Params,
  Reply,
  Turn,
  TurnStartParams,
} from '../../protocol/index.ts';
import type { Access, Delivered, TurnResult } from '../../results.ts';
import type { Connection } from '../../runtime/connection.ts';
import { isRejectedWithoutEffect } from '../../runtime/refusals.ts';
import type { Session } from '../../thread/session.ts';
import type { TurnBudget } from '../budget.ts';
import type { TurnEvent } from '../event-buffer.ts';
import { findPermanentCause, getFinalResponse } from '../outcome.ts';
import type { Attempt, TurnRequest } from '../request.ts';
import type { TurnScope } from '../scope.ts';
import { answerServerRequest } from '../server-requests.ts';
import { interruptTurn } from './interrupt-turn.ts';
import type { OutgoingInput } from './outgoing-input.ts';
import { type DeliveryState, toDelivered, UNSENT } from './state.ts';
import { TurnTracker } from './tracker.ts';
import { TurnTranscript } from './transcript.ts';

/** What an attempt sends, and in which situation. */
export interface AttemptOptions {
  readonly outgoing: OutgoingInput;
  /** The running turn that the input is meant to join. */
  readonly hostTurnId?: string;
  /** An earlier attempt at sending the same input. */
  readonly previous?: TurnAttempt;
}

/** Sends a request's input once, and follows the turn that takes it. */
export class TurnAttempt implements Attempt {
  readonly #budget: TurnBudget;
  readonly #session: Session;
  readonly #request: TurnRequest;
  readonly #options: AttemptOptions;
  readonly #connection: Connection;
  readonly #threadId: string;
  readonly #access: Access;
  readonly #tracker: TurnTracker;
  readonly #transcript: TurnTranscript;
  #interruption: Promise<void> | undefined;
  /** An error that the runtime would retry in vain, for which the turn was interrupted. */
  #permanentError: Turn['error'] = null;

  constructor(scope: TurnScope, options: AttemptOptions) {
    const { session, request } = scope;
    this.#budget = scope.budget;
    this.#session = session;
    this.#request = request;
    this.#options = options;
    this.#connection = session.connection;
    this.#threadId = session.id;
    this.#access = session.access;
    this.#transcript = new TurnTranscript(options.outgoing, options.previous?.delivery ?? UNSENT);
    this.#tracker = new TurnTracker(this.#connection, session.id, {
      onEvent: (event) => this.#handleEvent(event),
      onRequest: (serverRequest, trackerSignal) => {
        const signal = this.wasDroppedByCompaction ? AbortSignal.abort() : trackerSignal;
        return request.runInContext(answerServerRequest, scope, serverRequest, signal);
      },
    });
  }

  get turnId(): string | undefined {
    return this.#tracker.turn?.id;
  }

  /** If the host turn ends first, the runtime starts a new turn for the message. */
  get role(): Attempt['role'] {
    const { hostTurnId } = this.#options;
    if (hostTurnId === undefined) return 'own';
    if (this.turnId === undefined) return 'joining';
    return this.turnId === hostTurnId ? 'joined' : 'own';
  }

  get isJoinable(): boolean {
    return this.turnId !== undefined && !this.#tracker.isStopped && !this.#interruption;
  }

  get delivery(): DeliveryState {
    return this.#transcript.delivery;
  }

  get delivered(): Delivered {
    return toDelivered(this.delivery);
  }

  get wasDroppedByCompaction(): boolean {
    return this.delivery.kind === 'droppedByCompaction';
  }

  /** Resolves when the turn has started, or the message has joined one. */
  async send(params: Partial<TurnStartParams>): Promise<void> {
    this.#session.plan.sandbox?.beginTurn();
    const { injected, input, toolOutput, form } = this.#options.outgoing;
    const threadId = this.#threadId;
    try {
      if (injected.length > 0) {
        const items = [...injected] as JsonValue[];
        await this.#sendRequest('thread/inject_items', { threadId, items });
        this.#recordHistory();
      }
      const startParams = { ...params, threadId, input, toolOutput: toolOutput ?? undefined };
      const { turn } = await this.#sendRequest('turn/start', startParams);
      const isJoined = turn.id === this.#options.hostTurnId;
      this.#transcript.dispatch({ type: 'turnStarted', form, isJoined });
      this.#tracker.start(turn);
    } catch (error) {
      this.#tracker.stop();
      throw error;
    }
    if (this.role === 'own' && this.#request.stateKind !== 'active') void this.interrupt();
  }

  /** Resolves when the turn has ended and the session has cleaned up after it. */
  async waitForEnd(): Promise<Turn> {
    try {
      return this.#withPermanentError(await this.#connection.keepAlive(this.#tracker.ended));
    } finally {
      const wasCutShort =
        this.#tracker.turn?.status === 'interrupted' || this.#connection.failure !== undefined;
      const { mayHaveCalledTool } = this.#transcript;
      if (this.role === 'own')
        this.#request.addNotices(...(await this.#session.endTurn(wasCutShort, mayHaveCalledTool)));
    }
  }

  /** Never rejects. Before the turn has started it does nothing, and `send` calls it again. */
  async interrupt(): Promise<void> {
    if (this.turnId === undefined) return;
    if (this.role === 'own') this.#session.plan.sandbox?.suspendAgent();
    const params = { threadId: this.#threadId, turnId: this.turnId };
    this.#interruption ??= interruptTurn(this.#connection, params, this.#tracker);
    await this.#interruption;
  }

  getResult(): TurnResult | undefined {
    const { turn } = this.#tracker;
    if (!turn) return undefined;
    const { id, status, error, startedAt, completedAt, durationMs } =
      this.#withPermanentError(turn);
    const { items } = this.#transcript;
    const { usage } = this.#budget;
    return {
      ...{ id, threadId: this.#threadId, status, error, startedAt, completedAt, durationMs, usage },
      finalResponse: this.delivered === 'yes' ? getFinalResponse(items) : null,
      output: undefined,
      items: [...items],
      delivered: this.delivered,
      exposure: this.#session.exposure,
      access: this.#access,
      notices: this.#request.notices,
    };
  }

  #withPermanentError(turn: Turn): Turn {
    const error = this.#permanentError;
    return error && turn.status === 'interrupted' ? { ...turn, status: 'failed', error } : turn;
  }

  async #sendRequest<M extends Method>(method: M, params: Params<M>): Promise<Reply<M>> {
    if (this.#connection.failure) throw this.#connection.failure;
    this.#transcript.dispatch({ type: 'requestSent' });
    try {
      return await this.#connection.request(method, params);
    } catch (error) {
      if (isRejectedWithoutEffect(error)) this.#transcript.dispatch({ type: 'requestRejected' });
      throw error;
    }
  }

  #handleEvent(event: TurnEvent): void {
    // Whatever follows a dropped message was produced without it.
    if (this.wasDroppedByCompaction) return;
    this.#request.emit(event);
    this.#transcript.record(event);
    const budgetError = this.#budget.record(event);
    if (budgetError && this.role === 'own') this.#request.cancel(budgetError);
    const retriedError = event.method === 'error' && event.params.willRetry && event.params.error;
    if (retriedError && findPermanentCause(retriedError)) {
      this.#permanentError = retriedError;
      if (this.role === 'own') void this.interrupt();
    }
    if (event.method !== 'item/completed') return;

    const { item } = event.params;
    if (item.type === 'mcpToolCall') this.#session.expose([`tool:${item.server}.${item.tool}`]);
    if (item.type === 'userMessage') this.#session.history.recordUserTurn();
    if (item.type === 'functionCallOutput') this.#recordHistory();
    if (item.type !== 'contextCompaction') return;
    const message =
      'Codex replaced earlier history with a summary, which it gives the model in the user role.';
    this.#request.addNotices({ code: 'history_compacted', message });
    if (this.wasDroppedByCompaction && this.role === 'own') void this.interrupt();
  }

  #recordHistory(): void {
    const { user, messages } = this.#request.input;
    this.#session.history.recordInjection(
      this.#connection,
      this.#threadId,
      () => user.flatMap(getUserTexts).join(' ') || `[${messages[0]?.toolName}]`,
    );
  }
}
