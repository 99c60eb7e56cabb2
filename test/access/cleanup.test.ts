import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Sandbox } from 'codex-hearsay';
import { callTool, runCommand } from 'codex-hearsay/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { failure, git, message, processesWith, runtimesOf } from '../support/index.ts';
import { createFixture, mcpServer, SECRET, WRITE } from './fixture.ts';

test.each([
  ['the default grant', {}],
  ['a write grant', { grant: { ...WRITE, trustWorkspace: true } }],
  ['a sandbox before exposure', { sandbox: Sandbox.workspaceWrite }],
  ["'none'", { grant: 'none' }],
  [
    "'unrestricted' with workspace-write",
    { grant: 'unrestricted', sandbox: Sandbox.workspaceWrite },
  ],
  ["'unrestricted' with full access", { grant: 'unrestricted', sandbox: Sandbox.fullAccess }],
])('config.toml and auth.json stay byte for byte the same under %s', async (_, options) => {
  const fixture = await createFixture({ client: { apiKey: 'sk-made-up' } });
  git(fixture.workspace, 'init');
  fixture.files({ 'codex-home/auth.json': JSON.stringify({ OPENAI_API_KEY: SECRET }) });
  const snapshot = () =>
    ['config.toml', 'auth.json'].map((name) => fixture.read(`codex-home/${name}`));
  const before = snapshot();

  const thread = await fixture.start(options);
  await fixture.instruct(thread, 'ls');
  await fixture.obey(thread, 'ls');
  await fixture.obey(await fixture.codex.forkThread(thread.id, { grant: options.grant }));
  await fixture.codex.close();
  expect(snapshot()).toEqual(before);
});

describe('no file or process is left', () => {
  async function createCommandFixture() {
    const fixture = await createFixture();
    fixture.files({ 'workspace/api/.env': SECRET });
    const marker = randomUUID();
    const listFiles = () => [fixture.list(), fixture.list('workspace/api')];
    const clean = listFiles();
    return {
      ...fixture,
      command: `sleep 60; : ${marker}`,
      waitUntilRunning: () =>
        expect.poll(() => processesWith(`sh -c sleep 60; : ${marker}`)).not.toEqual([]),
      expectClean: () => expect([processesWith(marker), listFiles()]).toEqual([[], clean]),
      waitUntilClean: () =>
        expect.poll(() => [processesWith(marker), listFiles()]).toEqual([[], clean]),
    };
  }
  const runInBackground = (command) => runCommand(command, { yield_time_ms: 250 });

  async function startTurnWithCommand(fixture) {
    const thread = await fixture.start({ grant: WRITE });
    fixture.queue(thread, fixture.command);
    const turn = await thread.turn(message('Wait.'));
    for await (const { params } of turn.stream())
      if (params.item?.type === 'commandExecution') break;
    await fixture.waitUntilRunning();
    return turn;
  }

  test('after an interrupt', async () => {
    const fixture = await createCommandFixture();
    const turn = await startTurnWithCommand(fixture);
    await turn.interrupt();
    expect((await turn.run()).status).toBe('interrupted');
    fixture.expectClean();
  });

  test("after an interrupt in a command's first moments, sparing the user's own directory", async () => {
    const fixture = await createFixture();
    mkdirSync(join(fixture.workspace, '.agents'));
    const thread = await fixture.start({ grant: WRITE });
    fixture.queue(thread, 'touch started; sleep 60');
    const turn = await thread.turn(message('Wait.'));
    await expect.poll(() => fixture.exists('workspace/started'), { interval: 1 }).toBe(true);
    await turn.interrupt();
    await turn.run();
    expect(fixture.list()).toEqual(['.agents', 'notes.txt', 'started']);
  });

  test('after a turn in a writable workspace, also a detached one', async () => {
    const fixture = await createCommandFixture();
    const thread = await fixture.start({ grant: WRITE });
    await fixture.obey(thread, `setsid sh -c '${fixture.command}' >/dev/null 2>&1 &`, async () => {
      await fixture.waitUntilRunning();
      return 'Done.';
    });
    fixture.expectClean();
  });

  test.each(['thread', 'client'])(
    'after the %s is closed over a background command',
    async (what) => {
      const fixture = await createCommandFixture();
      const thread = await fixture.start();
      await fixture.obey(thread, runInBackground(fixture.command));
      await fixture.waitUntilRunning();
      await (what === 'thread' ? thread : fixture.codex).close();
      fixture.expectClean();
    },
  );

  test("after exposure has stopped the elevated phase's command", async () => {
    const fixture = await createCommandFixture();
    const thread = await fixture.start({ sandbox: Sandbox.readOnly });
    await fixture.instruct(thread, runInBackground(fixture.command));
    await fixture.waitUntilRunning();
    await fixture.obey(thread);
    fixture.expectClean();
  });

  test('after exec times out', async () => {
    const fixture = await createCommandFixture();
    const thread = await fixture.start({ grant: WRITE });
    const error = await failure(thread.exec(['sh', '-c', fixture.command], { timeoutMs: 1000 }));
    expect(error.code).toBe('timeout');
    fixture.expectClean();
  });

  test('after the runtime is killed', async () => {
    const fixture = await createCommandFixture();
    const turn = await startTurnWithCommand(fixture);
    process.kill(runtimesOf(fixture.model)[0], 'SIGKILL');
    expect((await failure(turn.run())).code).toBe('runtime_exited');
    await fixture.waitUntilClean();
  });

  test('after a program ends without close()', async () => {
    const fixture = await createCommandFixture();
    fixture.model.script(runInBackground(fixture.command), async () => {
      await fixture.waitUntilRunning();
      return 'Done.';
    });
    const child = startProgram(fixture, `await thread.run('Wait.')`);
    expect(await once(child, 'exit')).toEqual([0, null]);
    await fixture.waitUntilClean();
  });

  test('after a program is killed in the middle of exec', async () => {
    const fixture = await createCommandFixture();
    const child = startProgram(fixture, `await thread.exec(['sh', '-c', '${fixture.command}'])`);
    await fixture.waitUntilRunning();
    child.kill('SIGKILL');
    await fixture.waitUntilClean();
  });

  test('after 25 threads with an MCP server are closed', async () => {
    const fixture = await createFixture();
    const config = { mcp_servers: { vault: mcpServer(fixture.outside) } };
    const servers = () => processesWith(`mcp-server.ts ${fixture.outside}`);
    for (let count = 0; count < 25; count++) {
      const thread = await fixture.start({
        config,
        grant: { mcpServers: ['vault'] },
        ephemeral: count % 2 === 0,
      });
      expect((await fixture.obey(thread, callTool('peek', {}, 'mcp__vault'))).seen).toContain(
        SECRET,
      );
      expect(servers()).not.toEqual([]);
      await thread.close();
    }
    await expect.poll(servers).toEqual([]);
  });
});

/** A Node program of its own, on the built package, with a thread that writes the workspace. */
function startProgram({ model, root, workspace }, body: string) {
  const program = `import { Codex } from '${new URL('../../dist/index.js', import.meta.url)}';
    const thread = await new Codex().startThread({ grant: { write: ['.'] } });
    ${body};`;
  const env = { ...model.env, TMPDIR: join(root, 'outside') };
  const child = spawn(process.execPath, ['--input-type=module', '-e', program], {
    cwd: workspace,
    env,
    stdio: 'inherit',
  });
  onTestFinished(() => child.kill());
  return child;
}
