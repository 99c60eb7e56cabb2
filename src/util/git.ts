/** Runs git on the host, with no configuration of the system's or the user's. */
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { CodexError } from '../errors.ts';
import { filterSearchPath } from './paths.ts';
import { ignore } from './promises.ts';

/** This process's filtered `PATH`, resolved on import, before any agent can create a directory. */
const HOST_SEARCH_PATH = process.env.PATH && filterSearchPath(process.env.PATH);

/** A running git. `exited` rejects with its stderr if it fails. */
export interface GitProcess {
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<void>;
}

/** Git runs no program that a repository configures: a file monitor, or a transport for a missing object. */
export function spawnGit(args: readonly string[], signal?: AbortSignal): GitProcess {
  const env = {
    PATH: HOST_SEARCH_PATH,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_ATTR_NOSYSTEM: '1',
    GIT_ALLOW_PROTOCOL: '',
    GIT_FLUSH: '1',
  };
  const child = spawn('git', ['-c', 'core.fsmonitor=false', ...args], { cwd: '/', env, signal });
  // Out of file descriptors, the child has no pipes and reports its error later.
  child.on('error', ignore).stdin.on('error', ignore);
  const exited = Promise.all([once(child, 'close'), text(child.stderr)]).then(
    ([[exitCode], stderr]) => {
      if (exitCode !== 0) throw new CodexError('system_error', `git failed: ${stderr.trim()}`);
    },
  );
  exited.catch(ignore);
  return { child, exited };
}

/** Returns git's stdout. */
export async function runGit(
  args: readonly string[],
  signal?: AbortSignal,
  input: Iterable<string | Buffer> = [],
): Promise<Buffer> {
  const { child, exited } = spawnGit(args, signal);
  Readable.from(input).pipe(child.stdin);
  const [stdout] = await Promise.all([buffer(child.stdout), exited]);
  return stdout;
}
