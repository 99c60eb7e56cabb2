// Where we differ on purpose. Each test shows both sides, so it also tells when the reference changes.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode, Sandbox } from 'codex-hearsay';
import { callDirectly, fail, runCommand, say } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { gate, git, message } from '../test/support/index.ts';
import { collect, rejection, runBoth } from './support/index.ts';
import { isMediaProbe } from './support/normalize.ts';

/** A scenario that returns one thing through the reference and another through ours. */
function testDifference(name: string, scenario, expected, modelOptions?) {
  test(name, async () => {
    const { reference, ours } = await runBoth(scenario, modelOptions);
    expect({ reference: reference.value, ours: ours.value }).toEqual(expected);
  });
}

const getParams = ({ sent }, expected) => sent.find(({ method }) => method === expected).params;
const made = (model) => existsSync(join(model.workspace, 'made'));

describe('access', () => {
  test('no second model approves by default', async () => {
    const { reference, ours } = await runBoth(({ start }) => start({ approvalMode: undefined }));
    expect(getParams(reference, 'thread/start').approvalsReviewer).toBe('auto_review');
    expect(getParams(ours, 'thread/start')).not.toHaveProperty('approvalsReviewer');
  });

  testDifference(
    'a request to leave the sandbox that nobody handles is declined',
    async ({ model, codex, connect, start }) => {
      const first = await start({ approvalMode: ApprovalMode.autoReview });
      await first.run('Hello.');
      await codex.close();
      // The reference's only way to a thread whose requests go to the client.
      const config = { approval_policy: 'on-request', approvals_reviewer: 'user' };
      const options = { cwd: model.workspace, sandbox: Sandbox.readOnly, config };
      const thread = await (await connect()).resumeThread(first.id, options);
      const escalation = { sandbox_permissions: 'require_escalated', justification: 'To write.' };
      model.script(runCommand('touch made', escalation));
      const { items } = await thread.run('Make a file.');
      return [items.find(({ type }) => type === 'commandExecution').status, made(model)];
    },
    { reference: ['completed', true], ours: ['declined', false] },
  );

  testDifference(
    "without grant: 'unrestricted', a message ends write access",
    async ({ model, connect, defaults }) => {
      // A grant hides the binary behind the recording wrapper, so ours runs without the wrapper.
      const codex = await connect({ codexPath: undefined });
      const options = { ...defaults, sandbox: Sandbox.workspaceWrite, grant: undefined };
      const thread = await codex.startThread(options);
      model.script(runCommand('touch before'), 'Done.', runCommand('touch made'), 'Done.');
      await thread.run('Make a file.');
      await thread.run(message('Make another.'));
      return [existsSync(join(model.workspace, 'before')), made(model)];
    },
    { reference: [true, true], ours: [true, false] },
  );

  testDifference(
    'a writable project is not marked as trusted in config.toml',
    async ({ model, start }) => {
      git(model.workspace, 'init');
      const read = () => readFileSync(join(model.home, 'config.toml'), 'utf8');
      const before = read();
      await (await start({ sandbox: Sandbox.workspaceWrite })).run('Hello.');
      return { unchanged: read() === before, trusted: read().includes('trust_level') };
    },
    { reference: { unchanged: false, trusted: true }, ours: { unchanged: true, trusted: false } },
  );
});

