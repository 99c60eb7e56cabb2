import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const IDLE_WINDOW_MS = 30;
const IDLE_TIMEOUT_MS = 500;

/** With QUICK=1, each figure has one sample and no warm-up. That only checks the benchmark itself. */
export const IS_QUICK = Boolean(process.env.QUICK);

/** Waits for one client's background work to end, so that the next is not charged for it. */
async function waitUntilIdle() {
  const getBusyTime = () => cpus().reduce((sum, { times }) => sum + times.user + times.sys, 0);
  for (let waitedMs = 0; waitedMs < IDLE_TIMEOUT_MS; waitedMs += IDLE_WINDOW_MS) {
    const before = getBusyTime();
    await sleep(IDLE_WINDOW_MS);
    if (getBusyTime() === before) return;
  }
}

/** An empty HOME and the system's TLS roots, so that no client pays for this user's setup. */
export function createEnv(model) {
  const HOME = join(model.root, 'user');
  mkdirSync(HOME, { recursive: true });
  return { ...model.env, HOME, SSL_CERT_FILE: undefined, SSL_CERT_DIR: undefined };
}

/** New text for every call, so that no cache can help. */
export const createRandomText = (bytes) =>
  randomBytes(bytes / 2)
    .toString('hex')
    .replace(/(.{7})./g, '$1 ');

/**
 * Calls `measure(name, round)` for each name in rotating order, and returns the samples by name.
 * Warm-up rounds have negative numbers. `measure` returns `undefined` to skip a round.
 */
export async function sampleInterleaved(names, measure, { roundCount, warmUpCount = 2 }) {
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  const [first, end] = IS_QUICK ? [0, 1] : [-warmUpCount, roundCount];
  for (let round = first; round < end; round++) {
    for (const index of names.keys()) {
      const name = names[(index + round - first) % names.length];
      const value = await measure(name, round);
      if (value === undefined) continue;
      if (process.env.VERBOSE) console.error(name, value);
      if (round >= 0) samples[name].push(value);
      if (!IS_QUICK) await waitUntilIdle();
    }
  }
  return samples;
}

export async function measureMs(task) {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

const getQuantile = (values, fraction, toIndex = Math.round) =>
  values.toSorted((a, b) => a - b)[toIndex(fraction * (values.length - 1))];
const formatNumber = (value) => (value < 100 ? value.toFixed(1) : String(Math.round(value)));

export const getMedian = (values) => getQuantile(values, 0.5);

/** The median, followed by the interquartile range. */
export function formatSamples(values) {
  if (!values) return '';
  const low = formatNumber(getQuantile(values, 0.25, Math.floor));
  const high = formatNumber(getQuantile(values, 0.75, Math.ceil));
  return low === high ? low : `${formatNumber(getMedian(values))} (${low}–${high})`;
}

export function printTable(title, header, rows) {
  const lines = [header, header.map(() => '---'), ...rows].map(
    (cells) => `| ${cells.join(' | ')} |`,
  );
  console.log(`\n### ${title}\n\n${lines.join('\n')}`);
}

/** Times each function of `tasks`, prints a table, and returns the samples by label. */
export async function compareTasks(title, tasks, rounds) {
  const measure = (label) => measureMs(tasks[label]);
  const samples = await sampleInterleaved(Object.keys(tasks), measure, rounds);
  printSamples(title, samples);
  return samples;
}

export function printSamples(title, samples) {
  const rows = Object.entries(samples).map(([label, values]) => [label, formatSamples(values)]);
  printTable(title, ['Work', 'ms'], rows);
}
