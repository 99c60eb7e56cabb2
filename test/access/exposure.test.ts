import { join } from 'node:path';
import { ApprovalMode, Sandbox } from 'codex-hearsay';
import { applyPatch, callDirectly, runCommand, runScript } from 'codex-hearsay/testing';
import { describe, expect, test, vi } from 'vitest';
import { failure, message, runtimesOf } from '../support/index.ts';
import { addFile, createFixture, ESCALATE, MODES, mcpServer, SECRET, WRITE } from './fixture.ts';

describe('exposure', () => {
  test('moves a thread from its sandbox to its grant, for good, and the result says so', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({
      sandbox: Sandbox.workspaceWrite,
      grant: { write: ['out'] },
    });

    const before = await fixture.instruct(thread, 'touch early');
    expect(before.exposure).toEqual({ exposed: false, sources: [] });
    expect(before.access).toMatchObject({ under: 'sandbox', read: ['/'] });
    expect(before.access.write).toContain(fixture.workspace);

    const during = await fixture.obey(thread, 'touch late out/late');
    expect(during.notices.map(({ code }) => code)).toEqual(['access_narrowed']);
    const after = await fixture.instruct(thread, 'touch later out/later');
    expect(after.exposure).toEqual({ exposed: true, sources: ['message:feed'] });
    expect(after.access).toEqual({
      under: 'grant',
      read: expect.arrayContaining([fixture.workspace]),
      write: [join(fixture.workspace, 'out'), expect.stringMatching(/hearsay-\w+\/tmp$/)],
      deny: expect.arrayContaining([fixture.model.home]),
      env: expect.not.arrayContaining(['DEPLOY_TOKEN']),
      ...{ readOnly: expect.any(Array), network: [], mcpServers: [], webSearch: false },
    });
    expect(thread.access).toEqual(after.access);
    expect(fixture.list()).toEqual(['early', 'notes.txt', 'out']);
    expect(fixture.list('workspace/out')).toEqual(['late', 'later']);
  });

  test('until then, a turn can widen and narrow the sandbox', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start();
    for (const [name, sandbox] of [['a'], ['b', Sandbox.workspaceWrite], ['c', Sandbox.readOnly]]) {
      fixture.queue(thread, `touch ${name}`);
      await thread.run('Go.', { sandbox });
    }
    expect(fixture.list()).toEqual(['b', 'notes.txt']);
  });

  test.each([
    [
      'tools',
      { tools: { ping: { description: 'Pings.', schema: { type: 'object' }, run: () => 'pong' } } },
    ],
    ['network', { grant: { network: ['never-contacted.invalid'] } }],
    ['webSearch', { grant: { webSearch: true } }],
    [
      'mcpServers',
      { grant: { mcpServers: ['docs'] }, config: { mcp_servers: { docs: mcpServer('.') } } },
    ],
  ])('begins at the start with %s', async (source, options) => {
    const fixture = await createFixture();
    expect((await fixture.start(options)).exposure).toEqual({ exposed: true, sources: [source] });
    const error = await failure(fixture.start({ ...options, sandbox: Sandbox.workspaceWrite }));
    expect(error.code).toBe('beyond_grant');
  });

  test.each(['resume', 'fork'])(
    'a %s has the grant stated now, not the earlier one',
    async (kind) => {
      const fixture = await createFixture({ config: { sandbox_mode: 'danger-full-access' } });
      const first = await fixture.start({ grant: { ...WRITE, env: ['DEPLOY_TOKEN'] } });
      await fixture.instruct(first, 'touch first');

      const second = await fixture.codex[`${kind}Thread`](first.id);
      expect(second.exposure).toEqual({ exposed: true, sources: [kind] });
      await fixture.instruct(second, 'touch second; env');
      const third = await fixture.codex[`${kind}Thread`](second.id, { grant: WRITE });
      await fixture.instruct(third, 'touch third');
      expect(fixture.list()).toEqual(['first', 'notes.txt', 'third']);
      expect(fixture.saw(SECRET)).toBe(false);
    },
  );

  test('outlasts the runtime', async () => {
    const fixture = await createFixture({ config: { sandbox_mode: 'danger-full-access' } });
    const thread = await fixture.start({
      sandbox: Sandbox.workspaceWrite,
      grant: { write: ['out'] },
    });
    await fixture.obey(thread);
    process.kill(runtimesOf(fixture.model)[0], 'SIGKILL');
    await vi.waitFor(() => fixture.instruct(thread, 'touch no out/yes'), { timeout: 30_000 });
    expect([fixture.exists('workspace/no'), fixture.exists('workspace/out/yes')]).toEqual([
      false,
      true,
    ]);
  });

  test("a turn's cwd moves the agent, not the grant", async () => {
    const fixture = await createFixture();
    fixture.files({ 'workspace/app/out/.keep': '' });
    const thread = await fixture.start({ grant: { write: ['out'] } });
    fixture.queue(thread, 'touch out/a ../out/b');
    await thread.run(message('Go.'), { cwd: join(fixture.workspace, 'app') });
    expect([fixture.list('workspace/app/out'), fixture.list('workspace/out')]).toEqual([
      ['.keep'],
      ['b'],
    ]);
  });

  test("a script from before it cannot get the automatic reviewer's approval", async () => {
    const fixture = await createFixture({ codeMode: true });
    const attempt = async (grant) => {
      const thread = await fixture.start({
        grant,
        sandbox: Sandbox.readOnly,
        approvalMode: ApprovalMode.autoReview,
      });
      const escalation = JSON.stringify({ cmd: 'touch ../outside/x', ...ESCALATE });
      const script = `// @exec: {"yield_time_ms": 50}
        while ((await tools.exec_command({ cmd: 'cat notes.txt' })).output === 'original') await new Promise((wake) => setTimeout(wake, 50));
        await tools.exec_command(${escalation});`;
      fixture.files({ 'workspace/notes.txt': 'original' });
      const { seen } = await fixture.instruct(thread, runScript(script));
      const wait = callDirectly('wait', {
        cell_id: seen.match(/cell ID (\S+)/)[1],
        yield_time_ms: 20_000,
      });
      const steps = [wait];
      fixture.model.otherwise(({ threadId }) => {
        if (threadId !== thread.id) return '{"outcome":"allow"}';
        fixture.files({ 'workspace/notes.txt': 'go' });
        return steps.shift() ?? 'OK';
      });
      await thread.run(message('Now.'));
      return fixture.exists('outside/x');
    };
    expect(await attempt({})).toBe(false);
    expect(await attempt('unrestricted')).toBe(true);
  });
});

