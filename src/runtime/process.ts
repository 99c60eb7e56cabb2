import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { parse } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { CodexError, hasCode } from '../errors.ts';
import { createDeferred } from '../util/promises.ts';
import { createConfigError } from './config.ts';

const STDERR_TAIL_CHARS = 4000;
/** The release binary has no symbols, so its backtraces name no frame. */
const EMPTY_BACKTRACE = /Stack backtrace:(\s+\d+: <unknown>)+/g;
const SHUTDOWN_STEP_MS = 2000;
/** How long to wait for the last of stderr: a surviving grandchild can hold the pipe open. */
const DRAIN_MS = 100;

/** Another process holds a lock, or the host is short of a resource. A later start may succeed. */
const TRANSIENT_FAILURE = /is locked|timed out|temporarily|Too many open files|allocate memory/i;
const HOME_FAILURE = /sqlite|CODEX_HOME|os error/;

/** Starts the Codex binary, outside any checkout and in its own process group, which Ctrl-C does not signal. */
export function spawnCodex(
  path: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv,
): ChildProcessWithoutNullStreams {
  const detached = process.platform !== 'win32';
  const child = spawn(path, args, { env, cwd: parse(path).root, detached, windowsHide: true });
  child.stdin.on('error', () => child.kill()); // The child has closed its stdin.
  return child;
}

/** The app-server child. It never keeps Node alive, and exits when its stdin closes. */
export class ServerProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves, once the child is reaped, with the error for its pending calls. */
  readonly exited: Promise<CodexError>;
  #stderr = '';

  constructor(path: string, args: readonly string[], env: NodeJS.ProcessEnv) {
    const child = spawnCodex(path, args, env);
    const exited = createDeferred<CodexError>();
    this.child = child;
    this.exited = exited.promise;

    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL_CHARS);
    });
    child.on('error', (cause) => {
      const message = `Could not run ${path} (${cause.message}). Check the codexPath option, or install again.`;
      exited.resolve(new CodexError('runtime_not_found', message, { cause }));
    });
    child.on('exit', (code, signal) => {
      const reportExit = (): void => {
        clearTimeout(timer);
        for (const pipe of child.stdio) pipe?.destroy();
        const message = `The Codex runtime exited (${signal ?? `code ${code}`}).`;
        exited.resolve(new CodexError('runtime_exited', this.appendStderr(message)));
      };
      const timer = setTimeout(reportExit, DRAIN_MS);
      child.once('close', reportExit);
    });

    child.unref();
    for (const pipe of child.stdio) (pipe as Socket).unref();
  }

  /** `message`, followed by the end of the child's stderr. */
  appendStderr(message: string): string {
    const tail = stripVTControlCharacters(this.#stderr).replace(EMPTY_BACKTRACE, '').trim();
    return tail ? `${message} The end of its stderr:\n${tail}` : message;
  }

  /** Closes stdin, then sends SIGTERM, then SIGKILL. */
  async stop(): Promise<void> {
    this.child.ref();
    this.child.stdin.end();
    const timers = (['SIGTERM', 'SIGKILL'] as const).map((signal, step) =>
      setTimeout(() => this.child.kill(signal), (step + 1) * SHUTDOWN_STEP_MS),
    );
    await this.exited;
    timers.forEach(clearTimeout);
  }
}

/** Classifies an exit before the handshake, from the `Error:` line that the runtime printed. */
export function toStartupError(error: unknown): unknown {
  if (!hasCode(error, 'runtime_exited')) return error;
  const reason = /^Error: (.*)/ms.exec(error.message)?.[1]?.replaceAll(/\s+/g, ' ');
  if (!reason || TRANSIENT_FAILURE.test(reason)) return error;
  if (!HOME_FAILURE.test(reason) || reason.startsWith('unknown configuration field')) {
    return createConfigError(reason, error);
  }
  return new CodexError(
    'system_error',
    `Codex cannot use its home directory. Set CODEX_HOME to an existing, writable directory with free space. Codex reported: ${reason}`,
    { cause: error, parameter: 'env.CODEX_HOME' },
  );
}
