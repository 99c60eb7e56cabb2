import { AsyncLocalStorage } from 'node:async_hooks';
import { Codex } from 'codex-hearsay';
import { callTool, runCommand, say } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { failure, gate, message, scripted, scriptedThread } from '../support/index.ts';

describe('every callback runs in the async context of the call that started it', () => {
  const storage = new AsyncLocalStorage();

  /** A client whose runtime was started by another request, and a recorder of each callback's store. */
  async function createFixture() {
    const model = await scripted();
    const codex = model.codex();
    await storage.run('first', () => codex.metadata());
    const stores = {};
    const record = (name) => {
      stores[name] = storage.getStore();
      return true;
    };
    const start = (options) =>
      storage.run('starter', () => codex.startThread({ cwd: model.workspace, ...options }));
    return { model, codex, stores, record, start };
  }

  test('a tool, the refinements of both schemas, and a listener on its signal', async () => {
    const { model, stores, record, start } = await createFixture();
    const whoami = {
      description: 'Names the user.',
      schema: z.object({}).refine(() => record('arguments')),
      run: () => record('run'),
    };
    const waiting = Promise.withResolvers();
    const block = {
      description: 'Never returns.',
      schema: z.object({}),
      run: (_, { signal }) =>
        new Promise(() => waiting.resolve(signal.addEventListener('abort', () => record('abort')))),
    };
    const thread = await start({ grant: 'none', tools: { whoami, block } });
    model.script(callTool('whoami'), '{}', callTool('block'));
    const schema = z.object({}).refine(() => record('output'));
    const first = storage.run('alice', () => thread.run('Who am I?', { schema }));
    const second = storage.run('bob', () => thread.turn('Wait.'));
    await Promise.all([first, waiting.promise]);
    await storage.run('other', async () => (await second).interrupt());
    expect(stores).toEqual({ arguments: 'alice', run: 'alice', output: 'alice', abort: 'bob' });
  });

  test('onApproval and onLine', async () => {
    const { model, stores, record, start } = await createFixture();
    const thread = await start({ onApproval: () => record('approval') && 'decline' });
    model.script(
      runCommand('true', { sandbox_permissions: 'require_escalated', justification: 'x' }),
    );
    await storage.run('alice', () => thread.run('Go.'));
    await storage.run('bob', () => thread.exec(['echo', 'hi'], { onLine: () => record('line') }));
    expect(stores).toEqual({ approval: 'alice', line: 'bob' });
  });
});

describe('options', () => {
  test('each queued run uses the values that its options had at the call', async () => {
    const { model, thread } = await scriptedThread({ grant: 'none' });
    model.otherwise('{}');
    const schema = { type: 'object', properties: {}, description: '' };
    const options = { model: '', schema };
    await Promise.all(
      ['one', 'two'].map((name) => {
        options.model = schema.description = name;
        return thread.run('Hi.', options);
      }),
    );
    expect(
      model.requests.map(({ body }) => [body.model, body.text.format.schema.description]),
    ).toEqual([
      ['one', 'one'],
      ['two', 'two'],
    ]);
  });

  test('a thread keeps the options that it was started with', async () => {
    const model = await scripted();
    const options = { cwd: model.workspace, grant: { write: [] } };
    const starting = model.codex().startThread(options);
    options.grant.write.push('.');
    expect((await starting).access.write).not.toContain(model.workspace);
  });

  test('null, a wrong type or an unknown key is invalid_option, and is named', async () => {
    const { codex, thread } = await scriptedThread({ grant: 'none' });
    const tool = { description: 'x', schema: z.object({}), run: () => 1 };
    class Options {
      get grants() {
        return 'none';
      }
    }
    const calls = [
      ['options', () => new Codex(null)],
      ['options', () => codex.startThread(null)],
      ['options', () => codex.ask('Hi.', [], null)],
      ['options', () => thread.run('Hi.', null)],
      ['options', () => thread.read(null)],
      ['options', () => codex.startThread(Promise.resolve({ grant: 'none' }))],
      ['options', () => codex.ask('Hi.', [], AbortSignal.abort())],
      ['grants', () => codex.startThread(Object.create({ grants: 'none' }))],
      ['grants', () => codex.startThread(new Options())],
      ['tools', () => codex.startThread({ tools: new Map([['a', tool]]) })],
      ['env', () => new Codex({ env: new Map() })],
      ['config', () => new Codex({ config: null })],
      ['tools', () => codex.startThread({ tools: null })],
      ['ephemeral', () => codex.startThread({ ephemeral: 'false' })],
      ['timeout', () => thread.compact({ timeout: 5 })],
      ['includeHiden', () => codex.models({ includeHiden: true })],
      [
        'requiresApproval',
        () => codex.startThread({ tools: { a: { ...tool, requiresApproval: true } } }),
      ],
    ];
    for (const [parameter, call] of calls)
      expect(await failure(call)).toMatchObject({ code: 'invalid_option', parameter });
  });
});

