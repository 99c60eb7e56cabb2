import { isDeepStrictEqual } from 'node:util';
import { CodexError, hasCode } from '../errors.ts';
import type { AccessOptions } from '../grant/options.ts';
import type { AccessState } from '../grant/policy.ts';
import { resolveDirectory } from '../grant/scan/workspace.ts';
import type { TurnStartParams } from '../protocol/index.ts';
import type { Access, Exposure, Notice } from '../results.ts';
import type { Connection } from '../runtime/connection.ts';
import type { Provider } from '../runtime/provider.ts';
import type { Backend, Supervisor } from '../runtime/supervisor.ts';
import { ScratchDirectory } from '../sandbox/scratch-directory.ts';
import { omitUndefined, pickDefined } from '../util/objects.ts';
import { ignore } from '../util/promises.ts';
import { HistoryState } from './history-state.ts';
import { type LoadedThread, loadPlan } from './load-plan.ts';
import {
  type LoadReply,
  type Origin,
  stopCommands,
  switchAccess,
  toEnvironments,
  unloadThread,
} from './loading.ts';
import type { ThreadOptions } from './options.ts';
import { createPlan, type Plan } from './plan.ts';
import { ThreadMonitor } from './thread-monitor.ts';

/** The turn options that the runtime keeps for later turns. */
const PERSISTENT_SETTINGS = ['model', 'serviceTier', 'personality', 'effort', 'summary'] as const;
type TurnSettings = Pick<TurnStartParams, (typeof PERSISTENT_SETTINGS)[number]>;

/** A thread's state: its plan, its exposure, and the runtime process that has it loaded. */
export class Session {
  readonly supervisor: Supervisor;
  readonly plan: Plan;
  readonly history: HistoryState;
  readonly monitor: ThreadMonitor;
  readonly #exposureSources: Set<string>;
  #accessOptions: AccessOptions;
  #settings: TurnSettings = {};
  #loaded!: LoadedThread;
  #reloading: Promise<void> | undefined;

