import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { AccessState } from '../grant/policy.ts';
import {
  checkRoots,
  type MonitoredGrant,
  type ResolvedGrant,
} from '../grant/scan/resolve-grant.ts';
import type { ExecResult, Notice } from '../results.ts';
import type { Connection } from '../runtime/connection.ts';
import { ignore } from '../util/promises.ts';
import type { Executor } from './executor.ts';
import { ExecutorSupervisor } from './executor-supervisor.ts';
import { relayMessage } from './relay/relay.ts';
import {
  type Registration,
  type RuntimeMessage,
  registerEnvironment,
} from './relay/relay-server.ts';
import { isApprovedEscalation, isFromThread } from './relay/request-context.ts';
import { type Command, runCommand } from './run-command.ts';
import type { ScratchDirectory } from './scratch-directory.ts';
import type { VerifiedSandbox } from './verify-sandbox.ts';
import { WorkspaceGuard } from './workspace-guard.ts';

/** A command can name any number of hosts. */
const MAX_NOTICES = 100;
const PROCFS_NOTICE: Notice = {
  code: 'procfs_missing',
  message:
    'The sandbox has no /proc, because this container masks parts of its own. Java, Go and cargo need it. Start the container with --security-opt systempaths=unconfined.',
};

/** The clients whose latest turn, on any thread, ran a command. */
const activeClients = new WeakSet<VerifiedSandbox>();

/** A thread's sandboxes: for its grant and, before exposure, for option `sandbox` and for approvals. */
type Level = 'granted' | 'elevated' | 'approved';

/** Told of each turn and `exec` call. `endWork` comes once the commands that can write have ended. */
export interface WorkObserver {
  beginWork(): void;
  endWork(): Promise<void>;
}

/** The sandboxes of one thread with a grant: when each starts and ends, and what runs in which. */
export class ThreadSandbox {
  #thread: { readonly id: string; readonly escapesControlTokens: boolean } | undefined;
  /** With the hidden and read-only paths of the latest scan. */
  #grant: ResolvedGrant;
  readonly #guard: WorkspaceGuard;
  readonly #verified: VerifiedSandbox;
  readonly #scratch: ScratchDirectory;
  readonly #observer: WorkObserver | undefined;
  readonly #supervisors = new Map<Level, ExecutorSupervisor>();
  /** By message. */
  readonly #notices = new Map<string, Notice>();
  #registration: Registration | undefined;
  #elevation: AccessState | undefined;
  /** Turns and `exec` calls in progress. */
  #activeCount = 0;
  /** False between turns. A code-mode script can outlive its turn, and must then start nothing. */
  #acceptsRequests = false;
  #didAgentRun = false;
  #isClosed = false;

  constructor(
    grant: MonitoredGrant,
    verified: VerifiedSandbox,
    scratch: ScratchDirectory,
    observer?: WorkObserver,
  ) {
    this.#observer = observer;
    this.#grant = grant;
    this.#verified = verified;
    this.#scratch = scratch;
    this.#guard = new WorkspaceGuard(grant, () => this.#activeCount > 1);
  }

