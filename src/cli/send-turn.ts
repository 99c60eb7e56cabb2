/** The turn of `hearsay run` and `hearsay ask`, with its check, its patch and its report. */
import { getErrorMessage } from '../errors.ts';
import {
  CodexError,
  type ErrorCode,
  type Input,
  type Thread,
  type TurnOptions,
  type TurnResult,
} from '../index.ts';
import { EXIT } from './cli-error.ts';
import type { RunFlags } from './flags/run.ts';
import { formatCount, formatDuration } from './format.ts';
import type { Invocation } from './invocation.ts';
import { describeProtectedPaths, savePatch } from './patch.ts';
import { streamProgress } from './progress.ts';
import type { Sanitizer } from './sanitize.ts';
import {
  isInteractive,
  print,
  printJson,
  printProgress,
  printWarning,
  showNotices,
} from './terminal.ts';

/** Runs the turn, prints its result, and returns the exit code. */
export async function sendTurn(
  invocation: Invocation<RunFlags>,
  thread: Thread,
  input: Input,
  options: TurnOptions,
  isStored: boolean,
  sanitize: Sanitizer,
): Promise<number> {
  const { flags } = invocation;
  const printAnswer = (result: TurnResult<unknown>, finalResponse: string): TurnResult<unknown> => {
    const isTyped = options.schema !== undefined;
    const output = sanitize(result.output);
    const answer = { output, finalResponse: isTyped ? finalResponse : sanitize(finalResponse) };
    if (isTyped && flags.sanitize) answer.finalResponse = JSON.stringify(output);
    if (!flags.json) isTyped ? printJson(output) : print(answer.finalResponse);
    return { ...result, ...answer };
  };

  const ended = await runTurn(invocation, thread, input, options).catch(async (error) => {
    const { result, code }: Partial<CodexError> = error;
    // The turn has its answer if only the check did not finish.
    if (
      result?.status === 'completed' &&
      result.finalResponse &&
      flags.check &&
      code !== 'invalid_output'
    )
      printAnswer(result, result.finalResponse);
    await savePatch(thread, flags).catch((cause) => printWarning(getErrorMessage(cause)));
    throw error;
  });
  const { finalResponse, usage, durationMs, check } = ended;
  const answered = finalResponse === null ? ended : printAnswer(ended, finalResponse);
  if (!flags.quiet && (isStored || isInteractive)) {
    const facts = [
      usage && formatCount(usage.turn.totalTokens, 'token'),
      formatDuration(durationMs ?? 0),
    ];
    printProgress([...facts, isStored && `thread ${thread.id}`].filter(Boolean).join(' · '), 'dim');
  }
  if (check?.exitCode)
    printProgress(`check failed with exit code ${check.exitCode}: ${flags.check}`, 'red');
  else if (check && !flags.quiet) printProgress(`check passed: ${flags.check}`, 'green');

  const files = await savePatch(thread, flags);
  const result = { ...answered, files };
  // The error carries the result, for --json and for its notices.
  const createError = (code: ErrorCode, message: string): CodexError =>
    new CodexError(code, message, { result: result as TurnResult, delivered: 'yes' });
  const protectedMessage = files && describeProtectedPaths(files, flags);
  if (protectedMessage) throw createError('protected_path', protectedMessage);
  if (finalResponse === null)
    throw createError('no_answer', 'The model ended its turn with no answer.');
  showNotices(result.notices);
  if (flags.json) printJson(result);
  return check?.exitCode ?? EXIT.ok;
}

async function runTurn(
  { flags, controller: { signal } }: Invocation<RunFlags>,
  thread: Thread,
  input: Input,
  turnOptions: TurnOptions,
): Promise<TurnResult<unknown>> {
  const { check: script, maxAttempts, timeout: timeoutMs, quiet, events } = flags;
  // With --quiet, the check's output is printed only if it fails.
  const bufferedLines: string[] = [];
  const onLine = (line: string): void =>
    void (quiet ? bufferedLines.push(line) : printProgress(line));
  const check =
    script === undefined
      ? undefined
      : { command: ['/bin/sh', '-c', script], maxAttempts, timeoutMs, onLine };
  const options = { ...turnOptions, check, signal };
  let result: TurnResult<unknown> | undefined;
  try {
    result =
      quiet && !events
        ? await thread.run(input, options)
        : await streamProgress(await thread.turn(input, options), flags);
    return result;
  } finally {
    if (result?.check?.exitCode !== 0) for (const line of bufferedLines) printProgress(line);
  }
}
