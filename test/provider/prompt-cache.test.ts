import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { message, scripted } from '../support/index.ts';

const LONG_INSTRUCTION = 'Apply this labelling rule. '.repeat(200);

/** What the model reads before the external message, without item ids and timestamps. */
function getPrefix({ body: { model, instructions, tools, text, input } }) {
  const end = input.findIndex(({ type }) => type.startsWith('function_call'));
  const items = input
    .slice(0, end)
    .map(({ type, role, content, tools }) => ({ type, role, content, tools }));
  return { model, instructions, tools, text, items };
}

describe.each([true, false])('prompt cache (code mode %s)', (codeMode) => {
  const startModel = () => scripted({ provider: 'openai', codeMode });

  test.each([undefined, { write: ['.'] }])(
    'threads of two clients with grant %j have the same prefix',
    async (grant) => {
      const model = await startModel();
      for (const content of ['CANARY-1', 'CANARY-2']) {
        const thread = await model.codex().startThread({ cwd: model.workspace, grant });
        await thread.run(['Read.', message(content)]);
      }
      const [first, second] = model.requests.map(getPrefix);
      expect(first.items.at(-1).content[0].text).toBe('Read.');
      expect(second).toEqual(first);
    },
  );

  test('asks with a long instruction share a cache key and a prefix, and no content', async () => {
    const model = await startModel();
    const codex = model.codex();
    const contents = ['CANARY-0', 'CANARY-1', 'CANARY-2', 'CANARY-3'];
    for (const content of contents) await codex.ask(LONG_INSTRUCTION, message(content));
    await model.codex().ask(LONG_INSTRUCTION, message('CANARY-4'));
    await codex.ask('Read.', message('CANARY-5'));

    const keys = model.requests.map(({ body }) => body.prompt_cache_key);
    expect(keys.map((key) => key === keys[0])).toEqual([true, true, true, true, false, false]);
    const prefixes = model.requests.map(getPrefix);
    for (const [index, request] of model.requests.entries()) {
      expect(JSON.stringify(request.body).match(/CANARY-\d/g)).toEqual([`CANARY-${index}`]);
      expect(request.toolNames).toEqual([]);
      expect(request.headers.originator).toBe('codex-hearsay');
      // The last request did not use a fork, and differs only in its instruction.
      const { items, ...settings } = prefixes[index];
      const { items: expectedItems, ...expectedSettings } = prefixes.at(-1);
      expect([settings, items.slice(0, -1)]).toEqual([
        expectedSettings,
        expectedItems.slice(0, -1),
      ]);
    }

    expect(await Array.fromAsync(codex.listThreads())).toEqual([]);
    await codex.close();
    const files = readdirSync(model.home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name));
    expect(files.filter((path) => readFileSync(path).includes('CANARY-'))).toEqual([]);
  });

  test("an ask with a shared cache key cannot use another thread's sandbox", async () => {
    const model = await startModel();
    const codex = model.codex();
    const options = { cwd: model.workspace, grant: { write: ['.'] } };
    const thread = await codex.startThread(options);
    await (await codex.startThread(options)).close();
    model.script(runCommand('touch from-thread'), 'Done.', runCommand('touch from-ask'), 'Done.');
    await thread.run('Run it.');
    await codex.ask(LONG_INSTRUCTION, message('CANARY'));

    expect(model.lastRequest.toolNames).toEqual([]);
    expect(JSON.stringify(model.lastRequest.input)).not.toContain(model.workspace);
    expect(readdirSync(model.workspace)).toEqual(['from-thread']);
  });
});

test('a large schema counts towards the shared prefix, and the thread options still apply', async () => {
  const model = await scripted({ provider: 'openai' });
  model.otherwise('{"label":"bug"}');
  const codex = model.codex();
  const schema = z.object({ label: z.string().describe(LONG_INSTRUCTION) });
  const options = {
    schema,
    model: 'other',
    modelProvider: 'scripted',
    developerInstructions: 'Be brief.',
  };
  for (const content of ['CANARY-1', 'CANARY-2'])
    expect((await codex.ask('Label.', message(content), options)).output).toEqual({ label: 'bug' });

  const [first, second] = model.requests;
  expect(second.body).toMatchObject({
    prompt_cache_key: first.body.prompt_cache_key,
    model: 'other',
  });
  expect(second.headers.upgrade).toBeUndefined();
  expect(second.texts('developer')).toContain('Be brief.');
});