  static async open(
    supervisor: Supervisor,
    origin: Origin,
    options: ThreadOptions,
  ): Promise<Session> {
    const scratch = new ScratchDirectory();
    let plan: Plan | undefined;
    try {
      plan = await createPlan(supervisor, options, scratch);
      const session = new Session(supervisor, plan, origin);
      const { exposed } = session.exposure;
      const accessState = plan.policy.getAccessState({}, session.#accessOptions, exposed);
      await session.#load(origin, accessState);
      return session;
    } catch (error) {
      await plan?.sandbox?.close({ isRefused: true });
      await scratch[Symbol.asyncDispose]();
      throw error;
    }
  }

  private constructor(supervisor: Supervisor, plan: Plan, origin: Origin) {
    const isNew = origin.kind === 'start';
    this.supervisor = supervisor;
    this.plan = plan;
    this.monitor = new ThreadMonitor(isNew ? undefined : origin.stored?.totalUsage);
    this.history = new HistoryState(isNew ? 'empty' : 'unlisted', plan.options.ephemeral);
    this.#exposureSources = new Set([
      ...(isNew ? [] : [origin.kind]),
      ...(plan.tools.size > 0 ? ['tools'] : []),
      ...(plan.policy.exposureSources ?? []),
    ]);
    this.#accessOptions = {
      ...pickDefined(plan.options, ['sandbox', 'approvalMode']),
      cwd: plan.cwd,
    };
  }

  /** The connection of the latest load, whose runtime may have exited since. */
  get connection(): Connection {
    return this.#loaded.backend.connection;
  }

  /** The runtime's reply to the latest load. */
  get reply(): LoadReply {
    return this.#loaded.reply;
  }

  get id(): string {
    return this.reply.thread.id;
  }

  get model(): string {
    return this.#settings.model ?? this.reply.model;
  }

  get provider(): Provider {
    return this.#loaded.provider;
  }

  get access(): Access {
    return this.#loaded.accessState.access;
  }

  get exposure(): Exposure {
    return { exposed: this.#exposureSources.size > 0, sources: [...this.#exposureSources] };
  }

  /** Whether external content may enter with no change of access. */
  get isWithinGrant(): boolean {
    const { enforced } = this.getAccessState({}, true);
    return isDeepStrictEqual(this.#loaded.accessState.enforced, enforced);
  }

  /** Resumes the thread in a new runtime, under the same access, if its runtime has exited. */
  async ensureLoaded(): Promise<Backend> {
    if (this.connection.failure) {
      this.#reloading ??= this.#reload().finally(() => {
        this.#reloading = undefined;
      });
      await this.#reloading;
    }
    return this.#loaded.backend;
  }

  /** The access that a turn with `options` needs. Throws if they go beyond the grant. */
  getAccessState(options: AccessOptions, isExposing: boolean): AccessState {
    const isExposed = isExposing || this.#exposureSources.size > 0;
    return this.plan.policy.getAccessState(
      this.#accessOptions,
      toAccessOptions(options),
      isExposed,
    );
  }

  /** Moves an idle thread to `accessState`. */
  async applyAccessState(accessState: AccessState): Promise<Notice[]> {
    const { connection } = this;
    const { enforced, access } = accessState;
    const isChange = enforced && !isDeepStrictEqual(enforced, this.#loaded.accessState.enforced);
    await this.plan.sandbox?.applyAccessState(accessState);
    if (isChange) await switchAccess(connection, this.id, enforced);
    this.#loaded = { ...this.#loaded, accessState };
    if (!isChange || access.under !== 'grant') return [];
    const message =
      'The thread runs under its grant from here on. Its background commands were stopped.';
    return [{ code: 'access_narrowed', message }];
  }

  expose(sources: readonly string[]): void {
    for (const source of sources) this.#exposureSources.add(source);
  }

  /** The `turn/start` fields for a turn's options. */
  getTurnParams(options: AccessOptions & TurnSettings): Partial<TurnStartParams> {
    const { hasHadTurn, environmentId } = this.#loaded;
    const accessOptions = toAccessOptions(options);
    const cwd = accessOptions.cwd ?? this.#accessOptions.cwd ?? this.plan.cwd;
    return {
      ...(!hasHadTurn && this.#settings),
      ...pickDefined(options, PERSISTENT_SETTINGS),
      ...this.plan.policy.getTurnParams(accessOptions),
      // On every turn, because a `cwd` alone would select every environment of the runtime.
      environments: toEnvironments(environmentId, cwd),
    };
  }

  /** Runs a turn, or a request that joins one. */
  occupy<T>(work: () => Promise<T>): Promise<T> {
    return this.plan.sandbox?.occupy(work) ?? work();
  }

  /** Keeps the options of a turn that has started, as the runtime does. */
  persistTurnOptions(options: AccessOptions & TurnSettings): void {
    this.#accessOptions = { ...this.#accessOptions, ...toAccessOptions(options) };
    this.#settings = { ...this.#settings, ...pickDefined(options, PERSISTENT_SETTINGS) };
    this.#loaded = { ...this.#loaded, hasHadTurn: true };
  }

  /** Runs after every turn, before its result is returned, also if the runtime has exited. */
  async endTurn(wasCutShort: boolean, mayHaveCalledTool: boolean): Promise<Notice[]> {
    // The runtime leaves an interrupted turn's commands running.
    if (wasCutShort) await this.#stopCommands();
    const notices = (await this.plan.sandbox?.endTurn(wasCutShort, mayHaveCalledTool)) ?? [];
    await this.history.waitForMarker();
    return [...notices, ...this.monitor.takeNotices()];
  }

  /** Frees the thread. A runtime that is about to stop need not unload it. */
  async close(shouldUnload: boolean): Promise<void> {
    await this.#reloading?.catch(ignore);
    await (this.plan.sandbox?.close() ?? this.#stopCommands());
    this.monitor.detach();
    const isStored = !this.plan.options.ephemeral;
    if (shouldUnload) await unloadThread(this.connection, this.id, isStored).catch(ignore);
    await this.plan.scratch[Symbol.asyncDispose]();
  }

  async #stopCommands(): Promise<void> {
    if (this.plan.policy.hasEnvironment) await stopCommands(this.connection, this.id).catch(ignore);
  }

  async #reload(): Promise<void> {
    const { ephemeral } = this.plan.options;
    this.supervisor.assertOpen();
    if (ephemeral && !this.history.isEmpty) {
      const message = 'This ephemeral thread ended with its runtime. Start a new one.';
      throw new CodexError('closed', message, { cause: this.connection.failure });
    }
    const accessState = this.getAccessState({}, false);
    try {
      if (!ephemeral) return await this.#load({ kind: 'resume', threadId: this.id }, accessState);
    } catch (error) {
      if (!this.history.isEmpty || !hasCode(error, 'request_refused')) throw error;
    }
    // The runtime stores a thread with its first turn. Before that there is nothing to lose.
    await this.#load({ kind: 'start' }, accessState);
  }

  async #load(origin: Origin, accessState: AccessState): Promise<void> {
    this.#loaded = await loadPlan(this.supervisor, this.plan, origin, accessState);
    this.monitor.attach(this.connection, this.id);
    if (this.reply.thread.preview !== '') this.history.recordUserTurn();
  }
}

function toAccessOptions({ cwd, sandbox, approvalMode }: AccessOptions): AccessOptions {
  return omitUndefined({ cwd: cwd && resolveDirectory(cwd), sandbox, approvalMode });
}
