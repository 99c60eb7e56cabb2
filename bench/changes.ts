import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startScriptedModel } from 'codex-hearsay/testing';
import { formatSamples, getMedian, measureMs, printTable, sampleInterleaved } from './measure.ts';

const FILES_PER_DIRECTORY = 100;
const CHECKOUT_SIZES = [1000, 100_000];
const CHANGE_COUNTS = [1, 10, 100, 1000];

function createCheckout(root, fileCount) {
  const cwd = join(root, `checkout-${fileCount}`);
  for (let index = 0; index < fileCount; index++) {
    const directory = join(cwd, `${Math.floor(index / FILES_PER_DIRECTORY)}`);
    if (index % FILES_PER_DIRECTORY === 0) mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, `${index}.js`), 'export {};\n');
  }
  for (const args of [['init'], ['add', '.']]) execFileSync('git', args, { cwd, stdio: 'ignore' });
  // Unmounting an overlay flushes its file system, which must not be charged for these files.
  execFileSync('sync');
  return cwd;
}

/** What `copyOnWrite` costs at a thread's start, and how `getChanges` scales. */
export async function benchmarkChanges() {
  const model = await startScriptedModel({ record: false });
  const codex = model.codex();
  const startRows = [];
  const changeRows = [];
  for (const fileCount of CHECKOUT_SIZES) {
    const cwd = createCheckout(model.root, fileCount);
    const startThread = (copyOnWrite) =>
      codex.startThread({ cwd, copyOnWrite, grant: { write: ['.'] } });

    for (const [work, runsCommand] of [
      ['`startThread`', false],
      ['`startThread` and one command', true],
    ]) {
      const { inPlace, layered } = await sampleInterleaved(
        ['inPlace', 'layered'],
        async (name) => {
          await using stack = new AsyncDisposableStack();
          return await measureMs(async () => {
            const thread = stack.use(await startThread(name === 'layered'));
            if (runsCommand) await thread.exec(['true']);
          });
        },
        { roundCount: 7, warmUpCount: 1 },
      );
      const ratio = (getMedian(layered) / getMedian(inPlace)).toFixed(2);
      startRows.push([fileCount, work, formatSamples(inPlace), formatSamples(layered), ratio]);
    }

    const cells = [];
    for (const changeCount of CHANGE_COUNTS) {
      await using thread = await startThread(true);
      const script = `for index in $(seq 0 ${changeCount - 1}); do echo edit >> $((index / ${FILES_PER_DIRECTORY}))/$index.js; done`;
      await thread.exec(['sh', '-c', script]);
      if ((await thread.getChanges()).files.length !== changeCount)
        throw new Error('The edits failed.');
      const samples = await sampleInterleaved(
        ['getChanges'],
        () => measureMs(() => thread.getChanges()),
        { roundCount: 5, warmUpCount: 0 },
      );
      cells.push(formatSamples(samples.getChanges));
    }
    changeRows.push([fileCount, ...cells]);
  }
  printTable(
    'Starting a thread, in ms',
    ['Files', 'Work', 'In place', '`copyOnWrite`', 'Ratio'],
    startRows,
  );
  printTable(
    '`getChanges`, in ms',
    ['Files', ...CHANGE_COUNTS.map((count) => `${count} changed`)],
    changeRows,
  );
  await model.close();
}
