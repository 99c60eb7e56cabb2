// `npm run soak [-- faults|load|large|sandboxes]`: the runs that are too long for the tests.
import { spawnSync } from 'node:child_process';
import { faultRun } from './faults.ts';
import { largeRun } from './large.ts';
import { loadRun } from './load.ts';
import { runSandboxSoak } from './sandboxes.ts';

const [plain, mixed] = ['INFO all is well', 'INFO all is well, and the build took 3 s ✓'];
const RUNS = {
  faults: { run: faultRun, cases: [{ messages: 1500, seed: Number(process.env.SEED ?? 1) }] },
  load: { run: loadRun, cases: ['ask', 'thread'].map((way) => ({ way, jobs: 5000 })) },
  sandboxes: {
    run: runSandboxSoak,
    cases: [200, 1].map((concurrency) => ({ threadCount: 2000, concurrency })),
  },
  large: {
    run: largeRun,
    cases: [
      ...[5, 50, 250, 300].map((megabytes) => ({ megabytes, line: plain })),
      { megabytes: 50, line: mixed },
    ],
  },
};

const [only, index] = process.argv.slice(2);
if (index) {
  const report = await RUNS[only].run(RUNS[only].cases[index]);
  console.log(only, report);
  process.exitCode = report.problems.length > 0 ? 1 : 0;
} else {
  // A process for each case, so that one's memory is not counted against the next.
  for (const name of only ? [only] : Object.keys(RUNS)) {
    for (const n of RUNS[name].cases.keys()) {
      const args = [import.meta.filename, name, String(n)];
      if (spawnSync(process.execPath, args, { stdio: 'inherit' }).status !== 0)
        process.exitCode = 1;
    }
  }
}
