import { readFileSync } from 'node:fs';

export const readResidentMegabytes = (pid) =>
  Math.round(Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024);

/** A problem for each process whose last sample is well above the first five. */
export const findMemoryGrowth = (samplesByName: Record<string, number[]>) =>
  Object.entries(samplesByName)
    .filter(([, samples]) => samples.at(-1) > 1.25 * Math.max(...samples.slice(0, 5)))
    .map(([name]) => `the memory of ${name} still grows`);
