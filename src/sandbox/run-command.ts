/** Runs a command of the caller's through an executor, as the agent's commands run. */

import { randomUUID } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { StringDecoder } from 'node:string_decoder';
import { pathToFileURL } from 'node:url';
import { CodexError } from '../errors.ts';
import { getCommandEnvironment } from '../grant/environment.ts';
import type { ResolvedGrant } from '../grant/scan/resolve-grant.ts';
import type { ExecResult, OnLine } from '../results.ts';
import { LineSplitter } from '../util/lines.ts';
import { createDeferred } from '../util/promises.ts';
import type { Executor, ProcessListener } from './executor.ts';

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
/** How long to wait for more output after the exit: a background process can hold the pipes open. */
const DRAIN_MS = 500;
/** Through a shell, a missing program is exit code 127. */
const SHELL_WRAPPER = ['/bin/sh', '-c', 'exec <"$1"; shift; exec "$@"', 'sh'];

/** One command of the caller's. */
export interface Command {
  readonly argv: readonly string[];
  readonly cwd: string;
  /** Added to the grant's environment variables. */
  readonly env?: Readonly<Record<string, string>>;
  /** A file in the sandbox. The executor has no way to close a pipe. */
  readonly stdinPath?: string;
  readonly signal: AbortSignal;
  readonly onLine?: OnLine;
}

/** Completes the parameters of `process/start`. The environment comes from the grant alone. */
export function toProcessParams<T extends { processId: string }>(
  params: T,
  grant: ResolvedGrant,
  extraEnv?: Command['env'],
): T {
  // Off Linux, the executor's own environment holds the address of the proxy.
  const inherit = process.platform === 'linux' ? 'none' : 'all';
  const filters = { ignoreDefaultExcludes: true, exclude: ['CODEX_HOME'], includeOnly: [] };
  const env = { ...getCommandEnvironment(grant), ...extraEnv };
  return { ...params, env, envPolicy: { inherit, set: {}, ...filters } };
}

/** Resolves when the command has exited. After a rejection, its process group has been killed. */
export async function runCommand(
  executor: Executor,
  grant: ResolvedGrant,
  { argv, cwd, env, stdinPath = '/dev/null', signal, onLine }: Command,
): Promise<ExecResult> {
  signal.throwIfAborted();
  const processId = randomUUID();
  const ended = createDeferred();
  const [stdout, stderr] = [createOutput('stdout', onLine), createOutput('stderr', onLine)];
  let byteCount = 0;
  let exitCode: number | undefined;
  let drainTimer: NodeJS.Timeout | undefined;
  let isListening = true;

  const listener: ProcessListener = ({ method, params }) => {
    if (!isListening) return;
    try {
      if (method === 'process/closed') ended.resolve();
      if (method === 'process/exited') {
        exitCode = params.exitCode;
        // The round trip delivers the output that the executor has already sent.
        const flush = (): unknown =>
          executor.request('environment/status', {}).then(() => ended.resolve());
        drainTimer ??= setTimeout(flush, DRAIN_MS);
      }
      if (method !== 'process/output') return;
      const bytes = Buffer.from(params.chunk, 'base64');
      (params.stream === 'stderr' ? stderr : stdout).push(bytes);
      byteCount += bytes.length;
      if (byteCount > MAX_OUTPUT_BYTES) {
        const message = 'The command wrote over 64 MB. Send its output to a file.';
        throw new CodexError('output_too_large', message);
      }
    } catch (error) {
      isListening = false;
      ended.reject(error);
    }
    return undefined;
  };

  using _ = addAbortListener(signal, () => ended.reject(signal.reason));
  try {
    const command = [...SHELL_WRAPPER, stdinPath, ...argv];
    const params = { processId, argv: command, cwd: pathToFileURL(cwd).href, tty: false };
    void executor.startProcess(toProcessParams(params, grant, env), listener).then((reply) => {
      const message = 'error' in reply && `The command did not start: ${reply.error.message}`;
      if (message) ended.reject(new CodexError('system_error', message));
    });
    await ended.promise;
    return { exitCode: exitCode ?? 1, stdout: stdout.end(), stderr: stderr.end() };
  } catch (error) {
    void executor.request('process/terminate', { processId });
    throw error;
  } finally {
    isListening = false;
    clearTimeout(drainTimer);
  }
}

type Output = { push(bytes: Buffer): void; end(): string };

/** Collects one output stream of a command. `end` returns its whole text. */
function createOutput(name: 'stdout' | 'stderr', onLine: OnLine | undefined): Output {
  const [decoder, splitter] = [new StringDecoder(), new LineSplitter()];
  let text = '';
  const append = (chunk: string): void => {
    text += chunk;
    if (onLine) for (const line of splitter.push(chunk)) onLine(line, name);
  };
  return {
    push: (bytes) => append(decoder.write(bytes)),
    end() {
      append(decoder.end());
      for (const line of splitter.end()) onLine?.(line, name);
      return text;
    },
  };
}
