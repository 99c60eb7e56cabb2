import { AsyncLocalStorage } from 'node:async_hooks';
import type { ApplyOptions, Changes } from '../changes/types.ts';
import { CodexError, toCodexError } from '../errors.ts';
import { type Input, partitionInput } from '../input/wire.ts';
import type { Access, CheckResult, ExecResult, Exposure, TurnResult } from '../results.ts';
import type { Infer, Schema } from '../schema/schema.ts';
import { runInSpan, startToolSpan } from '../telemetry/span.ts';
import { EXEC_TIMEOUT_MS, type ExecOptions, execInThread } from '../thread/exec.ts';
import { requireLayer } from '../thread/plan.ts';
import type { Session } from '../thread/session.ts';
import { readThread, type ThreadInfo } from '../thread/storage/history.ts';
import { compactThread } from '../turn/compaction.ts';
import { TurnEventBuffer } from '../turn/event-buffer.ts';
import type { CheckOptions, TurnOptions } from '../turn/options.ts';
import { previewTurn, type TurnPreview } from '../turn/preview.ts';
import { TurnQueue } from '../turn/queue.ts';
import { TurnRequest } from '../turn/request.ts';
import { ignore } from '../util/promises.ts';
import { type CallOptions, withTimeout } from '../util/timeout.ts';
import { parseOptions } from './options.ts';
import { Turn } from './turn.ts';

/** Options for `thread.read`. */
export interface ReadOptions extends CallOptions {
  /** Whether to read the turns too. Default: yes, where the thread is stored. */
  includeTurns?: boolean;
}

/** A conversation with the agent. Get one from `codex.startThread`, `resumeThread` or `forkThread`. */
export class Thread implements AsyncDisposable {
  readonly #session: Session;
  readonly #queue: TurnQueue;
  readonly #onClosed: () => void;
  readonly #calls = new Set<Promise<unknown>>();
  readonly #closed = new AbortController();
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(session: Session, onClosed: () => void) {
    this.#session = session;
    this.#queue = new TurnQueue(session);
    this.#onClosed = onClosed;
  }

  /** The id to resume or fork it by. It changes only if the runtime dies before the first turn. */
  get id(): string {
    return this.#session.id;
  }

  /** Whether external content has entered the thread, and from where. */
  get exposure(): Exposure {
    return this.#session.exposure;
  }

  /** What the agent may do now. */
  get access(): Access {
    return this.#session.access;
  }

  /** @internal */
  get isBusy(): boolean {
    return !this.#closing && (this.#queue.isBusy || this.#calls.size > 0);
  }

  /**
   * Runs a turn and then `check`, until that passes or the attempts are used up.
   *
   * @example
   * const { check } = await thread.run(['Fix it.', log], { check: { command: ['npm', 'test'] } });
   */
  run<S extends Schema | undefined = undefined>(
    input: Input,
    options: TurnOptions<S> & { check: CheckOptions },
  ): Promise<TurnResult<Infer<S>> & { readonly check: CheckResult }>;
  /**
   * Runs one turn. The model gets the user items first, then each message under its own name.
   *
   * @example
   * const { finalResponse } = await thread.run(['Why did this fail?', log]);
   */
  run<S extends Schema | undefined = undefined>(
    input: Input,
    options?: TurnOptions<S>,
  ): Promise<TurnResult<Infer<S>>>;
  async run(input: Input, options: TurnOptions = {}): Promise<TurnResult<unknown>> {
    return this.#submit(input, options).result;
  }

