import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { CodexError } from '../errors.ts';
import { createBeyondGrantError } from '../grant/policy.ts';
import { resolveDirectory } from '../grant/scan/workspace.ts';
import type { ExecResult, OnLine } from '../results.ts';
import { splitLines } from '../util/lines.ts';
import { isWithin } from '../util/paths.ts';
import { ignore } from '../util/promises.ts';
import type { CallOptions } from '../util/timeout.ts';
import type { Session } from './session.ts';

export const EXEC_TIMEOUT_MS = 30 * 60_000;

/** Options for `thread.exec`. */
export interface ExecOptions extends CallOptions {
  /**
   * Gets each line as it is written, so also those before a timeout. Under `grant: 'unrestricted'`
   * they all come at the end.
   * @example { onLine: (line) => log.push(line) }
   */
  onLine?: OnLine;
  /** The command's standard input. Default: empty. */
  stdin?: string | Uint8Array;
  /**
   * More environment variables for this command. The agent's running processes can read them.
   * @example { env: { CI: '1' } }
   */
  env?: Readonly<Record<string, string>>;
  /** The working directory, relative to the workspace. Under a grant it must be inside it. */
  cwd?: string;
}

type ActiveExecOptions = ExecOptions & { signal: AbortSignal };

const isText = (value: unknown): boolean =>
  typeof value === 'string' && !value.includes('\0') && value.isWellFormed();

/** Runs the caller's command with the access that the thread's grant gives. */
export async function execInThread(
  session: Session,
  argv: readonly string[],
  options: ActiveExecOptions,
): Promise<ExecResult> {
  validateCommand(argv, options);
  assertCanExec(session);
  const { sandbox, cwd: workspace } = session.plan;
  const { stdin, env, signal, onLine } = options;
  const cwd =
    options.cwd === undefined ? workspace : resolveDirectory(resolve(workspace, options.cwd));
  if (!sandbox) return execInRuntime(session, argv, { ...options, cwd });
  if (!isWithin(cwd, workspace)) {
    throw createBeyondGrantError(`cwd ${cwd} is outside the workspace.`, 'cwd', options.cwd);
  }

  const stdinPath =
    stdin === undefined ? undefined : await session.plan.scratch.saveFile(stdin, 'stdin');
  try {
    return await sandbox.exec({ argv, cwd, env, stdinPath, signal, onLine });
  } finally {
    if (stdinPath) await rm(stdinPath, { force: true });
  }
}

export function assertCanExec({ plan }: Session): void {
  if (plan.policy.hasEnvironment) return;
  const message =
    "grant: 'none' runs no command. Use a thread with the default grant or a wider one.";
  throw createBeyondGrantError(message, 'grant', 'none');
}

/** Whether `argv` is a program and its arguments. */
export function isCommand(argv: unknown): boolean {
  return Array.isArray(argv) && Boolean(argv[0]) && Array.from(argv).every(isText);
}

function validateCommand(argv: readonly string[], { env = {} }: ExecOptions): void {
  if (!isCommand(argv)) {
    const message = "exec takes a program and its arguments, such as ['npm', 'test'].";
    throw new CodexError('invalid_input', message, { parameter: 'argv' });
  }
  const isVariable = ([name, value]: [string, unknown]): boolean =>
    /^[A-Za-z_]\w*$/.test(name) && isText(value);
  if (!Object.entries(env).every(isVariable)) {
    const message = 'Option env must map environment variable names to strings without NUL.';
    throw new CodexError('invalid_option', message, { parameter: 'env' });
  }
}

/** Under `grant: 'unrestricted'`, the runtime applies the thread's `sandbox` option. */
async function execInRuntime(
  session: Session,
  argv: readonly string[],
  { timeoutMs, signal, onLine, stdin, env, cwd }: ActiveExecOptions,
): Promise<ExecResult> {
  const { connection } = await session.ensureLoaded();
  const { sandbox } = session.reply;
  const processId = randomUUID();
  signal.throwIfAborted();
  signal.addEventListener('abort', () =>
    connection.request('command/exec/terminate', { processId }).catch(ignore),
  );
  const params = {
    ...{ command: [...argv], processId, cwd, env, streamStdin: stdin !== undefined },
    // As a policy, workspace-write would mean the runtime's working directory, which is the root.
    ...(sandbox.type === 'workspaceWrite'
      ? { permissionProfile: ':workspace' }
      : { sandboxPolicy: sandbox }),
    disableTimeout: true,
    disableOutputCap: true,
  };
  const running = connection.request('command/exec', params, timeoutMs);
  if (stdin !== undefined) {
    const deltaBase64 = Buffer.from(stdin).toString('base64');
    // The write fails if the command exits without reading its input.
    connection
      .request('command/exec/write', { processId, deltaBase64, closeStdin: true }, timeoutMs)
      .catch(ignore);
  }
  const result = await running;
  for (const stream of ['stdout', 'stderr'] as const) {
    if (onLine) for (const line of splitLines(result[stream])) onLine(line, stream);
  }
  return result;
}
