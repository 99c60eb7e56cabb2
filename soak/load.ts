import { ExternalMessage } from 'codex-hearsay';
import { startScriptedModel } from 'codex-hearsay/testing';
import { runtimesOf } from '../test/support/processes.ts';
import { findMemoryGrowth, readResidentMegabytes } from './memory.ts';

const WAYS = {
  ask: (codex, data) => codex.ask('Echo.', data),
  async thread(codex, data) {
    const thread = await codex.startThread({ grant: 'none', ephemeral: true });
    return thread.run(['Echo.', data]).finally(() => thread.close());
  },
};

/** Starts every job at once on one client, and samples the memory of both processes as they finish. */
export async function loadRun({ jobs, way }) {
  const model = await startScriptedModel({ record: false });
  model.otherwise(({ toolOutputs }) => toolOutputs[0].text);
  const codex = model.codex();
  await codex.metadata();
  const [runtime] = runtimesOf(model);
  const [nodeMb, runtimeMb, problems] = [[], [], []];
  let finished = 0;

  const started = performance.now();
  const job = async (_, n) => {
    const content = `job ${n}`;
    const { finalResponse } = await WAYS[way](
      codex,
      new ExternalMessage({ toolName: 'feed', content }),
    );
    if (finalResponse !== content) problems.push(`${content} got ${finalResponse}`);
    if (++finished % (jobs / 10) !== 0) return;
    nodeMb.push(readResidentMegabytes(process.pid));
    runtimeMb.push(readResidentMegabytes(runtime));
  };
  await Promise.all(Array.from({ length: jobs }, job)).finally(() => model.close());

  problems.push(...findMemoryGrowth({ Node: nodeMb, 'the runtime': runtimeMb }));
  const seconds = Math.round((performance.now() - started) / 1000);
  return {
    way,
    jobs: finished,
    seconds,
    nodeMb: nodeMb.join(' '),
    runtimeMb: runtimeMb.join(' '),
    problems,
  };
}
