import { getMedian, printTable } from './measure.ts';

const rows = [];

/** Records a goal that the fastest of `baselines` takes at least `minRatio` times as long as `samples`. */
export function recordSpeedup(work, samples, baselines, minRatio, baselineName) {
  const ratio = Math.min(...baselines.map(getMedian)) / getMedian(samples);
  recordGoal(work, `${minRatio}x ${baselineName}`, formatRatio(ratio), ratio >= minRatio);
}

export function recordGoal(work, goal, measured, isMet) {
  rows.push([work, goal, measured, isMet ? 'Met' : '**Missed**']);
}

export const formatRatio = (ratio) => `${ratio.toFixed(2)}x`;

export function printGoals() {
  if (rows.length > 0) printTable('Goals', ['Work', 'Goal', 'Measured', 'Result'], rows);
}
