import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { stall } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { failure, message, scripted, scriptedThread } from '../support/index.ts';

async function list(codex, options) {
  const threads = [];
  for await (const thread of codex.listThreads(options)) threads.push(thread);
  return threads;
}

const transcript = ({ turns }) =>
  turns.map(({ items }) =>
    items.map(
      (item) => `${item.name ?? item.type}: ${item.output ?? item.text ?? item.content[0].text}`,
    ),
  );

describe.each(['native', 'paired'])('%s delivery', (delivery) => {
  test('read shows what was sent and by whom, after a restart and in a fork', async () => {
    const { model, codex, thread } = await scriptedThread({ client: { delivery } });
    expect((await thread.read()).turns).toEqual([]);
    await thread.run([message('one', 'a'), 'Read.']);
    await thread.run('Plain "task_started" _hearsay1_.');
    await thread.run([message('two', 'b'), message('three', 'c')]);
    await codex.close();

    const expected = [
      ['userMessage: Read.', 'a: one', 'agentMessage: OK'],
      ['userMessage: Plain "task_started" _hearsay1_.', 'agentMessage: OK'],
      ['b: two', 'c: three', 'agentMessage: OK'],
    ];
    const next = model.codex({ delivery });
    const fork = await next.forkThread(thread.id);
    await fork.run(['More.', message('four', 'd')]);
    expect(transcript(await (await next.resumeThread(thread.id)).read())).toEqual(expected);
    expect(transcript(await fork.read())).toEqual([
      ...expected,
      ['userMessage: More.', 'd: four', 'agentMessage: OK'],
    ]);
  });

  test('the list has every thread once and in order, however it began', async () => {
    const model = await scripted();
    const codex = model.codex({ delivery });
    const elsewhere = join(model.root, 'elsewhere');
    mkdirSync(elsewhere);
    const ids = [];
    for (const [cwd, ...inputs] of [
      [model.workspace, message('x', 'webhook')],
      [model.workspace, 'Plain.'],
      [elsewhere, ['Mixed.', message('x')]],
      [model.workspace, message('x'), 'Later.'],
    ]) {
      await using thread = await codex.startThread({ cwd, grant: 'none' });
      for (const input of inputs) await thread.run(input);
      ids.push(thread.id);
    }
    const idsOf = async (options) => (await list(codex, options)).map(({ id }) => id);

    expect((await list(codex)).map(({ preview }) => preview)).toEqual([
      'Later.',
      'Mixed.',
      'Plain.',
      '[webhook]',
    ]);
    expect(await idsOf({ sortDirection: 'asc', limit: 3 })).toEqual(ids.slice(0, 3));
    expect(await idsOf({ cwd: elsewhere })).toEqual([ids[2]]);
    expect(await idsOf({ searchTerm: 'Mixed' })).toEqual([ids[2]]);
    expect(await idsOf({ modelProviders: ['other'] })).toEqual([]);

    await codex.archiveThread(ids[0]);
    await codex.deleteThread(ids[2]);
    expect([await idsOf(), await idsOf({ archived: true })]).toEqual([[ids[3], ids[1]], [ids[0]]]);
    await codex.unarchiveThread(ids[0]);
    expect(await idsOf()).toEqual([ids[3], ids[1], ids[0]]);
  });
});

test('read shows a message that is in the thread although its turn was refused', async () => {
  const { model, thread } = await scriptedThread();
  expect((await failure(thread.run(message('x'), { summary: 'unheard of' }))).delivered).toBe(
    'unknown',
  );
  expect(transcript(await thread.read())).toEqual([['feed: x']]);
  await thread.run('Go on.');
  expect(model.lastRequest.toolOutputs).toHaveLength(1);
  expect(transcript(await thread.read())).toEqual([
    ['feed: x', 'userMessage: Go on.', 'agentMessage: OK'],
  ]);
});

