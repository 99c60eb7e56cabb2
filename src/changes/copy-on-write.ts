/** Starts the sandboxes of a `copyOnWrite` thread: its own, and a new one for each check. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { CodexError } from '../errors.ts';
import type { MonitoredGrant } from '../grant/scan/resolve-grant.ts';
import { createFieldError } from '../grant/validate-grant.ts';
import type { ExecResult } from '../results.ts';
import type { Command } from '../sandbox/run-command.ts';
import { ScratchDirectory } from '../sandbox/scratch-directory.ts';
import { ThreadSandbox } from '../sandbox/thread-sandbox.ts';
import type { VerifiedSandbox } from '../sandbox/verify-sandbox.ts';
import { isWithin } from '../util/paths.ts';
import { Layer } from './layer.ts';

/** Resolves the thread's grant for a sandbox with these private directories. */
export type GrantResolver = (scratch: ScratchDirectory) => Promise<MonitoredGrant>;

/** The parts of a thread's plan that `copyOnWrite` decides. */
export interface CopyOnWritePlan {
  readonly sandbox: ThreadSandbox;
  readonly layer: Layer;
  /** Runs a command on the original checkout plus the patch. */
  readonly execOnPatch: (command: Command) => Promise<ExecResult>;
}

/** Mounts the overlay once while the grant is being resolved, so that a failure comes before any turn. */
export async function planCopyOnWrite(
  workspace: string,
  verified: VerifiedSandbox,
  resolveGrant: GrantResolver,
  scratch: ScratchDirectory,
): Promise<[MonitoredGrant, CopyOnWritePlan]> {
  const { bubblewrapPath } = verified.spawnSandbox;
  if (!bubblewrapPath) {
    const message =
      'Option copyOnWrite needs the overlay file system of Linux. Use a Linux host or VM.';
    throw new CodexError('sandbox_unavailable', message, { parameter: 'copyOnWrite', value: true });
  }
  const tempDirectory = join(scratch.paths.state, 'layer');
  mkdirSync(tempDirectory);
  const layer = new Layer({
    ...{ workspace, tempDirectory, bubblewrapPath },
    isHidden: (path) => grant.monitor.isHidden(path),
    isProtected: (path) => grant.monitor.isProtected(path),
  });
  const tasks = [layer.verify(), resolveGrant(scratch)] as const;
  await Promise.allSettled(tasks);
  const grant: MonitoredGrant = await tasks[1];
  const outside = grant.write.find((path) => !isWithin(path, workspace));
  if (outside) {
    const problem = `${outside} is outside cwd, so copyOnWrite cannot put its changes in the patch. Set cwd to a directory that holds it, or name it in grant.cache to discard them.`;
    throw createFieldError('write', problem, outside);
  }
  await tasks[0];

  // The agent can write its home directory, /tmp and its caches, so a check gets new ones.
  const execOnPatch = async (command: Command): Promise<ExecResult> => {
    await using checkScratch = new ScratchDirectory();
    const upper = await layer.createPatchedUpper(checkScratch.paths.state, command.signal);
    const checkGrant = withLayer(await resolveGrant(checkScratch), upper);
    const sandbox = new ThreadSandbox(checkGrant, verified, checkScratch);
    return await sandbox.exec(command).finally(() => sandbox.close());
  };
  const sandbox = new ThreadSandbox(withLayer(grant, layer.upper), verified, scratch, layer);
  return [grant, { sandbox, layer, execOnPatch }];
}

function withLayer(grant: MonitoredGrant, upper: string): MonitoredGrant {
  return { ...grant, layer: { upper, roots: grant.write } };
}
