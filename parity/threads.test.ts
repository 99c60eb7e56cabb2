import { join } from 'node:path';
import { Sandbox } from 'codex-hearsay';
import { describe, expect } from 'vitest';
import { writeFiles } from '../test/support/index.ts';
import { collect, testAgreement } from './support/index.ts';

const developerInstructions = 'Use British spelling.';
const SETUP = {
  baseInstructions: 'You are terse.',
  developerInstructions,
  model: 'other',
  modelProvider: 'scripted',
  serviceTier: 'priority',
  sandbox: Sandbox.workspaceWrite,
  config: { model_reasoning_effort: 'low' },
};

function expectSetup({ lastRequest }) {
  expect(lastRequest.body.model).toBe('other');
  expect(JSON.stringify(lastRequest.body)).toContain('You are terse.');
}

describe('threads', () => {
  testAgreement('start with every option', async ({ model, start }) => {
    const labels = { serviceName: 'bot', threadSource: 'user', sessionStartSource: 'clear' };
    const thread = await start({ ...SETUP, ...labels, personality: 'friendly', ephemeral: false });
    const result = await thread.run('Hello.');
    expectSetup(model);
    return [result, await thread.read({ includeTurns: true })];
  });

  testAgreement('resume with every option', async ({ model, codex, connect, start, defaults }) => {
    const first = await start({ developerInstructions });
    await first.run('Before.');
    await codex.close();
    const options = { ...defaults, ...SETUP, personality: 'friendly' };
    const result = await (await (await connect()).resumeThread(first.id, options)).run('After.');
    expectSetup(model);
    expect(model.lastRequest.texts('user')).toContain('Before.');
    return result;
  });

  testAgreement('fork with every option', async ({ model, codex, start, defaults }) => {
    const parent = await start({ developerInstructions });
    await parent.run('Shared.');
    const options = { ...defaults, ...SETUP, ephemeral: true, threadSource: 'user' };
    const fork = await codex.forkThread(parent.id, options);
    const inFork = await fork.run('Only in the fork.');
    expectSetup(model);
    const inParent = await parent.run('Only in the parent.');
    expect(model.lastRequest.texts('user')).not.toContain('Only in the fork.');
    return [inFork, inParent];
  });

  testAgreement('an ephemeral one is not stored', async ({ codex, start }) => {
    const result = await (await start({ ephemeral: true })).run('Forget this.');
    expect(await collect(codex.listThreads({}))).toEqual([]);
    return result;
  });

  testAgreement('name and read', async ({ start }) => {
    const thread = await start();
    await thread.run('Hello.');
    await thread.setName('Greeting');
    const info = await thread.read({ includeTurns: false });
    expect(info).toMatchObject({ name: 'Greeting', turns: [] });
    return info;
  });

  testAgreement(
    'list by order, directory, text, provider and count',
    async ({ model, codex, start }) => {
      writeFiles(model.workspace, { 'sub/file': '' });
      const sub = join(model.workspace, 'sub');
      await (await start()).run('apple');
      await (await start({ cwd: sub })).run('banana');
      await (await start()).run('cherry');
      const previews = async (options) =>
        (await collect(codex.listThreads(options))).map(({ preview }) => preview).join();

      const sorted = { sortKey: 'created_at', sortDirection: 'asc', useStateDbOnly: true };
      expect(await previews(sorted)).toBe('apple,banana,cherry');
      expect(await previews({ cwd: sub })).toBe('banana');
      expect(await previews({ searchTerm: 'err' })).toBe('cherry');
      expect(await previews({ modelProviders: ['openai'] })).toBe('');
      expect(await previews({ sourceKinds: ['exec'] })).toBe('');
      expect(await previews({ limit: 2 })).toBe('cherry,banana');
      return collect(codex.listThreads({}));
    },
  );

  testAgreement('archive and unarchive', async ({ codex, start, defaults }) => {
    const thread = await start();
    await thread.run('Hello.');
    const count = async (archived) => (await collect(codex.listThreads({ archived }))).length;
    await codex.archiveThread(thread.id);
    expect([await count(false), await count(true)]).toEqual([0, 1]);
    await codex.unarchiveThread(thread.id);
    expect([await count(false), await count(true)]).toEqual([1, 0]);
    return (await codex.resumeThread(thread.id, defaults)).run('Back.');
  });

  testAgreement('compact', async ({ model, start }) => {
    model.script('A long answer.', 'The summary.', 'After.');
    const thread = await start();
    await thread.run('Hello.');
    await thread.compact();
    // The reference returns before the compaction has ended.
    const statuses = async () =>
      (await thread.read({ includeTurns: true })).turns.map(({ status }) => status);
    await expect.poll(statuses).toEqual(['completed', 'completed']);
    const result = await thread.run('Go on.');
    expect(model.lastRequest.texts('user').join()).toContain('The summary.');
    return result;
  });
});

describe('the client', () => {
  testAgreement('configuration', async ({ model, connect, defaults }) => {
    const codex = await connect({ config: { model: 'from-the-client' } });
    const result = await (await codex.startThread(defaults)).run('Hello.');
    expect(model.lastRequest.body.model).toBe('from-the-client');
    return result;
  });

  testAgreement('metadata', async ({ codex }) => {
    const { userAgent, platformFamily, platformOs } = await codex.metadata();
    return { version: /\/([\d.]+)/.exec(userAgent)[1], platformFamily, platformOs };
  });

  testAgreement('models', async ({ codex }) => {
    const lists = [await codex.models(), await codex.models({ includeHidden: true })];
    expect(lists[1].length).toBeGreaterThan(lists[0].length);
    return lists;
  });

  testAgreement(
    'log in with a key, and out',
    async ({ codex }) => {
      const accounts = [await codex.account()];
      await codex.loginApiKey('sk-made-up');
      accounts.push(await codex.account({ refreshToken: false }));
      await codex.logout();
      accounts.push(await codex.account());
      expect(accounts.map(({ account }) => account?.type)).toEqual([
        undefined,
        'apiKey',
        undefined,
      ]);
      return accounts;
    },
    { config: { model_providers: { scripted: { requires_openai_auth: true } } } },
  );
});