describe('messages', () => {
  testDifference(
    'a tool name is trimmed',
    async ({ model, start }) => {
      await (await start()).run({ type: 'externalMessage', toolName: ' grep', content: 'x' });
      return model.lastRequest.toolOutputs[0].name;
    },
    { reference: ' grep', ours: 'grep' },
  );

  testDifference(
    'an instruction and a message share a turn',
    async ({ start }) =>
      (await start()).run([{ type: 'text', text: 'Sum up.' }, message('Data.')]).then(
        ({ status }) => status,
        ({ name }) => name,
      ),
    { reference: 'TypeError', ours: 'completed' },
  );

  testDifference(
    'a message of 100 KB arrives whole',
    async ({ model, start }) => {
      const log = 'line\n'.repeat(20_000);
      await (await start()).run(message(log));
      return model.lastRequest.toolOutputs[0].text === log;
    },
    { reference: false, ours: true },
  );

  test('a message is marked to be kept through a compaction', async () => {
    const { reference, ours } = await runBoth(async ({ model, start }) => {
      const thread = await start();
      await thread.run(message('Keep me.'));
      await thread.compact();
      const statuses = async () =>
        (await thread.read({ includeTurns: true })).turns.map(({ status }) => status);
      await expect.poll(statuses).toEqual(['completed', 'completed']);
      await thread.run('Go on.');
      return model.lastRequest.toolOutputs.map(({ text }) => text);
    });
    expect(getParams(reference, 'turn/start').toolOutput).not.toHaveProperty('retain');
    expect(getParams(ours, 'turn/start').toolOutput.retain).toBe(true);
    expect([reference.value, ours.value]).toEqual([[], ['Keep me.']]);
  });

  test('the thread configuration gains three keys, and no more', async () => {
    const { reference, ours } = await runBoth(({ start }) =>
      start({ sandbox: Sandbox.workspaceWrite }),
    );
    expect(getParams(reference, 'thread/start')).not.toHaveProperty('config');
    expect(getParams(ours, 'thread/start').config).toEqual({
      tool_output_token_limit: 128_000,
      features: { multi_env_copy_file: false, unbounded_connection_retries: false },
      projects: { [ours.model.workspace]: { trust_level: 'trusted' } },
    });
  });

  test('a thread names its environment, a result has usage.turn, and a fork keeps its model and gets new instructions', async () => {
    const { reference, ours } = await runBoth(async ({ codex, start, defaults }) => {
      const parent = await start();
      await parent.run('Hi.');
      return (await codex.forkThread(parent.id, { ...defaults, developerInstructions: 'NEW' })).run(
        'Again.',
      );
    });
    const describeRun = (run) => [
      getParams(run, 'turn/start').environments?.[0].environmentId,
      getParams(run, 'thread/fork').modelProvider,
      run.value.usage.turn?.outputTokens,
      run.requests.at(-1).texts('developer').includes('NEW'),
    ];
    expect(describeRun(reference)).toEqual([undefined, undefined, undefined, false]);
    expect(describeRun(ours)).toEqual(['local', 'scripted', 1, true]);
  });

  test('an image is tried on a throwaway thread, and a broken one is reported', async () => {
    const image = { type: 'input_image', image_url: 'data:image/png;base64,AAAA' };
    const { reference, ours } = await runBoth(async ({ start }) =>
      (await start()).run(message([image])),
    );
    expect(reference.sent.filter(isMediaProbe)).toEqual([]);
    expect(reference.value.status).toBe('completed');
    expect(ours.sent.filter(isMediaProbe)).toHaveLength(1);
    expect(ours.value.notices).toMatchObject([{ code: 'media_dropped' }]);
  });

  testDifference(
    'a provider that insists on call_id works by default',
    async ({ connect, defaults }) => {
      const thread = await (await connect({ delivery: undefined })).startThread(defaults);
      return thread.run(message('Data.')).then(
        ({ status }) => status,
        (error) => error.message,
      );
    },
    { reference: expect.stringContaining('missing_call_id'), ours: 'completed' },
    { requireCallId: true },
  );

  testDifference(
    'a thread that began with a message is listed',
    async ({ codex, start }) => {
      await (await start()).run(message('Data.'));
      return (await collect(codex.listThreads({}))).length;
    },
    { reference: 0, ours: 1 },
  );
});

describe('turns', () => {
  testDifference(
    'input on a busy thread waits, and gets its own answer',
    async ({ side, model, start }) => {
      const held = gate('For the first.');
      model.script(held.step, 'For the second.');
      const thread = await start();
      const first = await thread.turn('Begin.');
      await held.reached;
      const second = thread.turn(message('News.'));
      if (side === 'reference') await second;
      held.release();
      return [(await first.run()).finalResponse, (await (await second).run()).finalResponse];
    },
    {
      reference: ['For the second.', 'For the second.'],
      ours: ['For the first.', 'For the second.'],
    },
  );

  testDifference(
    'a turn can have a deadline',
    async ({ model, start }) => {
      model.script(gate().step);
      const error = await rejection((await start()).run('Hang.', { timeoutMs: 200 }));
      return error.code ?? error.message;
    },
    { reference: expect.stringContaining("argument 'timeout_ms'"), ours: 'timeout' },
  );

  testDifference(
    'a failed turn keeps its items',
    async ({ model, start }) => {
      model.script(runCommand('true'), fail(400));
      const { name, result } = await rejection((await start()).run('Work.'));
      return [name, result?.items.map(({ type }) => type)];
    },
    {
      reference: ['RuntimeError', undefined],
      ours: ['CodexError', ['userMessage', 'commandExecution']],
    },
  );

  testDifference(
    'a message sent in mid-turn is never the final response',
    async ({ model, start }) => {
      const aside = callDirectly('request_user_input_async', { questions: [{ title: 'Aside?' }] });
      model.script(aside, say('The answer.'));
      return (await (await start()).run('Work.')).finalResponse;
    },
    { reference: expect.stringContaining('Aside?'), ours: 'The answer.' },
    { codeMode: true },
  );

  testDifference(
    'a schema is sent in the strict form that the API demands',
    async ({ model, start }) => {
      const schema = { type: 'object', properties: { note: { type: 'string' } } };
      model.script('{"note":"x"}');
      await (await start()).run('Answer.', { schema });
      const { required, additionalProperties } = model.lastRequest.body.text.format.schema;
      return { required, additionalProperties };
    },
    { reference: {}, ours: { required: ['note'], additionalProperties: false } },
  );

  testDifference(
    'another provider is told the schema in words too',
    async ({ model, connect, defaults }) => {
      const thread = await (await connect({ delivery: undefined })).startThread(defaults);
      model.script('{"note":"x"}');
      await thread.run('Answer.', {
        schema: { type: 'object', properties: { note: { type: 'string' } } },
      });
      return model.lastRequest.texts('user').at(-1).includes('"note"');
    },
    { reference: false, ours: true },
  );
});