  /** Like `run`, but resolves once the turn has begun, so that you can stream, steer or interrupt it. */
  async turn<S extends Schema | undefined = undefined>(
    input: Input,
    options: TurnOptions<S> = {},
  ): Promise<Turn<Infer<S>>> {
    const events = new TurnEventBuffer();
    const request = this.#submit(input, options, events);
    await request.started;
    return new Turn(this.#session, request, events);
  }

  /** What `run` would send, and under what access. It calls no model and leaves the thread as it is. */
  async preview(input: Input, options: TurnOptions = {}): Promise<TurnPreview> {
    const turnOptions = parseOptions('run', options);
    return this.#call(turnOptions, async () =>
      previewTurn(this.#session, partitionInput(input), turnOptions),
    );
  }

  /**
   * Runs your own command in the workspace, under the grant. Use it to check what the agent wrote
   * without running that on the host. The timeout defaults to 30 minutes.
   *
   * @example
   * const { exitCode, stdout } = await thread.exec(['npm', 'test']);
   */
  async exec(argv: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    const { timeoutMs = EXEC_TIMEOUT_MS, ...execOptions } = parseOptions('exec', options);
    const onLine = execOptions.onLine && AsyncLocalStorage.bind(execOptions.onLine);
    let running: Promise<ExecResult> | undefined;
    try {
      return await this.#call({ ...execOptions, timeoutMs }, (signal) => {
        running = runInSpan(
          startToolSpan(this.#session.supervisor.options.tracer, 'thread.exec'),
          () => execInThread(this.#session, argv, { ...execOptions, timeoutMs, signal, onLine }),
          ({ exitCode }) => ({ 'process.exit.code': exitCode }),
        );
        return running;
      });
    } catch (error) {
      // What a cancelled command wrote is quarantined before the caller can act on it.
      if (this.access.write.length > 0) await running?.catch(ignore);
      throw error;
    }
  }

  /** What a `copyOnWrite` thread has changed, once the turns that are waiting have ended. */
  async getChanges(options: CallOptions = {}): Promise<Changes> {
    const layer = requireLayer(this.#session.plan, 'getChanges');
    return this.#call(parseOptions('call', options), (signal) =>
      this.#queue.runExclusive(() => layer.getChanges(signal)),
    );
  }

  /** Writes all changes to the checkout, or none: at a conflict, or a protected path not allowed. */
  async applyChanges(options: ApplyOptions = {}): Promise<void> {
    const layer = requireLayer(this.#session.plan, 'applyChanges');
    const { allowProtected = [], ...callOptions } = parseOptions('applyChanges', options);
    return this.#call(callOptions, (signal) =>
      this.#queue.runExclusive(() => layer.applyChanges(allowProtected, signal)),
    );
  }

  /** The thread's details and turns. Instructions are `userMessage` items; messages, `functionCallOutput`. */
  async read(options: ReadOptions = {}): Promise<ThreadInfo> {
    const { includeTurns, ...callOptions } = parseOptions('read', options);
    return this.#call(callOptions, async () => {
      const { connection } = await this.#session.ensureLoaded();
      return readThread(connection, this.id, includeTurns ?? this.#session.history.isStored);
    });
  }

  /** Gives the thread a name, for lists and searches. */
  async setName(name: string, options: CallOptions = {}): Promise<void> {
    return this.#call(parseOptions('call', options), async (signal) => {
      const { connection } = await this.#session.ensureLoaded();
      signal.throwIfAborted();
      await connection.request('thread/name/set', { threadId: this.id, name });
    });
  }

  /** Replaces the history with a summary, after the turns that are waiting. Exposure stays. */
  async compact(options: CallOptions = {}): Promise<void> {
    return this.#call(parseOptions('call', options), (signal) =>
      this.#queue.runExclusive(async () => {
        const { connection } = await this.#session.ensureLoaded();
        await compactThread(connection, this.id, signal);
      }),
    );
  }

  /** Ends the running turn, fails the waiting ones, and frees the thread's processes and files. */
  close(): Promise<void> {
    return this.end('The thread was closed. Resume it to go on.', true);
  }

  /** Closes the thread at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  end(reason: string, shouldUnload: boolean): Promise<void> {
    this.#closing ??= this.#end(new CodexError('closed', reason), shouldUnload);
    return this.#closing;
  }

  /** @internal */
  async startSandbox(): Promise<void> {
    await this.#session.plan.sandbox?.start();
  }

  /** @internal */
  submit(request: TurnRequest): void {
    this.#queue.submit(request);
  }

  #submit(input: Input, options: TurnOptions, events?: TurnEventBuffer): TurnRequest {
    const { tracer } = this.#session.supervisor.options;
    const request = validateBeforeSending(
      () => new TurnRequest(partitionInput(input), parseOptions('run', options), tracer, events),
    );
    this.submit(request);
    return request;
  }

  /** Runs `task` until the call is cancelled or the thread closes. */
  #call<T>(options: CallOptions, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return withTimeout(options, (signal) => {
      this.#closed.signal.throwIfAborted();
      const work: Promise<T> = task(AbortSignal.any([signal, this.#closed.signal])).finally(() =>
        this.#calls.delete(work),
      );
      this.#calls.add(work);
      return work;
    });
  }

  async #end(reason: CodexError, shouldUnload: boolean): Promise<void> {
    this.#closed.abort(reason);
    await Promise.allSettled([this.#queue.close(reason), ...this.#calls]);
    await this.#session.close(shouldUnload);
    this.#onClosed();
  }
}

/** Marks an error from checking the input as one after which nothing was sent. */
export function validateBeforeSending<T>(check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw toCodexError(error, { delivered: 'no' });
  }
}
