import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { sanitizeMarkdown } from 'codex-hearsay/markdown';
import { startScriptedModel } from 'codex-hearsay/testing';
import { printTable } from './measure.ts';

const SIZES = [10_000, 100_000, 1_000_000];
const REVIEW = '- **Bug** in `parse()`, see #12 and [the guide](https://example.com/a).\n\n';
const fill = (unit, length) => unit.repeat(Math.floor(length / unit.length));

/** Ordinary text, and inputs on which Markdown parsers are known to be quadratic. */
const INPUTS = {
  'review comments': (n) => fill(REVIEW, n),
  'nested brackets': (n) => `${fill('[', n / 2)}a${fill(']', n / 2)}`,
  'nested emphasis': (n) => `${fill('*a **a ', n / 2)}b${fill(' a** a*', n / 2)}`,
  'nested quotes': (n) => fill('> ', n),
  'nested lists': (n) => `${fill('- ', n)}a`,
  'unclosed links': (n) => fill('![a](b', n),
  'unclosed comments': (n) => fill('<!--', n),
  'sparse table': (n) => `${fill('x|', n / 4)}\n${fill('-|', n / 4)}\n${fill('x\n', n / 2)}`,
  'interrupted quotes': (n) => fill('> # a\nb\n', n),
};

function timeLibrary(markdown) {
  const start = performance.now();
  let suffix = '';
  try {
    sanitizeMarkdown(markdown, { allowedHosts: ['example.com'], secrets: ['canary_7Qx9Lm2Zp4'] });
  } catch (error) {
    if (error.code !== 'input_too_large') throw error;
    suffix = ' (refused)';
  }
  return `${Math.round(performance.now() - start)}${suffix}`;
}

async function timeCommand(model, answer, flags) {
  const samples = [];
  for (let round = 0; round < 3; round++) {
    model.script(answer);
    const args = ['dist/cli/main.js', 'ask', 'Review.', '--no-stdin', '--quiet', ...flags];
    const start = performance.now();
    await promisify(execFile)(process.execPath, args, { env: model.env, maxBuffer: 2 ** 22 });
    samples.push(performance.now() - start);
  }
  return Math.round(Math.min(...samples));
}

/** Times `sanitizeMarkdown` through the library and through `hearsay ask --sanitize`. */
export async function benchmarkMarkdown() {
  const header = ['Input', ...SIZES.map((size) => `${size / 1000} KB`)];
  timeLibrary(fill(REVIEW, SIZES[1])); // Warms up the JIT compiler.
  const libraryRows = Object.entries(INPUTS).map(([name, createInput]) => [
    name,
    ...SIZES.map((size) => timeLibrary(createInput(size))),
  ]);
  printTable('sanitizeMarkdown, ms (one run)', header, libraryRows);

  await using model = await startScriptedModel();
  const commandRows = [];
  for (const flags of [[], ['--sanitize']]) {
    const row = [['hearsay ask', ...flags].join(' ')];
    for (const size of SIZES) row.push(await timeCommand(model, fill(REVIEW, size), flags));
    commandRows.push(row);
  }
  printTable('An answer of review comments, ms (best of 3)', header, commandRows);
}
