import type { ChildProcess } from 'node:child_process';
import type { ResolvedGrant } from '../grant/scan/resolve-grant.ts';
import { toConfigArgs } from '../runtime/config.ts';
import type { Launcher } from '../runtime/launcher.ts';

/** What one sandbox is built from. */
export interface SandboxSpec {
  readonly launcher: Launcher;
  readonly grant: ResolvedGrant;
  /** A host directory for what must outlive a restart of the sandbox. No sandbox shows it. */
  readonly stateDirectory: string;
  /** What to do without, because some kernels and file systems refuse it. */
  readonly omitted?: readonly ('batch' | 'overlays')[];
  /** Keeps the mounts past the sandbox's end, until `releaseMounts` is called. */
  readonly defersUnmount?: boolean;
  /** Called for each connection that the proxy refuses. */
  readonly onBlockedHost: (host: string, reason: string) => void;
}

/** A started sandbox, whose stdin and stdout belong to the executor in it. */
export interface SandboxProcess {
  readonly child: ChildProcess;
  /** Kills every process in the sandbox. `child` exits after them. */
  kill(): void;
  /** Rejects if the sandbox differs from its specification. Called before the first command. */
  verify?(): Promise<void>;
  /** Removes the mounts, once `child` has exited. Until then no other sandbox may use their layers. */
  releaseMounts?(): Promise<void>;
  /** Calls `onLoss` if the host unmasks a hidden path or a socket file. Returns the function that stops. */
  watchMasks?(onLoss: (reason: string) => void): () => void;
  /** Whether the host has replaced any mounted path. */
  hasStaleMount?(): boolean;
}

/** Starts a sandbox in a way that is known to work on this host. */
export interface SpawnSandbox {
  (spec: SandboxSpec): SandboxProcess;
  /** The bubblewrap that it runs, on Linux. */
  readonly bubblewrapPath?: string;
}

/** The arguments that make the Codex binary an executor. */
export function getExecutorArgs({ config }: Launcher): string[] {
  return ['exec-server', '--listen', 'stdio', ...toConfigArgs(config.offlineDefaults)];
}