test('a steer that is aborted before it is sent does not reach the model', async () => {
  const { model, thread } = await scriptedThread({ grant: 'none' });
  const held = gate();
  model.script(held.step);
  const turn = await thread.turn('Go.');
  await held.reached;
  const controller = new AbortController();
  const steering = turn.steer('ABORTED', { signal: controller.signal });
  controller.abort();
  expect((await failure(steering)).code).toBe('aborted');
  await turn.steer('KEPT');
  held.release();
  await turn.run();
  expect(model.lastRequest.texts('user').slice(-2)).toEqual(['Go.', 'KEPT']);
});

test('a preview of a large message writes no file that the agent can read', async () => {
  const { thread } = await scriptedThread();
  const search = [
    'grep',
    '-rl',
    'canary-77c1',
    ...thread.access.read.filter((path) => /inbox/.test(path)),
    '/dev/null',
  ];
  const large = message('canary-77c1 '.repeat(50_000));
  expect((await thread.preview(large)).notices).toMatchObject([{ code: 'text_moved' }]);
  expect((await thread.exec(search)).stdout).toBe('');
  await thread.run(large);
  expect((await thread.exec(search)).stdout).not.toBe('');
});

test('a large error from a tool gets the size handling of a result', async () => {
  const run = () => Promise.reject(new Error('x'.repeat(5_000_000)));
  const { model, thread } = await scriptedThread({
    tools: { broken: { description: 'Fails.', schema: z.object({}), run } },
  });
  model.script(callTool('broken'));
  const { notices, items } = await thread.run('Go.');
  expect(notices).toMatchObject([{ code: 'text_moved' }]);
  expect(items).toContainEqual(expect.objectContaining({ tool: 'broken', success: false }));
  expect(model.lastRequest.toolOutputs.at(-1).text).toMatch(/^The call failed: x+\s+\[The middle/);
});

test('usage.turn counts one turn, also after a resume and a fork', async () => {
  const { model, codex, thread } = await scriptedThread({ grant: 'none' });
  const getInputTokens = async (thread, ...steps) => {
    model.script(...steps);
    const { usage } = await thread.run('Hi.');
    return [usage.turn.inputTokens, usage.total.inputTokens];
  };
  const answer = (inputTokens) => say('OK', { inputTokens });
  const unknownCall = {
    items: [{ type: 'function_call', call_id: 'c', name: 'x', arguments: '{}' }],
    inputTokens: 5,
  };
  expect(await getInputTokens(thread, answer(100))).toEqual([100, 100]);
  expect(await getInputTokens(thread, unknownCall, answer(20))).toEqual([25, 125]);
  const resumed = await codex.resumeThread(thread.id, { grant: 'none' });
  expect(await getInputTokens(resumed, answer(3))).toEqual([3, 128]);
  const fork = await codex.forkThread(thread.id, { grant: 'none' });
  expect((await getInputTokens(fork, answer(7)))[0]).toBe(7);
});
