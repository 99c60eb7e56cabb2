import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { recordGoal, recordSpeedup } from './goals.ts';
import { compareTasks, createEnv, createRandomText, getMedian } from './measure.ts';
import { PEER_CONFIG } from './peers.ts';
import { ANSWER, INSTRUCTION, scriptJob, startModel } from './workload.ts';

export const CLI_PATH = join(import.meta.dirname, '../dist/cli/main.js');
/** What the `codex` command runs, when it is installed from npm. */
const LAUNCHER_PATH = createRequire(import.meta.url).resolve('@openai/codex/bin/codex.js');

/** Runs Node with `args` against `model`, and returns its standard output. */
export async function runNode(model, args, input = '') {
  const options = { env: createEnv(model), maxBuffer: 2 ** 28 };
  const running = promisify(execFile)(process.execPath, args, options);
  running.child.stdin.on('error', () => {}).end(input);
  return (await running).stdout;
}

/** Runs a command that takes an instruction and piped data, and checks its answer. */
export async function runPrompt(model, args, bytes = 500) {
  const stdout = await runNode(model, [...args, INSTRUCTION], createRandomText(bytes));
  assert.equal(stdout.trim(), ANSWER);
}

async function runOneCommand(model, args) {
  const assertJobDone = scriptJob(model, { commandCount: 1, hasPatch: false });
  await runPrompt(model, args);
  assertJobDone();
}

/** Times whole processes, from start to exit. */
export async function benchmarkProcesses() {
  await using model = await startModel();
  await using peerModel = await startModel({ config: PEER_CONFIG });
  const evaluate = (source) => runNode(model, ['--input-type=module', '-e', source]);
  const codexExec = [LAUNCHER_PATH, 'exec', '-C', peerModel.workspace];
  const samples = await compareTasks(
    'Whole processes',
    {
      'Bare Node': () => evaluate(''),
      "`import 'codex-hearsay'`": () => evaluate("import 'codex-hearsay'"),
      '`hearsay --help`': () => runNode(model, [CLI_PATH, '--help']),
      '`hearsay ask`': () => runPrompt(model, [CLI_PATH, 'ask']),
      '`codex exec --ephemeral`': () => runPrompt(peerModel, [...codexExec, '--ephemeral']),
      '`hearsay run`, one command': () =>
        runOneCommand(model, [CLI_PATH, 'run', '--write', '.', '--cwd', model.workspace]),
      '`codex exec`, one command': () =>
        runOneCommand(peerModel, [...codexExec, '--sandbox', 'workspace-write']),
    },
    { roundCount: 15, warmUpCount: 1 },
  );
  const [node, imported, help, ask, execAsk, run, execRun] = Object.values(samples);
  recordSpeedup('`hearsay run`, one command', run, [execRun], 1, '`codex exec`');
  recordSpeedup('`hearsay ask`', ask, [execAsk], 1, '`codex exec`');
  for (const [work, values, maxMs] of [
    ["`import 'codex-hearsay'`", imported, 20],
    ['`hearsay --help`', help, 50],
  ]) {
    const ms = getMedian(values) - getMedian(node);
    recordGoal(work, `At most ${maxMs} ms over bare Node`, `${ms.toFixed(1)} ms`, ms <= maxMs);
  }
}
