import { CodexError } from '../errors.ts';
import { ExternalMessage } from '../input/external-message.ts';
import { type PartitionedInput, partitionInput } from '../input/wire.ts';
import type { CheckResult, ExecResult, OnLine, TurnResult } from '../results.ts';
import { assertCanExec, EXEC_TIMEOUT_MS, execInThread } from '../thread/exec.ts';
import type { Session } from '../thread/session.ts';
import { ignore } from '../util/promises.ts';
import { withTimeout } from '../util/timeout.ts';
import type { CheckOptions } from './options.ts';
import type { TurnRequest } from './request.ts';
import { runTurn } from './run-turn.ts';
import { createTurnScope, type TurnScope } from './scope.ts';

/** Runs a request on an idle thread: one turn, or with `check` as many as it takes to pass. */
export async function runRequest(
  session: Session,
  request: TurnRequest,
): Promise<TurnResult<unknown>> {
  const scope = createTurnScope(session, request);
  const { check } = request.options;
  if (check) assertCanExec(session);
  let result = await session.occupy(() => runTurn(scope, request.input, request.options));
  if (!check) return result;

  for (let attempts = 1; ; attempts++) {
    request.setPartialResult(result);
    const outcome = { ...(await runCheck(scope, check, result)), attempts };
    result = { ...result, check: outcome, notices: request.notices };
    request.setPartialResult(result);
    if (outcome.exitCode === 0 || attempts >= (check.maxAttempts ?? 1)) return result;

    // The output is external content, so the next turn runs under the grant.
    const options = { ...request.options, sandbox: undefined, approvalMode: undefined };
    const feedback = createFeedback(session, check, outcome);
    result = mergeResults(result, await session.occupy(() => runTurn(scope, feedback, options)));
  }
}

async function runCheck(
  { session, request }: TurnScope,
  { command, onLine, timeoutMs = request.options.timeoutMs ?? EXEC_TIMEOUT_MS }: CheckOptions,
  { status }: TurnResult<unknown>,
): Promise<Omit<CheckResult, 'attempts'>> {
  const interrupted = new CodexError('aborted', 'The turn was interrupted before its check ended.');
  if (status !== 'completed') throw interrupted;
  const printLine: OnLine | undefined =
    onLine && ((line, stream) => request.runInContext(onLine, stripColors(line), stream));
  const { execOnPatch, cwd } = session.plan;
  let running: Promise<ExecResult> | undefined;
  try {
    const ended = await withTimeout({ timeoutMs, signal: request.stopSignal }, (signal) => {
      const options = { signal, env: { NO_COLOR: '1' }, onLine: printLine };
      running =
        execOnPatch?.({ ...options, argv: command, cwd }) ??
        execInThread(session, command, { ...options, timeoutMs });
      return running;
    });
    const { exitCode, stdout, stderr, notices = [] } = ended;
    request.addNotices(...notices);
    return { exitCode, stdout: stripColors(stdout), stderr: stripColors(stderr) };
  } catch (error) {
    // The thread stays busy until the command has ended and its files are quarantined or removed.
    await running?.catch(ignore);
    request.throwIfCancelled();
    throw request.stateKind === 'interrupted' ? interrupted : error;
  }
}

/** The instruction holds only what the caller wrote. The output, which the agent controls, is data. */
function createFeedback(
  { plan }: Session,
  { command }: CheckOptions,
  { exitCode, stdout, stderr }: CheckResult,
): PartitionedInput {
  const location = plan.layer
    ? ' It ran on the original checkout plus your changes, without what you wrote to ignored paths or outside the workspace.'
    : '';
  const content = `Exit code: ${exitCode}\n\nStandard output:\n${stdout}\nStandard error:\n${stderr}`;
  return partitionInput([
    `The check ${JSON.stringify(command)} failed.${location} Its output follows. Fix the cause.`,
    new ExternalMessage({ toolName: 'check', content }),
  ]);
}

/** The latest turn's result, with the items and the duration of all. `usage.turn` already covers all. */
function mergeResults(
  earlier: TurnResult<unknown>,
  latest: TurnResult<unknown>,
): TurnResult<unknown> {
  return {
    ...latest,
    check: earlier.check,
    items: [...earlier.items, ...latest.items],
    startedAt: earlier.startedAt,
    durationMs: (earlier.durationMs ?? 0) + (latest.durationMs ?? 0),
  };
}

/** Removes control sequences such as colours. `util.stripVTControlCharacters` can take quadratic time. */
function stripColors(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: each sequence starts with ESC.
  return text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, '');
}
