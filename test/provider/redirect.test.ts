import { expect, test } from 'vitest';
import { failure, scripted } from '../support/index.ts';

test.each([
  ['openai', 'openai_base_url'],
  ['scripted', 'model_providers.scripted.base_url'],
])('only an ephemeral thread can move provider %s to another URL', async (provider, key) => {
  const [first, second] = [await scripted({ provider }), await scripted({ provider })];
  const codex = first.codex();
  const options = { cwd: first.workspace, config: { [key]: `${second.url}/v1` } };
  expect(await failure(codex.startThread(options))).toMatchObject({
    code: 'invalid_option',
    parameter: `config.${key}`,
  });
  await (await codex.startThread({ ...options, ephemeral: true })).run('Private.');
  await codex.ask('Private.', [], { config: options.config });
  expect([first.requests.length, second.requests.length]).toEqual([0, 2]);
});

test("a fork that lacks the thread's own provider sends its history nowhere", async () => {
  const [first, second] = [await scripted(), await scripted()];
  const codex = first.codex();
  const config = { model_providers: { own: { name: 'own', base_url: `${second.url}/v1` } } };
  const thread = await codex.startThread({ cwd: first.workspace, config, modelProvider: 'own' });
  await thread.run('Private.');
  await failure(codex.forkThread(thread.id));
  await (await codex.forkThread(thread.id, { config })).run('Again.');
  expect([first.requests.length, second.requests.length]).toEqual([0, 2]);
});