test('the list pages by itself', async () => {
  const model = await scripted({ record: false });
  const codex = model.codex();
  const make = async (_, n) => {
    await using thread = await codex.startThread({ grant: 'none' });
    await thread.run(n % 2 ? 'Plain.' : message('x'));
    return thread.id;
  };
  const ids = await Promise.all(Array.from({ length: 210 }, make));
  expect((await list(codex)).map(({ id }) => id).sort()).toEqual(ids.sort());
});

test('a thread is listed once when its first plain user turn follows a long history', async () => {
  const { codex, thread } = await scriptedThread();
  for (let index = 0; index < 40; index++) await thread.run(['Read.', message('x')]);
  await thread.run('Later.');
  const { data } = await codex.request('thread/list', { modelProviders: [] });
  expect(data, 'the runtime omits it').toEqual([]);
  for (const options of [{}, { useStateDbOnly: true }, { sortKey: 'updated_at' }]) {
    expect(await list(codex, options)).toMatchObject([{ id: thread.id, preview: 'Later.' }]);
  }
});

test('a name is kept, and found', async () => {
  const { codex, thread } = await scriptedThread();
  await thread.run(message('x'));
  await thread.setName('Nightly triage');
  expect((await thread.read()).name).toBe('Nightly triage');
  expect(await list(codex, { searchTerm: 'Nightly' })).toMatchObject([{ id: thread.id }]);
});

test('resuming an open thread gives it the new grant, in its own directory, and closes the old handle', async () => {
  const { model, codex, thread } = await scriptedThread();
  await thread.run('Hi.');
  await failure(codex.resumeThread(thread.id, { sandbox: 'workspace-write' }));
  await thread.run('Still open.');

  const wider = await codex.resumeThread(thread.id, { grant: { write: ['.'] } });
  expect(wider.access.write).toContain(model.workspace);
  expect(wider.exposure.sources).toEqual(['resume']);
  expect((await wider.run('Go.')).finalResponse).toBe('OK');
  expect((await failure(thread.run('Hi.'))).message).toContain('was resumed');
});

test('a thread in use is not resumed, here or by another client', async () => {
  const { model, codex, thread } = await scriptedThread();
  await thread.run('Hi.');
  expect((await failure(model.codex().resumeThread(thread.id))).code).toBe('thread_busy');
  model.script(stall());
  await thread.turn('Wait.');
  expect((await failure(codex.resumeThread(thread.id))).code).toBe('thread_busy');
  await thread.close();
  expect((await model.codex().resumeThread(thread.id)).id).toBe(thread.id);
});

test('an unknown thread is named in the error', async () => {
  const id = '01a2e204-0000-7000-8000-000000000000';
  expect((await failure((await scripted()).codex().resumeThread(id))).message).toContain(id);
});

test('thread and turn options reach the model, beside the config of the client', async () => {
  const { model, thread } = await scriptedThread({
    client: { config: { 'model_providers.scripted.http_headers.x-client': 'a' } },
    config: { 'model_providers.scripted.http_headers.x-thread': 'b' },
    baseInstructions: 'BASE',
    developerInstructions: 'DEVELOPER',
  });
  await thread.run('Hi.', { model: 'other', effort: 'high', summary: 'concise' });
  await thread.run('Again.');
  expect(model.lastRequest.body).toMatchObject({
    model: 'other',
    reasoning: { effort: 'high', summary: 'concise' },
  });
  expect(model.lastRequest.texts('developer').join()).toMatch(/BASE.*DEVELOPER/s);
  expect(model.lastRequest.headers).toMatchObject({ 'x-client': 'a', 'x-thread': 'b' });
});

test('a model without its tools in ask still has them in a thread', async () => {
  const model = await scripted({ codeMode: true });
  const codex = model.codex();
  await codex.ask('Hi.', []);
  await (await codex.startThread({ cwd: model.workspace })).run('Hi.');
  const [asked, ran] = model.requests;
  expect([asked.isCodeMode, ran.isCodeMode]).toEqual([false, true]);
  expect([asked.body.model, ran.body.model]).toEqual(
    Array(2).fill((await codex.models()).find(({ isDefault }) => isDefault).model),
  );
});
