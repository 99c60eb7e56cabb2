import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ExternalMessage } from 'codex-hearsay';
import { runCommand, startScriptedModel } from 'codex-hearsay/testing';
import { processesWith, runtimesOf } from '../test/support/processes.ts';
import { findMemoryGrowth, readResidentMegabytes } from './memory.ts';

const countMounts = () => readFileSync('/proc/self/mountinfo', 'utf8').split('\n').length;
const countDescriptors = () => readdirSync('/proc/self/fd').length;

/**
 * Runs one command in each of `threadCount` contained threads, `concurrency` at a time, and looks for
 * what they leave behind. The sandboxes of one round are all running at the same moment.
 */
export async function runSandboxSoak({ threadCount, concurrency }) {
  const model = await startScriptedModel({ record: false });
  const tempDirectory = join(model.root, 'temp');
  mkdirSync(tempDirectory);
  process.env.TMPDIR = tempDirectory;
  const listExecutors = () => processesWith(`CODEX_HOME=${tempDirectory}`, 'environ');
  const [nodeMb, runtimeMb, problems] = [[], [], []];
  let round: PromiseWithResolvers<void> & { arrivedCount: number };
  let peakProcessCount = 0;

  model.otherwise(async ({ toolOutputs: [job, output] }) => {
    if (!output)
      return runCommand(`setsid sleep 600 >/dev/null 2>&1 & echo ${job.text} | tee /tmp/job`);
    if (++round.arrivedCount === concurrency) {
      peakProcessCount ||= listExecutors().length;
      round.resolve();
    }
    await round.promise;
    return output.text.trim().split('\n').at(-1);
  });
  const codex = model.codex();
  const runThread = async (content) => {
    const options = { cwd: model.workspace, grant: { write: ['.'] }, ephemeral: true };
    await using thread = await codex.startThread(options);
    const job = new ExternalMessage({ toolName: 'feed', content });
    const { finalResponse } = await thread.run(['Echo.', job]);
    if (finalResponse !== content) problems.push(`${content} got ${finalResponse}`);
  };

  const [mountCount, startedAt] = [countMounts(), performance.now()];
  const descriptorCounts = [];
  for (let doneCount = 0; doneCount < threadCount;) {
    round = { ...Promise.withResolvers(), arrivedCount: 0 };
    await Promise.all(Array.from({ length: concurrency }, () => runThread(`job-${++doneCount}`)));
    if (doneCount % (threadCount / 10) !== 0) continue;
    nodeMb.push(readResidentMegabytes(process.pid));
    runtimeMb.push(readResidentMegabytes(runtimesOf(model)[0]));
    descriptorCounts.push(countDescriptors());
  }

  const leftovers = {
    processes: listExecutors().length + processesWith(`TMPDIR=${tempDirectory}/`, 'environ').length,
    mounts: countMounts() - mountCount,
    files: readdirSync(tempDirectory).length + readdirSync(model.workspace).length,
  };
  await model.close();
  if (Object.values(leftovers).some(Boolean)) problems.push('the threads left something behind');
  problems.push(...findMemoryGrowth({ Node: nodeMb, 'the runtime': runtimeMb }));
  return {
    ...{ threadCount, concurrency, peakProcessCount, leftovers },
    seconds: Math.round((performance.now() - startedAt) / 1000),
    ...{ nodeMb: nodeMb.join(' '), runtimeMb: runtimeMb.join(' ') },
    descriptors: descriptorCounts.join(' '),
    problems,
  };
}