  /** Makes the sandbox an environment of the runtime, and returns its id. It starts no process. */
  async register(connection: Connection): Promise<string> {
    this.#registration?.release();
    const onControlToken = (): void => {
      const message = "Chat-template control tokens in a command's output were escaped.";
      this.#addNotice({ code: 'control_tokens_escaped', message });
    };
    this.#registration = await registerEnvironment(connection, (message, send) =>
      relayMessage(message, send, {
        grant: this.#grant,
        executorInfo: this.#verified.executorInfo,
        acquireExecutor: (request) => this.#acquireForAgent(request),
        isAgentActive: () => this.#acceptsRequests,
        findExecutor: (id) =>
          this.#supervisors.values().find(({ executor }) => executor?.hasProcess(id))?.executor,
        onControlToken: this.#thread?.escapesControlTokens ? onControlToken : undefined,
      }),
    );
    return this.#registration.environmentId;
  }

  /** Accepts the requests of this thread, which the runtime has loaded. */
  bindThread(id: string, escapesControlTokens: boolean): void {
    this.#thread = { id, escapesControlTokens };
  }

  /** Runs a turn or an `exec` call. Rejects if a granted path has become a symlink. */
  async occupy<T>(work: () => Promise<T>): Promise<T> {
    checkRoots(this.#grant);
    return this.#guard.run(async (grant) => {
      // New restrictions replace the sandbox, which would kill the commands of other work.
      if (this.#activeCount++ === 0) this.#grant = grant;
      this.#observer?.beginWork();
      try {
        return await work();
      } finally {
        if (--this.#activeCount === 0) await this.#endWork().then(() => this.#guard.flush());
        await this.#observer?.endWork();
      }
    });
  }

  /** Later requests run at this level, also those of a script from an earlier turn. */
  async applyAccessState(accessState: AccessState): Promise<void> {
    const previous = this.#elevation;
    this.#elevation = accessState.kind === 'elevated' ? accessState : undefined;
    if (previous?.enforced?.permissions === this.#elevation?.enforced?.permissions) return;
    await this.#stop(['elevated', 'approved']);
  }

  /** Starts the sandbox for the next turn. It has run no command, so it need not end before then. */
  async start(): Promise<void> {
    await this.#acquire(this.#getLevel());
  }

  /** If a command is likely, the sandbox starts during the first model request. */
  beginTurn(): void {
    if (this.#acceptsRequests) return;
    this.#acceptsRequests = true;
    if (this.#didAgentRun || activeClients.has(this.#verified)) this.start().catch(ignore);
    this.#didAgentRun = false;
  }

  /** Refuses the agent's requests from now until the next turn. */
  suspendAgent(): void {
    this.#acceptsRequests = false;
  }

  /** Runs a command of the caller's under the grant, possibly beside a turn. */
  exec(command: Command): Promise<ExecResult> {
    return this.occupy(async () => {
      const executor = await this.#acquire('granted');
      const result = await runCommand(executor, this.#grant, command).catch(async (error) => {
        // Only this also ends the processes that have left the command's process group.
        if (this.#activeCount === 1) await this.#stop(['granted']);
        throw error;
      });
      const notices = await this.#settle(false, true);
      return notices.length > 0 ? { ...result, notices } : result;
    });
  }

  /** Called after each turn, before its result is built. */
  endTurn(wasCutShort: boolean, mayHaveCalledTool: boolean): Promise<Notice[]> {
    activeClients[this.#didAgentRun ? 'add' : 'delete'](this.#verified);
    return this.#settle(wasCutShort, mayHaveCalledTool || this.#didAgentRun);
  }

  /** Ends every process of the thread, and refuses all later requests. */
  async close({ isRefused = false } = {}): Promise<void> {
    this.#isClosed = true;
    this.#registration?.release();
    await this.#stop([...this.#supervisors.keys()]);
    await this.#guard.flush();
    if (isRefused) this.#guard.removeCreatedDirectories();
  }

  /** Ends a turn or an `exec` call. The quarantine pass comes after the last writer has died. */
  async #settle(wasCutShort: boolean, mayHaveWritten: boolean): Promise<Notice[]> {
    if (this.#activeCount === 1) await this.#endWork(wasCutShort);
    const notices = [...this.#notices.values()];
    this.#notices.clear();
    return [...notices, ...(await this.#guard.quarantine(mayHaveWritten))];
  }

  /** A process that could write the host's files after the call has returned must not survive it. */
  async #endWork(wasCutShort = false): Promise<void> {
    this.#acceptsRequests = false;
    const mustEnd = (level: Level): boolean =>
      wasCutShort || this.#grant.layer !== undefined || this.#getGrant(level).write.length > 0;
    await this.#stop([...this.#supervisors.keys()].filter(mustEnd));
  }

  async #acquireForAgent(request: RuntimeMessage): Promise<Executor> {
    if (!isFromThread(request, this.#thread?.id, this.#grant)) {
      throw new Error('The sandbox belongs to another thread.');
    }
    this.#didAgentRun = true;
    const mayEscalate = this.#elevation?.enforced?.approvalPolicy === 'on-request';
    const level = this.#getLevel();
    const isApproved = mayEscalate && isApprovedEscalation(request, this.#getGrant(level));
    if (isApproved) this.#guard.beginApprovedRequest();
    else this.#guard.beginRequest(this.#getGrant(level));
    return this.#acquire(isApproved ? 'approved' : level);
  }

  async #acquire(level: Level): Promise<Executor> {
    if (this.#isClosed) throw new Error('The thread is closed.');
    this.#guard.startWatchdog();
    if (this.#verified.lacksProcfs) this.#addNotice(PROCFS_NOTICE);
    const supervisor = this.#supervisors.getOrInsertComputed(level, () => {
      const stateDirectory = join(this.#scratch.paths.state, level);
      mkdirSync(stateDirectory);
      const onBlockedHost = (host: string, reason: string): void => {
        const message = `A connection to ${host} was blocked: ${reason}.`;
        this.#addNotice({ code: 'host_blocked', message });
      };
      const spec = { launcher: this.#verified.launcher, stateDirectory, onBlockedHost };
      return new ExecutorSupervisor(this.#verified.spawnSandbox, spec);
    });
    return supervisor.acquire(this.#getGrant(level));
  }

  /** The level of the agent's requests. `onApproval` alone leaves the paths as they are granted. */
  #getLevel(): Level {
    return this.#elevation?.access.under === 'sandbox' ? 'elevated' : 'granted';
  }

  #getGrant(level: Level): ResolvedGrant {
    const grant = this.#grant;
    if (level === 'approved') return { ...grant, write: ['/'], readOnly: [], cache: [] };
    if (level === 'granted' || !this.#elevation) return grant;
    const { read, write } = this.#elevation.access;
    return { ...grant, read, write: write.filter((path) => path !== grant.temp) };
  }

  async #stop(levels: readonly Level[]): Promise<void> {
    await Promise.all(levels.map((level) => this.#supervisors.get(level)?.stop()));
  }

  #addNotice(notice: Notice): void {
    if (this.#notices.size < MAX_NOTICES) this.#notices.set(notice.message, notice);
  }
}
