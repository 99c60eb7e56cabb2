import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failure, message, scripted, scriptedThread, writeFiles } from '../support/index.ts';

const countDeveloperTexts = (model, text) =>
  model.lastRequest.texts('developer').filter((sent) => sent.includes(text)).length;

describe.each(['resumeThread', 'forkThread'])('%s', (method) => {
  test('sends new developerInstructions and a trusted AGENTS.md', async () => {
    const { model, codex, thread } = await scriptedThread({ developerInstructions: 'FIRST' });
    writeFiles(model.workspace, { 'AGENTS.md': 'FROM-THE-CHECKOUT' });
    await thread.run('Hi.');
    const options = { developerInstructions: 'SECOND', grant: { trustWorkspace: true } };
    await (await codex[method](thread.id, options)).run('Again.');
    expect(countDeveloperTexts(model, 'SECOND')).toBe(1);
    expect(countDeveloperTexts(model, 'FROM-THE-CHECKOUT')).toBe(1);
  });

  test("takes a contained thread to grant: 'unrestricted'", async () => {
    const { codex, thread } = await scriptedThread();
    await thread.run('Hi.');
    const { access } = await (await codex[method](thread.id, { grant: 'unrestricted' })).run(
      'Again.',
    );
    expect(access.under).toBe('unrestricted');
  });

  test('keeps the whole text of a large message readable, until the thread is deleted', async () => {
    const { model, codex, thread } = await scriptedThread();
    const filler = 'x'.repeat(300_000);
    await thread.run(message(`${filler}\nMIDDLE\n${filler}`));
    const [name] = /[\w-]+\.txt/.exec(model.lastRequest.toolOutputs[0].text);
    await thread.close();
    const reopened = await codex[method](thread.id);
    await reopened.run('Again.');
    const [, directory] = /are now in (\S+),/.exec(model.lastRequest.texts('developer').join());
    expect((await reopened.exec(['grep', 'MIDDLE', `${directory}/${name}`])).stdout).toBe(
      'MIDDLE\n',
    );
    for (const id of new Set([reopened.id, thread.id])) await codex.deleteThread(id);
    expect(readdirSync(join(model.home, 'hearsay/messages'))).toEqual([]);
  });

  test('keeps the provider and the model, also when only the model is changed', async () => {
    const other = await scripted();
    const provider = { name: 'Other', base_url: `${other.url}/v1`, wire_api: 'responses' };
    const { model, codex, thread } = await scriptedThread({
      model: { config: { model_providers: { other: provider } } },
      modelProvider: 'other',
      grant: 'none',
    });
    await thread.run('Private.', { model: 'private-model' });
    await (await codex[method](thread.id, { grant: 'none' })).run('Again.');
    await (await codex[method](thread.id, { grant: 'none', model: 'larger' })).run('Again.');
    expect(other.requests.map(({ body }) => body.model)).toEqual([
      'private-model',
      'private-model',
      'larger',
    ]);
    expect(model.requests).toEqual([]);
  });
});

test('unchanged instructions are not repeated, and earlier ones can be restored', async () => {
  const { model, codex, thread } = await scriptedThread({
    developerInstructions: 'FIRST',
    grant: 'none',
  });
  await thread.run('Hi.');
  const counts = [];
  for (const developerInstructions of ['FIRST', 'SECOND', 'SECOND', 'FIRST']) {
    await (await codex.resumeThread(thread.id, { developerInstructions, grant: 'none' })).run(
      'Hi.',
    );
    counts.push(['FIRST', 'SECOND'].map((text) => countDeveloperTexts(model, text)).join());
  }
  expect(counts).toEqual(['1,0', '1,1', '1,1', '2,1']);
});

describe('a refused resume leaves the open thread working', () => {
  test('with a bad option', async () => {
    const { codex, thread } = await scriptedThread();
    await thread.run('Hi.');
    for (const options of [
      { modelProvider: 'missing' },
      { config: { sandbox_mode: 'danger-full-access' } },
      { config: { model_verbosity: 7 } },
      { grant: { mcpServers: ['missing'] } },
    ]) {
      await failure(codex.resumeThread(thread.id, options));
      expect((await thread.run('Again.')).status).toBe('completed');
    }
  });

  test.each([
    ['ephemeral', { ephemeral: true }, ['Hi.']],
    ['no turn', {}, []],
  ])('if it is not stored: %s', async (cause, options, inputs) => {
    const { codex, thread } = await scriptedThread(options);
    for (const input of inputs) await thread.run(input);
    expect((await failure(codex.resumeThread(thread.id))).message).toContain(cause);
    expect((await thread.run('Again.')).status).toBe('completed');
  });

  test('during exec', async () => {
    const { model, codex, thread } = await scriptedThread();
    await thread.run('Hi.');
    const running = thread.exec(['sh', '-c', 'until [ -e done ]; do sleep 0.05; done']);
    expect((await failure(codex.resumeThread(thread.id))).code).toBe('thread_busy');
    writeFiles(model.workspace, { done: '' });
    expect((await running).exitCode).toBe(0);
  });
});

test('the error says to fork a thread whose provider was removed, and the fork works', async () => {
  const model = await scripted();
  const configFile = join(model.home, 'config.toml');
  const original = readFileSync(configFile, 'utf8');
  writeFileSync(
    configFile,
    original.replace('"scripted"={', '"old"={').replace('provider="scripted"', 'provider="old"'),
  );
  const before = model.codex();
  const { threadId } = await (await before.startThread({ grant: 'none' })).run([
    'Read.',
    message('KEPT'),
  ]);
  await before.close();
  writeFileSync(configFile, original);

  const codex = model.codex();
  const options = { grant: 'none', modelProvider: 'scripted' };
  expect((await failure(codex.resumeThread(threadId, options))).message).toContain('fork it');
  await (await codex.forkThread(threadId, options)).run('Again.');
  expect(model.lastRequest.toolOutputs).toMatchObject([{ text: 'KEPT' }]);
});
