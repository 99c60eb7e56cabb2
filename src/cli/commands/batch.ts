import { once, setMaxListeners } from 'node:events';
import { getFingerprint, type ResultRecord, VERSION } from '../batch/record.ts';
import { type Question, RecordProcessor } from '../batch/record-processor.ts';
import { ReorderBuffer } from '../batch/reorder-buffer.ts';
import { ResultsFile } from '../batch/results-file.ts';
import { openSource, type Source } from '../batch/source.ts';
import { CliError, EXIT } from '../cli-error.ts';
import type { BatchFlags } from '../flags/batch.ts';
import { toTurnOptions } from '../flags/shared.ts';
import { formatCount, formatProgressBar, truncateLine } from '../format.ts';
import { readSchema } from '../input.ts';
import { type Invocation, withCodex } from '../invocation.ts';
import { showSpinner } from '../progress.ts';
import { loadSanitizer } from '../sanitize.ts';
import { printError, printJson, printProgress, printWarning, setStatus } from '../terminal.ts';

interface Batch {
  readonly question: Question;
  readonly job: string;
  readonly source: Source;
  readonly file?: ResultsFile;
}

/** `hearsay batch`: one `ask` for each input record. */
export async function batch(invocation: Invocation<BatchFlags>): Promise<number> {
  const { args, flags, controller } = invocation;
  const [instruction = '', path] = args;
  if (path === undefined) {
    throw new CliError(
      'invalid_option',
      'Expected an instruction and an input: a file, a directory, or - for standard input.',
    );
  }
  const { tool = 'record', namespace, model, provider } = flags;
  if (!instruction.trim() || !tool.trim()) {
    throw new CliError('invalid_input', 'The instruction and --tool must not be empty.');
  }
  const schema = await readSchema(flags);
  const job: unknown[] = [instruction, schema, tool, namespace, model, provider];
  if (flags.sanitize) job.push(flags.allowHost?.toSorted() ?? []);
  if (flags.idField !== undefined) job.push(flags.idField);
  const context: Batch = {
    question: {
      instruction,
      sanitize: await loadSanitizer(flags),
      source: { toolName: tool, namespace },
      options: {
        ...toTurnOptions(flags),
        schema,
        model,
        modelProvider: provider,
        timeoutMs: flags.timeout,
      },
    },
    job: getFingerprint(JSON.stringify(job)),
    source: await openSource(path, flags, controller.signal),
  };
  if (flags.out === undefined) return runBatch(invocation, context);
  if (['', '-'].includes(flags.out)) {
    throw new CliError('invalid_option', '--out takes a file. For standard output, leave it out.');
  }
  if (context.source.kind === 'pipe') {
    const problem =
      '--out checks the whole input before it resumes, and a pipe can be read only once.';
    throw new CliError(
      'invalid_option',
      `${problem} Save the input to a file, or redirect with >.`,
    );
  }
  using stack = new DisposableStack();
  const isDirectory = context.source.kind === 'directory';
  const file = await ResultsFile.open(flags.out, context.job, isDirectory, stack);
  return await runBatch(invocation, { ...context, file });
}

/** Reads the input once before any model call, to count its records and validate them against --out. */
async function countRecords({ source, file }: Batch): Promise<number | undefined> {
  if (source.kind === 'pipe') return undefined;
  let total = 0;
  const records = source.readRecords();
  for await (const _ of file?.validateInput(records) ?? records) total++;
  return total;
}

async function runBatch(invocation: Invocation<BatchFlags>, context: Batch): Promise<number> {
  const { flags, controller } = invocation;
  const { question, job, source, file } = context;
  const total = await countRecords(context);

  const previousCount = file?.answered.size ?? 0;
  const counts = { answered: 0, failed: 0 };
  const printer = new ReorderBuffer<ResultRecord>(printJson);
  const finish = (index: number, record: ResultRecord): void => {
    if (file) file.append(record);
    else printer.add(index, record);
    counts[record.error ? 'failed' : 'answered']++;
    const label = `record ${record.line}${record.id === undefined ? '' : ` (${truncateLine(String(record.id), 80)})`}`;
    if (record.error) printError(`${label}: ${record.error.message}`);
    for (const { message } of record.notices ?? []) printWarning(`${label}: ${message}`);
  };
  const describe = (): string => {
    const done = previousCount + counts.answered + counts.failed;
    const progress =
      total === undefined ? formatCount(done, 'record') : formatProgressBar(done, total);
    return counts.failed ? `${progress} · ${counts.failed} failed` : progress;
  };

  if (!flags.quiet) showSpinner(describe);
  const { inputTokens, outputTokens } = await withCodex(invocation, async (codex) => {
    const { config } = await codex.request('config/read', {});
    const model = `${flags.provider ?? config.model_provider ?? 'openai'}/${flags.model ?? config.model ?? 'default'}`;
    await file?.begin(model);
    const processor = new RecordProcessor(codex, question, controller.signal);
    const records = source.readRecords();
    setMaxListeners(0, process.stdout, controller.signal); // Every worker may wait on both.
    let nextIndex = 0;
    // A worker reads a record only when it is idle, which applies backpressure to the input.
    const runWorker = async (): Promise<void> => {
      for (let next = await records.next(); !next.done; next = await records.next()) {
        const record = next.value;
        if (file?.hasAnswer(record)) continue;
        const index = nextIndex++;
        const stamp = { version: VERSION, job, model, input: getFingerprint(record.text) };
        finish(index, {
          line: record.number,
          ...(await processor.processRecord(record)),
          ...stamp,
        });
        if (process.stdout.writableNeedDrain) {
          await once(process.stdout, 'drain', { signal: controller.signal });
        }
      }
    };
    const stop = (error: unknown): void => controller.abort(error);
    await Promise.all(Array.from({ length: flags.concurrency }, () => runWorker().catch(stop)));
    return processor.usage;
  });
  printer.flush();
  setStatus(undefined);

  const remainingCount = (total ?? 0) - previousCount - counts.answered;
  if (!flags.quiet && controller.signal.reason?.exitCode !== EXIT.closedPipe) {
    const parts = [`${counts.answered} answered`, `${counts.failed} failed`];
    if (previousCount > 0) parts.push(`${previousCount} done before`);
    const advice =
      file && remainingCount > 0
        ? ` Run it again for the ${formatCount(remainingCount, 'record')} left.`
        : '';
    const tokens = `${formatCount(inputTokens, 'input token')}, ${formatCount(outputTokens, 'output token')}`;
    printProgress(`${parts.join(', ')}. ${tokens}.${advice}`);
  }
  controller.signal.throwIfAborted();
  return counts.failed > 0 ? EXIT.failed : EXIT.ok;
}