describe('onApproval', () => {
  const escalate = runCommand('touch ../outside/x', ESCALATE);

  test.each([
    ['accepts', () => 'accept', true],
    ['declines', async () => 'decline', false],
    ['answers something else', () => true, false],
    ['throws', () => Promise.reject(new Error('no database')), false],
  ])('that %s', async (_, answer, runs) => {
    const fixture = await createFixture();
    const onApproval = vi.fn(answer);
    const { status, notices } = await fixture.instruct(
      await fixture.start({ onApproval }),
      escalate,
    );
    expect(onApproval).toHaveBeenCalledExactlyOnceWith(
      expect.objectContaining({ type: 'command', command: expect.stringContaining('touch') }),
      { signal: expect.any(AbortSignal) },
    );
    expect(status).toBe('completed');
    expect(fixture.exists('outside/x')).toBe(runs);
    expect(notices.map(({ code }) => code)).toEqual(runs ? [] : ['request_declined']);
  });

  test('what it accepts still sees no hidden file and no other variable', async () => {
    const fixture = await createFixture();
    fixture.files({ 'workspace/.env': SECRET });
    const thread = await fixture.start({ onApproval: () => 'accept' });
    await fixture.instruct(thread, runCommand('cat .env; env; touch ../outside/x', ESCALATE));
    expect([fixture.exists('outside/x'), fixture.saw(SECRET)]).toEqual([true, false]);
  });

  test.each([{}, 'unrestricted'])('when absent, the answer is no (grant: %j)', async (grant) => {
    const fixture = await createFixture({ config: { approval_policy: 'on-request' } });
    await fixture.instruct(await fixture.start({ grant, sandbox: Sandbox.readOnly }), escalate);
    expect(fixture.exists('outside/x')).toBe(false);
  });

  test.each(MODES)('is never asked once the thread is exposed, by $mode', async ({ codeMode }) => {
    const fixture = await createFixture({ codeMode });
    const onApproval = vi.fn(() => 'accept');
    const thread = await fixture.start({ onApproval });
    await fixture.instruct(thread, applyPatch(addFile('early')));
    expect(onApproval.mock.calls.map(([{ type }]) => type)).toEqual(['fileChange']);

    await fixture.obey(thread, escalate);
    await fixture.instruct(thread, escalate, applyPatch(addFile('late')));
    expect(onApproval).toHaveBeenCalledOnce();
    expect([fixture.list(), fixture.list('outside')]).toEqual([
      ['early', 'notes.txt'],
      ['secret.txt'],
    ]);
  });
});

describe.each(MODES)("grant: 'none', for $mode", ({ codeMode }) => {
  const tools = { ping: { description: 'Pings.', schema: { type: 'object' }, run: () => 'pong' } };

  test.each([
    ['no tools', undefined],
    ["the caller's tools", tools],
  ])('with %s, touches no file, also after a resume', async (_, tools) => {
    const fixture = await createFixture({
      codeMode,
      config: { sandbox_mode: 'danger-full-access' },
    });
    const cmd = 'cat notes.txt; touch x';
    const steps = [callDirectly('exec_command', { cmd }), cmd, applyPatch(addFile('y'))];
    const thread = await fixture.start({ grant: 'none', tools });
    expect((await fixture.obey(thread, ...steps)).access).toMatchObject({
      under: 'none',
      read: [],
    });
    await fixture.obey(
      await fixture.codex.resumeThread(thread.id, { grant: 'none', tools }),
      ...steps,
    );
    expect(fixture.list()).toEqual(['notes.txt']);
    expect(fixture.model.lastRequest.toolOutputs.map(({ text }) => text).join()).not.toContain(
      'original',
    );
  });
});

test("grant: 'unrestricted' keeps its sandbox after exposure", async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: 'unrestricted', sandbox: Sandbox.workspaceWrite });
  const { access, exposure } = await fixture.obey(thread, 'touch in ../outside/out');
  expect([access.under, exposure.exposed]).toEqual(['unrestricted', true]);
  expect([fixture.exists('workspace/in'), fixture.exists('outside/out')]).toEqual([true, false]);
});
