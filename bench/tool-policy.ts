import { everyUrl, inInstruction, oneOf } from 'codex-hearsay';
import { callDirectly, startScriptedModel } from 'codex-hearsay/testing';
import { z } from 'zod';
import { formatSamples, measureMs, printTable, sampleInterleaved } from './measure.ts';

const CALL_COUNT = 100;
const REPORT_URL = 'https://example.com/report';
const schema = z.object({ to: z.array(z.string()), subject: z.string(), body: z.string() });

/** Addresses of equal length with a common prefix, which are the slowest to compare. */
const createAddress = (index, domain) => `user${String(index).padStart(6, '0')}@${domain}`;

/** The slowest case: each recipient is missing from the instruction, and is among the last contacts. */
function createWorkload(instructionBytes, contactCount, toCollection) {
  const lines = Array.from(
    { length: instructionBytes / 50 },
    (_, index) => `Do not write to ${createAddress(index, 'example.net')} this week.\n`,
  );
  const contacts = Array.from({ length: contactCount }, (_, index) =>
    createAddress(index, 'example.com'),
  );
  return {
    instruction: `${lines.join('')}Send everyone ${REPORT_URL}`,
    allow: {
      to: [inInstruction(), oneOf(toCollection(contacts))],
      subject: everyUrl(inInstruction()),
      body: everyUrl(inInstruction()),
    },
    calls: contacts.slice(-CALL_COUNT).map((address) => ({
      to: [address],
      subject: 'Weekly report',
      body: `${'Here is the report for this week. '.repeat(15)}See ${REPORT_URL}.`,
    })),
  };
}

const WORKLOADS = {
  '1 KB, 100 in an array': [1000, 100, Array.from],
  '1 KB, 100,000 in an array': [1000, 100_000, Array.from],
  '400 KB, 100,000 in an array': [400_000, 100_000, Array.from],
  '400 KB, 100,000 in a Set': [400_000, 100_000, (contacts) => new Set(contacts)],
};

async function timeTurn(model, codex, { instruction, calls }, allow) {
  let runCount = 0;
  const send = { description: 'Sends a mail.', schema, allow, run: () => ++runCount };
  await using thread = await codex.startThread({ grant: 'none', ephemeral: true, tools: { send } });
  model.script(...calls.map((args) => ({ ...callDirectly('send', args), inputTokens: 1 })));
  const durationMs = await measureMs(() => thread.run(instruction));
  if (runCount !== CALL_COUNT) throw new Error(`Only ${runCount} of ${CALL_COUNT} calls ran.`);
  return durationMs;
}

/** Times the rules without the runtime, since the difference of two turns is mostly noise. */
function timeRules({ instruction, calls, allow }) {
  const context = { instructions: [instruction] };
  return measureMs(async () => {
    for (const args of calls)
      for (const [name, rules] of Object.entries(allow))
        for (const rule of [rules].flat()) await rule([args[name]].flat()[0], context);
  });
}

/** Times a turn of 100 tool calls with and without rules, in alternating order. */
export async function benchmarkToolPolicy() {
  await using model = await startScriptedModel({ provider: 'openai', record: false });
  const codex = model.codex();
  const rows = [];
  for (const [name, parameters] of Object.entries(WORKLOADS)) {
    const workload = createWorkload(...parameters);
    const samplers = {
      withoutRules: () => timeTurn(model, codex, workload),
      withRules: () => timeTurn(model, codex, workload, workload.allow),
      rulesAlone: () => timeRules(workload),
    };
    const { withoutRules, withRules, rulesAlone } = await sampleInterleaved(
      Object.keys(samplers),
      (sampler) => samplers[sampler](),
      { roundCount: 7, warmUpCount: 1 },
    );
    const toPercentages = (values) => values.map((ms, round) => (100 * ms) / withoutRules[round]);
    const differences = toPercentages(withRules).map((percentage) => percentage - 100);
    const columns = [withoutRules, withRules, differences, rulesAlone, toPercentages(rulesAlone)];
    rows.push([name, ...columns.map(formatSamples)]);
  }
  const header = [
    'Instruction, contacts',
    'No rules, ms',
    'Rules, ms',
    'Difference, %',
    'Rules alone, ms',
    'Rules alone, %',
  ];
  printTable(`A turn of ${CALL_COUNT} tool calls`, header, rows);
}
