import { expect, test } from 'vitest';
import { faultRun } from '../../soak/faults.ts';

test('under mixed faults, every caller is told the truth about its message', async () => {
  const report = await faultRun({ messages: 120, seed: 1 });
  expect(report.problems).toEqual([]);
  expect(report.kills).toBeGreaterThan(0);
  expect(report.tally['completed, yes']).toBeGreaterThan(0);
}, 240_000);
