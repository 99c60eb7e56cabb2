// Runs a long batch on the real runtime, kills it halfway and runs it again. Linux only.
// Usage: npm run soak:batch [-- LINES]
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startScriptedModel } from '../dist/testing/index.js';

const LINES = Number(process.argv[2] ?? 10_000);
const CONCURRENCY = 8;
/** How far the peak of a run's last third may exceed that of its middle third. */
const MAX_GROWTH_RATIO = 1.25;
const MAIN = join(import.meta.dirname, '../dist/cli/main.js');

const model = await startScriptedModel({ record: false });
let calls = 0;
let onCall;
model.otherwise((request) => {
  onCall(++calls);
  return `answer ${JSON.parse(request.toolOutputs[0].text).id}`;
});

function getRssMegabytes(pid) {
  const [, kilobytes = 0] =
    /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8')) ?? [];
  return Math.round(kilobytes / 1024);
}

async function run(name, killAt) {
  const args = ['batch', 'Answer.', 'in.jsonl', '--out', 'out.jsonl', '-q', '-j', CONCURRENCY];
  const child = spawn(process.execPath, [MAIN, ...args], {
    cwd: model.workspace,
    env: { ...model.env, TMPDIR: model.root },
    stdio: 'inherit',
  });
  const samples = { hearsay: [], runtime: [] };
  const [startedAt, callsBefore] = [performance.now(), calls];
  onCall = (call) => {
    if (call === killAt) child.kill('SIGKILL');
    if (call % 25 !== 0 || child.killed) return;
    const children = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8');
    samples.hearsay.push(getRssMegabytes(child.pid));
    samples.runtime.push(Math.max(...children.trim().split(' ').map(getRssMegabytes)));
  };
  const [code] = await once(child, 'close');
  const seconds = (performance.now() - startedAt) / 1000;
  console.log(`${name}: ${calls - callsBefore} calls in ${seconds.toFixed(0)} s`);

  const isMemoryStable = Object.entries(samples).map(([who, all]) => {
    const third = all.length / 3;
    const peaks = [0, 1, 2].map((n) => Math.max(...all.slice(n * third, (n + 1) * third)));
    console.log(`  ${who}: peak memory by third, ${peaks.join(', ')} MB`);
    return peaks[2] <= peaks[1] * MAX_GROWTH_RATIO;
  });
  return { code, isMemoryStable: isMemoryStable.every(Boolean) };
}

try {
  const ids = Array.from({ length: LINES }, (_, index) => index + 1);
  const input = ids.map((id) => `${JSON.stringify({ id, text: 'lorem ipsum '.repeat(80) })}\n`);
  writeFileSync(join(model.workspace, 'in.jsonl'), input.join(''));

  const first = await run('Killed halfway', Math.floor(LINES / 2));
  const second = await run('Run again');
  const results = readFileSync(join(model.workspace, 'out.jsonl'), 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))
    .sort((a, b) => a.line - b.line);

  assert.deepEqual([first.code, second.code], [null, 0]);
  assert.deepEqual(
    results.map(({ line, answer }) => [line, answer]),
    ids.map((id) => [id, `answer ${id}`]),
  );
  assert.ok(calls - LINES <= CONCURRENCY, `${calls - LINES} calls were repeated.`);
  assert.ok(first.isMemoryStable && second.isMemoryStable, 'Memory kept growing.');
  console.log(`All ${LINES} lines are there once. The kill cost ${calls - LINES} repeated calls.`);
} finally {
  await model.close();
}
