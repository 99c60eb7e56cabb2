import { setTimeout as sleep } from 'node:timers/promises';
import { CodexError, ExternalMessage } from 'codex-hearsay';
import { drop, fail, runCommand, startScriptedModel } from 'codex-hearsay/testing';
import * as fc from 'fast-check';
import { processesWith, runtimesOf } from '../test/support/processes.ts';

const HANG_MS = 60_000;
const THREADS_PER_ROUND = 4;

const weighted = (weight, value) => ({ weight, arbitrary: fc.constant(value) });

/** What one caller does. */
const call = fc.record({
  startAfter: fc.oneof(fc.constant(0), fc.nat(250)),
  whenBusy: fc.constantFrom('wait', 'join'),
  withInstruction: fc.oneof(weighted(3, false), weighted(1, true)),
  stop: fc.oneof(
    weighted(7, 'never'),
    weighted(1, 'abort'),
    weighted(1, 'timeout'),
    weighted(1, 'interrupt'),
  ),
  stopAfter: fc.nat(80),
});

/** What the model does with one request. */
const response = fc.record({
  delay: fc.nat(40),
  action: fc.oneof(
    weighted(14, 'answer'),
    weighted(2, 'command'),
    weighted(1, 'error'),
    weighted(1, 'drop'),
  ),
});

const round = fc.record({
  threads: fc.array(fc.array(call, { minLength: 2, maxLength: 8 }), {
    minLength: THREADS_PER_ROUND,
    maxLength: THREADS_PER_ROUND,
  }),
  killAfter: fc.option(fc.nat(400), { freq: 2 }),
});

/**
 * Sends messages through bursts, joins, interrupts, aborts, model errors and SIGKILL, and compares
 * what each caller was told with what the model really received. The seed fixes the plan; the
 * machine's timing decides the races.
 */
export async function faultRun({ messages, seed }) {
  const model = await startScriptedModel({ record: false });
  const responses = await fc.sample(response, { seed, numRuns: 997, unbiased: true });
  const rounds = await fc.sample(round, { seed, numRuns: messages, unbiased: true });
  const received = new Set();
  const problems = [];
  const outcomes = [];
  let [requests, sent, kills, isDraining] = [0, 0, 0, false];

  model.otherwise(async ({ toolOutputs, toolNames, input }) => {
    const ids = toolOutputs.filter(({ name }) => name === 'feed').map(({ text }) => text);
    if (new Set(ids).size < ids.length) problems.push(`doubled among ${ids}`);
    if (
      input.some(({ role, content }) => role === 'user' && /<m\d+>/.test(JSON.stringify(content)))
    )
      problems.push(`in the user role among ${ids}`);
    for (const id of ids) received.add(id);
    if (isDraining) return 'calm';

    const { delay, action } = responses[requests++ % responses.length];
    await sleep(delay);
    if (action === 'command' && toolNames.includes('exec_command')) return runCommand('sleep 0.05');
    return { error: fail(500), drop: drop() }[action] ?? ids.join();
  });

  async function send(thread, { startAfter, whenBusy, withInstruction, stop, stopAfter }) {
    const id = `<m${sent++}>`;
    await sleep(startAfter);
    const data = new ExternalMessage({ toolName: 'feed', content: id });
    const signal = stop === 'abort' ? AbortSignal.timeout(stopAfter) : undefined;
    const timeoutMs = stop === 'timeout' ? stopAfter + 1 : undefined;
    let joined = false;
    try {
      const turn = await thread.turn(withInstruction ? ['Read.', data] : data, {
        whenBusy,
        signal,
        timeoutMs,
      });
      joined = turn.joined;
      if (stop === 'interrupt') await sleep(stopAfter).then(() => turn.interrupt());
      const { status, delivered, finalResponse, notices } = await turn.run();
      if (status === 'completed' && !finalResponse.includes(id))
        problems.push(`${id} was answered unseen`);
      if (delivered !== 'yes' && notices.length === 0)
        problems.push(`${id} was lost without a notice`);
      outcomes.push({ id, joined, delivered, ending: status });
    } catch (error) {
      if (!(error instanceof CodexError && error.delivered)) throw error;
      outcomes.push({ id, joined, delivered: error.delivered, ending: error.code });
    }
  }

  async function runScenario({ threads: plans, killAfter }, codex) {
    const open = (_, n) => codex.startThread({ cwd: model.workspace, grant: n % 2 ? 'none' : {} });
    const threads = await Promise.all(plans.map(open));
    isDraining = false;
    const calls = plans.flatMap((calls, n) => calls.map((plan) => send(threads[n], plan)));
    if (killAfter !== null) {
      await sleep(killAfter);
      for (const pid of runtimesOf(model)) process.kill(pid, 'SIGKILL');
      kills++;
    }
    await Promise.all(calls);

    // One more turn delivers any message that is still pending in a thread.
    isDraining = true;
    for (const thread of threads) {
      await thread
        .run('Anything else?')
        .catch((error) =>
          error.code === 'runtime_exited' ? thread.run('Anything else?') : Promise.reject(error),
        );
      await thread.close();
    }
  }

  const onRejection = (error) => problems.push(`unhandled rejection: ${error?.stack}`);
  process.on('unhandledRejection', onRejection);
  try {
    const clients = ['native', 'native', 'paired'].map((delivery) => model.codex({ delivery }));
    for (let n = 0; sent < messages; n++) {
      const hang = sleep(HANG_MS, 'hang', { ref: false });
      const codex = clients[Math.floor((clients.length * sent) / messages)];
      if ((await Promise.race([runScenario(rounds[n], codex), hang])) === 'hang')
        throw new Error(`Round ${n} hung.`);
    }
  } finally {
    await model.close();
    process.off('unhandledRejection', onRejection);
  }

  for (const { id, delivered, ending } of outcomes) {
    if (delivered === (received.has(id) ? 'no' : 'yes'))
      problems.push(`${id} (${ending}) was wrongly told delivered: ${delivered}`);
  }
  const left = processesWith(model.root).concat(processesWith(model.root, 'environ'));
  if (left.length > 0) problems.push(`processes left: ${left}`);

  const tally = {};
  for (const { ending, delivered } of outcomes)
    tally[`${ending}, ${delivered}`] = (tally[`${ending}, ${delivered}`] ?? 0) + 1;
  return {
    messages: outcomes.length,
    joined: outcomes.filter(({ joined }) => joined).length,
    kills,
    tally,
    problems,
  };
}
