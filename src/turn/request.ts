import { AsyncLocalStorage } from 'node:async_hooks';
import { type CodexError, toCodexError } from '../errors.ts';
import type { PartitionedInput } from '../input/wire.ts';
import type { Delivered, Notice, TurnResult } from '../results.ts';
import type { Tracer } from '../telemetry/span.ts';
import { TurnTrace } from '../telemetry/turn-trace.ts';
import { createDeferred } from '../util/promises.ts';
import { onCancel } from '../util/timeout.ts';
import type { TurnEvent, TurnEventBuffer } from './event-buffer.ts';
import type { TurnOptions } from './options.ts';

/** How long a cancelled call waits for its turn to end, so that the error holds what the turn did. */
const GRACE_PERIOD_MS = 2000;

/** One try at sending a request's input to the model. */
export interface Attempt {
  readonly turnId: string | undefined;
  /** `'own'`: cancelling the call interrupts the turn. Otherwise the turn is another caller's. */
  readonly role: 'own' | 'joining' | 'joined';
  readonly isJoinable: boolean;
  readonly delivered: Delivered;
  getResult(): TurnResult | undefined;
  interrupt(): Promise<void>;
}

type RequestState =
  | { readonly kind: 'active' }
  /** `turn.interrupt()` was called: the turn ends early, and still gives a result. */
  | { readonly kind: 'interrupted' }
  /** The call will fail with `reason`, once its turn ends or `timer` fires. */
  | { readonly kind: 'cancelling'; readonly reason: CodexError; readonly timer: NodeJS.Timeout }
  | { readonly kind: 'failed'; readonly reason: CodexError }
  | { readonly kind: 'resolved' };

/** One call of `run`, `turn` or `ask`, from its arguments to its result. */
export class TurnRequest {
  readonly input: PartitionedInput;
  readonly options: TurnOptions;
  /**
   * Calls a function in the async context of the call. Every callback of the caller's must run in it:
   * the runtime's events arrive in the context of whichever call started the runtime.
   */
  readonly runInContext: ReturnType<typeof AsyncLocalStorage.snapshot>;
  readonly trace: TurnTrace | undefined;
  readonly #events: TurnEventBuffer | undefined;
  readonly #notices: Notice[] = [];
  readonly #started = createDeferred();
  readonly #result = createDeferred<TurnResult<unknown>>();
  readonly #disarm: (() => void) | undefined;
  readonly #stopController = new AbortController();
  /** Resolves once the turn has started, or the message has joined one. */
  readonly started: Promise<void> = this.#started.promise;
  readonly result: Promise<TurnResult<unknown>> = this.#result.promise;
  /** Aborted once the request is interrupted or cancelled. */
  readonly stopSignal: AbortSignal = this.#stopController.signal;
  #partialResult: TurnResult<unknown> | undefined;
  #state: RequestState = { kind: 'active' };
  #attempt: Attempt | undefined;

  constructor(
    input: PartitionedInput,
    options: TurnOptions,
    tracer?: Tracer,
    events?: TurnEventBuffer,
  ) {
    this.trace = TurnTrace.start(tracer);
    this.runInContext = this.trace?.runInContext ?? AsyncLocalStorage.snapshot();
    this.input = input;
    this.options = options;
    this.#events = events;
    this.#disarm = onCancel(options, (reason) => this.cancel(reason));
    if (this.#state.kind !== 'active') this.#disarm();
  }

  get stateKind(): RequestState['kind'] {
    return this.#state.kind;
  }

  get attempt(): Attempt | undefined {
    return this.#attempt;
  }

  get notices(): readonly Notice[] {
    return [...this.#notices];
  }

  /** Whether the request is one message with no turn options, which the runtime ignores in a join. */
  get mayJoin(): boolean {
    const { whenBusy, signal, timeoutMs, overflow, ...turnOptions } = this.options;
    const { user, messages } = this.input;
    const hasTurnOptions = Object.values(turnOptions).some((value) => value !== undefined);
    return whenBusy === 'join' && !hasTurnOptions && user.length === 0 && messages.length === 1;
  }

  setAttempt(attempt: Attempt | undefined): void {
    this.#attempt = attempt;
  }

  /** Records the turns that have completed, for an error in a check or in a later turn. */
  setPartialResult(result: TurnResult<unknown>): void {
    this.#partialResult = result;
  }

  markStarted(): void {
    this.#started.resolve();
  }

  addNotices(...notices: readonly Notice[]): void {
    this.#notices.push(...notices);
  }

  emit(event: TurnEvent): void {
    this.#events?.push(event);
    this.trace?.record(event);
  }

  throwIfCancelled(): void {
    if ('reason' in this.#state) throw this.#state.reason;
  }

  /** Ends the turn early. The request still resolves, with the status `'interrupted'`. */
  async interrupt(): Promise<void> {
    if (this.#state.kind === 'active') this.#state = { kind: 'interrupted' };
    this.#stopController.abort();
    await this.#attempt?.interrupt();
  }

  /** Fails the request with `reason`, after interrupting its turn if it has its own. */
  cancel(reason: CodexError): void {
    if (this.#state.kind !== 'active' && this.#state.kind !== 'interrupted') return;
    if (this.#attempt?.role !== 'own') return this.fail(reason);
    const timer = setTimeout(() => this.fail(reason), GRACE_PERIOD_MS);
    this.#state = { kind: 'cancelling', reason, timer };
    this.#stopController.abort();
    void this.#attempt.interrupt();
  }

  resolve(result: TurnResult<unknown>): void {
    if (!this.#settle({ kind: 'resolved' })) return;
    this.#result.resolve(result);
    this.trace?.end(result);
  }

  fail(cause: unknown): void {
    const [latest, partial] = [this.#attempt?.getResult(), this.#partialResult];
    const isLaterTurn = latest?.id !== partial?.id;
    const result = partial ? ({ ...partial, ...(isLaterTurn && latest) } as TurnResult) : latest;
    const delivered = (partial ?? this.#attempt)?.delivered ?? 'no';
    const reason = toCodexError(cause, { result, delivered });
    if (!this.#settle({ kind: 'failed', reason })) return;
    this.#started.reject(reason);
    this.#result.reject(reason);
    this.trace?.end(reason.result, reason);
  }

  /** Returns `false` if the request had already settled. */
  #settle(state: RequestState): boolean {
    if (this.#state.kind === 'failed' || this.#state.kind === 'resolved') return false;
    if (this.#state.kind === 'cancelling') clearTimeout(this.#state.timer);
    this.#state = state;
    this.#disarm?.();
    this.#events?.end();
    return true;
  }
}
