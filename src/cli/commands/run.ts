import { addAbortListener } from 'node:events';
import { fstatSync } from 'node:fs';
import {
  type Codex,
  CodexError,
  type ExternalMessage,
  type Thread,
  type ThreadOptions,
} from '../../index.ts';
import { ASK_THREAD_OPTIONS } from '../../util/ask-thread.ts';
import { CliError, EXIT, toThreadError } from '../cli-error.ts';
import type { RunFlags } from '../flags/run.ts';
import { toGrant, toTurnOptions } from '../flags/shared.ts';
import { readFile, readSchema, readStdin } from '../input.ts';
import { type Invocation, startTimeout, withCodex } from '../invocation.ts';
import { assertPatchWritable } from '../patch.ts';
import { printPreview, withDirectoryCleanup } from '../preview.ts';
import { loadSanitizer } from '../sanitize.ts';
import { sendTurn } from '../send-turn.ts';
import { printJson, printProgress, printWarning, showNotices } from '../terminal.ts';
import { assertCommandsRun } from './doctor-checks.ts';

/** `hearsay run`: one turn of an agent with tools, under the grant that the flags state. */
export function run(invocation: Invocation<RunFlags>): Promise<number> {
  const { flags } = invocation;
  validateChangeFlags(flags);
  const options = { cwd: flags.cwd, grant: toGrant(flags), copyOnWrite: flags.patch !== undefined };
  return runSingleTurn(invocation, { ...options, ephemeral: flags.dryRun || flags.ephemeral });
}

/** `hearsay ask`: the thread that `codex.ask` would use, opened here so that it can start early. */
export function ask(invocation: Invocation<RunFlags>): Promise<number> {
  return runSingleTurn(invocation, ASK_THREAD_OPTIONS);
}

async function runSingleTurn(
  invocation: Invocation<RunFlags>,
  threadOptions: ThreadOptions,
): Promise<number> {
  const { flags, controller } = invocation;
  startTimeout(invocation);
  try {
    const instruction = getInstruction(invocation);
    const schema = await readSchema(flags);
    const sanitize = await loadSanitizer(flags);
    const files: ExternalMessage[] = [];
    for (const path of flags.file ?? []) files.push(await readFile(path, flags, controller.signal));
    controller.signal.throwIfAborted();
    // Closing the client would discard the changes, so once the turn has begun only it is aborted.
    const clientController = new AbortController();
    const abortListener = addAbortListener(controller.signal, () =>
      clientController.abort(controller.signal.reason),
    );
    return await withCodex({ ...invocation, controller: clientController }, async (codex) => {
      // Start the runtime while standard input is being read.
      const [thread, piped] = await Promise.all([
        openThread(codex, flags, threadOptions).then((thread) =>
          threadOptions.grant === 'none' || flags.dryRun ? thread : assertCommandsRun(thread),
        ),
        readPipe(invocation),
      ]);
      const input = [...instruction, ...piped, ...files];
      const options = { ...toTurnOptions(flags), schema };
      if (!flags.dryRun) {
        if (flags.patch !== undefined) abortListener[Symbol.dispose]();
        return sendTurn(invocation, thread, input, options, !threadOptions.ephemeral, sanitize);
      }

      const preview = await thread.preview(input, options);
      if (flags.json) printJson(preview);
      else printPreview(preview, flags.check);
      return EXIT.ok;
    });
  } catch (error) {
    const result = error instanceof CodexError ? error.result : undefined;
    showNotices(result?.notices);
    if (result && !threadOptions.ephemeral)
      printProgress(`To continue: --resume ${result.threadId}`, 'dim');
    throw error;
  }
}

function validateChangeFlags({ check, maxAttempts, patch, allowProtected }: RunFlags): void {
  const problem =
    (check?.trim() === '' && '--check is empty, and would always pass. Give a command.') ||
    (maxAttempts && !check && '--max-attempts needs --check.') ||
    (allowProtected && patch === undefined && '--allow-protected needs --patch.');
  if (problem) throw new CliError('invalid_option', problem);
  if (patch !== undefined) assertPatchWritable(patch);
}

function getInstruction({ args: [instruction], flags }: Invocation<RunFlags>): string[] {
  if (instruction?.trim()) return [instruction];
  if (flags.resume) return [];
  throw new CliError(
    'invalid_input',
    'Give an instruction as the argument, such as "Review this.", or with --instruction-file. Piped text is data, never an instruction.',
  );
}

async function readPipe({ flags, controller }: Invocation<RunFlags>): Promise<ExternalMessage[]> {
  if (!flags.stdin) return [];
  const message = await readStdin(flags, controller.signal, 'If none is coming, add --no-stdin.');
  if (message) return [message];
  if (fstatSync(0).isFIFO() && !flags.file)
    printWarning('Standard input was empty, so the model gets no data.');
  return [];
}

async function openThread(codex: Codex, flags: RunFlags, base: ThreadOptions): Promise<Thread> {
  const { resume: threadId, dryRun } = flags;
  const options = { ...base, model: flags.model, modelProvider: flags.provider };
  if (threadId === undefined) {
    const rawEvents = !flags.quiet && base.grant !== 'none';
    const start = (): Promise<Thread> => codex.startThread({ ...options, rawEvents });
    return dryRun ? withDirectoryCleanup(flags, start) : start();
  }
  try {
    const cwd = flags.cwd ?? (await codex.request('thread/read', { threadId })).thread.cwd;
    const stored = { ...options, grant: toGrant({ ...flags, cwd }) };
    if (!dryRun) return await codex.resumeThread(threadId, stored);
    return await withDirectoryCleanup({ ...flags, cwd }, () => codex.forkThread(threadId, stored));
  } catch (error) {
    throw toThreadError(error, `Cannot resume ${JSON.stringify(threadId)}`);
  }
}
