// Runs `hearsay batch` on a large CSV file with the model calls stubbed out, and samples its memory.
// Usage: npm run soak:csv [-- ROWS]
import assert from 'node:assert/strict';
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import { Codex } from '../dist/index.js';
import { startScriptedModel } from '../dist/testing/index.js';

const ROWS = Number(process.argv[2] ?? 100_000);
const SAMPLE_COUNT = 10;
/** How far the live memory may grow after the first sample. Keeping every row would add 100 MB. */
const MAX_GROWTH_MEGABYTES = 5;

await using model = await startScriptedModel();
const [input, output] = ['in.csv', 'out.jsonl'].map((name) => join(model.workspace, name));
await pipeline(function* () {
  yield '\uFEFFnumber;text\r\n';
  for (let row = 1; row <= ROWS; row++) yield `${row};"${'lorem; ""ipsum""\r\n'.repeat(55)}"\r\n`;
}, createWriteStream(input));

const samples = [];
let callCount = 0;
Codex.prototype.ask = async (_, { content }) => {
  if (++callCount % Math.floor(ROWS / SAMPLE_COUNT) === 0) {
    globalThis.gc();
    const { heapUsed, external, rss } = process.memoryUsage();
    samples.push({ live: (heapUsed + external) / 1e6, resident: rss / 1e6 });
  }
  await setImmediate();
  return { finalResponse: `answer ${JSON.parse(content).number}` };
};

// The command runs in this process, so that it uses the stub.
process.env = model.env;
process.argv.splice(2, Infinity, 'batch', 'Answer.', input, '--id-field', 'number', '-o', output);
const startedAt = performance.now();
await import('../dist/cli/main.js');
const seconds = ((performance.now() - startedAt) / 1000).toFixed(0);
console.log(`${callCount} rows, ${(statSync(input).size / 1e6).toFixed(0)} MB, in ${seconds} s`);
for (const kind of ['live', 'resident'])
  console.log(
    `  ${kind} MB by tenth: ${samples.map((sample) => sample[kind].toFixed(0)).join(', ')}`,
  );

const ids = new Set();
for await (const line of createInterface({ input: createReadStream(output) })) {
  const { id, answer } = JSON.parse(line);
  assert.equal(answer, `answer ${id}`);
  ids.add(id);
}
assert.deepEqual([process.exitCode, callCount, ids.size], [0, ROWS, ROWS]);
const growth = Math.max(...samples.map(({ live }) => live)) - samples[0].live;
assert.ok(growth <= MAX_GROWTH_MEGABYTES, `Live memory grew by ${growth.toFixed(0)} MB.`);
