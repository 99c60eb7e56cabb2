import { addAbortListener } from 'node:events';
import { convertProcessSignalToExitCode } from 'node:util';
import { CommanderError } from 'commander';
import type { CodexError } from '../index.ts';
import { CliError, EXIT, toCliError } from './cli-error.ts';
import { createProgram } from './program.ts';
import { printError, printJson, setStatus } from './terminal.ts';

const FLUSH_TIMEOUT_MS = 2000;

const controller = new AbortController();

/** Under --json or --events, prints a failure with any partial result, and rethrows it. */
function printJsonError(error: unknown): never {
  // The flags are read from argv because they may have failed to parse.
  const flag = process.argv.find((arg) => ['--json', '--events', '--'].includes(arg));
  const { code, message, exitCode } = toCliError(error, controller.signal);
  const { result, delivered }: Partial<CodexError> = Object(error);
  if (flag && flag !== '--' && exitCode !== EXIT.ok)
    printJson({ ...result, delivered, error: { code, message } });
  throw error;
}

for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  const exitCode = convertProcessSignalToExitCode(name);
  let firstAt: number | undefined;
  process.on(name, () => {
    // A second Ctrl-C skips cleanup. npm forwards the first one, so it arrives twice.
    firstAt ??= Date.now();
    if (Date.now() - firstAt > 500) process.exit(exitCode);
    controller.abort(new CliError('aborted', 'Interrupted.', exitCode));
  });
}

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  const failure =
    error.code === 'EPIPE'
      ? new CliError('closed', '', EXIT.closedPipe)
      : new CliError('system_error', `Cannot write the output: ${error.message}`, EXIT.failed);
  controller.abort(failure);
});
// A closed standard error must not stop the command.
process.stderr.on('error', () => {});

try {
  await createProgram(controller).parseAsync().catch(printJsonError);
  controller.signal.throwIfAborted();
  // A write error is emitted asynchronously.
  await new Promise((resolve) => {
    process.stdout.write('', () => setImmediate(resolve));
    addAbortListener(controller.signal, resolve);
  });
  controller.signal.throwIfAborted();
} catch (error) {
  const { message, exitCode } = toCliError(error, controller.signal);
  // Commander prints its own errors.
  if (message && !(error instanceof CommanderError)) printError(message);
  process.exitCode = exitCode;
} finally {
  setStatus(undefined);
  // After an abort, do not wait indefinitely for a blocked reader of standard output.
  if (controller.signal.aborted) setTimeout(() => process.exit(), FLUSH_TIMEOUT_MS).unref();
  controller.abort(); // Releases standard input if it is still open.
}
