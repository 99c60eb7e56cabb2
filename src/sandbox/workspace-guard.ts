import { mkdirSync } from 'node:fs';
import { getErrorMessage } from '../errors.ts';
import type { MonitoredGrant, ResolvedGrant } from '../grant/scan/resolve-grant.ts';
import { createGrantError } from '../grant/validate-grant.ts';
import type { Notice } from '../results.ts';
import { getRealPath, trackNewDirectories } from '../util/paths.ts';
import { AbandonedSockets } from './linux/host-sockets.ts';
import { trackReservedEntries } from './reserved-entries.ts';

/** Decides when a thread's granted directories are scanned, and whose a new file in them is. */
export class WorkspaceGuard {
  /** Removes the directories that the constructor created, for a thread that was refused. */
  readonly removeCreatedDirectories: () => void;
  readonly #grant: MonitoredGrant;
  readonly #hasRunningCommand: () => boolean;
  readonly #abandonedSockets = new AbandonedSockets();
  #watchdog: Disposable | undefined;
  #workCount = 0;
  /** Whether a command may have written since the last quarantine pass began. */
  #isDirty = false;
  #quarantineReserved: (() => Notice[]) | undefined;
  readonly #reservedNotices: Notice[] = [];

  /** Creates the missing directories of `grant.write`. */
  constructor(grant: MonitoredGrant, hasRunningCommand: () => boolean) {
    this.#grant = grant;
    this.#hasRunningCommand = hasRunningCommand;
    this.removeCreatedDirectories = trackNewDirectories(this.#hostRoots);
    for (const root of this.#hostRoots.filter((path) => !getRealPath(path))) {
      try {
        mkdirSync(root, { recursive: true });
      } catch (cause) {
        this.removeCreatedDirectories();
        const message = `grant.write: ${root} cannot be created: ${getErrorMessage(cause)}`;
        throw createGrantError(message, { parameter: 'grant.write', value: root, cause });
      }
    }
  }

  /** The paths at which the agent writes the host's disk. With a layer there are none. */
  get #hostRoots(): readonly string[] {
    return this.#grant.layer ? [] : this.#grant.write;
  }

  /** Runs a turn or a command with the current restrictions. `work` ends with {@link quarantine}. */
  async run<T>(work: (grant: ResolvedGrant) => Promise<T>): Promise<T> {
    const isAgentActive = this.#isDirty || this.#workCount > 0;
    this.#workCount++;
    try {
      const restrictions = await this.#grant.monitor.refresh(isAgentActive);
      const sockets = await this.#abandonedSockets.exclude(restrictions.sockets);
      return await work({ ...this.#grant, ...restrictions, sockets }).catch(async (error) => {
        emitWarnings(await this.quarantine(true));
        throw error;
      });
    } finally {
      if (--this.#workCount === 0) {
        this.#watchdog?.[Symbol.dispose]();
        this.#watchdog = undefined;
      }
    }
  }

  /** Called before each command or patch of the agent's, with the grant of its level. */
  beginRequest({ workspace, write, layer }: ResolvedGrant): void {
    if (layer || !write.includes(workspace)) return;
    this.#quarantineReserved ??= trackReservedEntries(this.#grant);
  }

  /** An approved action may create a reserved entry, but does not excuse an earlier one. */
  beginApprovedRequest(): void {
    this.#reservedNotices.push(...(this.#quarantineReserved?.() ?? []));
    this.#quarantineReserved = undefined;
  }

  /** Called before a command runs, so that the quarantine also follows the death of this process. */
  startWatchdog(): void {
    if (this.#workCount === 0 || this.#hostRoots.length === 0) return;
    this.#watchdog ??= this.#grant.monitor.startWatchdog();
  }

  /** Makes the agent's new protected paths inert, unless no command or patch can have run. */
  async quarantine(mayHaveWritten: boolean): Promise<Notice[]> {
    const isRunning = this.#hasRunningCommand();
    const notices: Notice[] = [];
    if (this.#hostRoots.length > 0 && (mayHaveWritten || this.#isDirty)) {
      this.#isDirty = true;
      notices.push(...(await this.#grant.monitor.quarantine()));
      this.#isDirty = isRunning;
    }
    notices.push(...this.#reservedNotices.splice(0), ...(this.#quarantineReserved?.() ?? []));
    if (!isRunning) this.#quarantineReserved = undefined;
    return notices;
  }

  /** One more pass, if a command was still running during the latest. */
  async flush(): Promise<void> {
    // A failure must not keep the thread or its client open.
    await this.quarantine(false).then(emitWarnings, (error) => process.emitWarning(error));
  }
}

/** For notices that no result can carry. */
function emitWarnings(notices: readonly Notice[]): void {
  for (const { code, message } of notices) process.emitWarning(message, { code });
}
