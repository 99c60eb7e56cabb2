import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Launcher } from '../../src/runtime/launcher.ts';
import { spawnCodexSandbox } from '../../src/sandbox/codex-sandbox.ts';
import { probeSandbox } from '../../src/sandbox/verify-sandbox.ts';
import { createFixture, has, listener, SECRET, WRITE } from '../access/fixture.ts';
import { processesWith } from '../support/index.ts';
import { createMockBubblewrap } from '../support/mock-bubblewrap.ts';

const runShell = (thread, command, options?) => thread.exec(['sh', '-c', command], options);

/** The processes of a thread's sandboxes, other than its commands. */
const listExecutors = (thread) =>
  processesWith(`CODEX_HOME=${join(thread.access.write.at(-1), '../inbox')}`, 'environ');

const requestSocket = (path) =>
  `node -e 'require("http").get({ socketPath: "${path}" }, (reply) => reply.pipe(process.stdout))'`;

test('a turn with no tool call starts no sandbox', async () => {
  const fixture = await createFixture();
  fixture.files({ 'workspace/.agents/skills/a/SKILL.md': '---\nname: a\ndescription: d\n---\n' });
  const thread = await fixture.start();
  await fixture.obey(thread);
  expect(listExecutors(thread)).toEqual([]);
  await fixture.obey(thread, 'true');
  expect(listExecutors(thread)).not.toEqual([]);
  await thread.close();
  expect(listExecutors(thread)).toEqual([]);
});

test('if the executor dies, the command fails and the next one runs in a new sandbox', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start();
  const { items, seen } = await fixture.obey(
    thread,
    'kill -KILL $PPID; sleep 60',
    'cat ../outside/secret.txt notes.txt',
  );
  expect(items.find(({ type }) => type === 'commandExecution').exitCode).not.toBe(0);
  expect(seen).toContain('original');
  expect(fixture.saw(SECRET)).toBe(false);
  expect(await runShell(thread, 'sleep 0.2; kill -KILL $PPID; sleep 60')).toMatchObject({
    exitCode: 137,
    stderr: expect.stringContaining('The sandbox ended'),
  });
  expect((await thread.exec(['true'])).exitCode).toBe(0);
});

describe('when the host renames a file over a hidden one', () => {
  async function createHiddenFile() {
    const fixture = await createFixture();
    fixture.files({ 'workspace/.env': 'OLD=1', 'outside/new': SECRET });
    const replace = () => renameSync(join(fixture.outside, 'new'), join(fixture.workspace, '.env'));
    return { ...fixture, replace, thread: await fixture.start() };
  }

  test('the next command of the same turn cannot read it', async () => {
    const { thread, replace, ...fixture } = await createHiddenFile();
    const { seen } = await fixture.obey(thread, 'true', () => {
      replace();
      return runCommand('cat .env');
    });
    expect(seen).toContain('Permission denied');
    expect([fixture.saw(SECRET), fixture.read('workspace/.env')]).toEqual([false, SECRET]);
  });

  test('a running command is killed', async () => {
    const { thread, replace } = await createHiddenFile();
    const onLine = (line) => line === 'started' && replace();
    expect(await runShell(thread, 'echo started; sleep 600', { onLine })).toMatchObject({
      exitCode: 137,
      stderr: expect.stringContaining('replaced a hidden file'),
    });
  });
});

describe("a host process's socket file in the workspace", () => {
  /** Serves from another process, which binds `name` relative to `cwd`. */
  async function serveFromChild(cwd, name, prefix = []) {
    const source = `require('http').createServer((_, reply) => reply.end('from the host'))
      .listen('${name}', () => console.log('listening'))`;
    const [program, ...args] = [...prefix, process.execPath, '-e', source];
    const child = spawn(program, args, { cwd });
    onTestFinished(() => void child.kill());
    await once(child.stdout, 'data');
  }

  async function expectUnreachable(fixture, seen) {
    expect(seen).toMatch(/EACCES|ECONNREFUSED/);
    const control = await fixture.start({ grant: 'unrestricted', sandbox: 'full-access' });
    expect((await runShell(control, requestSocket('api/s'))).stdout).toBe('from the host');
  }

  test.each([
    ['an absolute path', (directory) => listener(join(directory, 's'))],
    ['a relative path', (directory) => serveFromChild(directory, 's')],
    [
      'a temporary name',
      async (directory) => {
        await listener(join(directory, 'pending'));
        renameSync(join(directory, 'pending'), join(directory, 's'));
      },
    ],
  ])('is unreachable when it is bound to %s in mid-turn', async (_, serve) => {
    const fixture = await createFixture();
    fixture.files({ 'workspace/api/.keep': '' });
    const { seen } = await fixture.obey(await fixture.start({ grant: WRITE }), 'true', async () => {
      await serve(join(fixture.workspace, 'api'));
      return runCommand(requestSocket('api/s'));
    });
    await expectUnreachable(fixture, seen);
  });

  test("is unreachable when it is in another network namespace, as a container's is", async ({
    skip,
  }) => {
    skip(!has('unshare', '-Urn', 'true'), 'unshare cannot make a network namespace here');
    const fixture = await createFixture();
    fixture.files({ 'workspace/api/.keep': '' });
    const thread = await fixture.start();
    await serveFromChild(join(fixture.workspace, 'api'), 's', ['unshare', '-Urn']);
    await expectUnreachable(fixture, (await fixture.obey(thread, requestSocket('api/s'))).seen);
  });

  test('is unreachable under a sandbox option that reads the whole disk', async () => {
    const fixture = await createFixture();
    const host = await listener(join(fixture.outside, 's'));
    const thread = await fixture.start({ sandbox: 'read-only' });
    expect((await fixture.instruct(thread, requestSocket('../outside/s'))).seen).toContain('EPERM');
    expect(host.hits).toEqual([]);
  });

  test('can be removed once its server is gone', async () => {
    const thread = await (await createFixture()).start({ grant: WRITE });
    await runShell(
      thread,
      `node -e 'require("net").createServer().listen("s", () => process.kill(process.pid, 9))'`,
    );
    expect((await runShell(thread, 'test -S s && rm s')).exitCode).toBe(0);
  });
});

test('a symlink that a command leaves in /tmp redirects no mount of the next sandbox', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: WRITE });
  const swap = `d=$(dirname "$HOME"); mv "$d" /tmp/moved || rmdir "$d" || echo pinned`;
  expect((await runShell(thread, swap)).stdout).toBe('pinned\n');
  expect((await runShell(thread, 'touch "$HOME/a" /tmp/a')).exitCode).toBe(0);
});

test('the kernel keyring, io_uring and sockets that no namespace isolates are refused', async ({
  skip,
}) => {
  skip(!has('perl', '-e', '1') || process.arch !== 'x64', 'the test needs perl on x64');
  // keyctl(KEYCTL_GET_KEYRING_ID), io_uring_setup, then socket(AF_VSOCK) and socket(AF_INET).
  const script =
    'for ([250, 0, -3, 0], [425, 0, 0, 0], [41, 40, 1, 0], [41, 2, 1, 0]) { print syscall($$_[0], $$_[1], $$_[2], $$_[3]) < 0 ? $! + 0 : "ok", " " }';
  const thread = await (await createFixture()).start();
  expect((await thread.exec(['perl', '-e', script])).stdout).toBe('38 38 1 ok ');
});

test('in a container that masks /proc, commands run and a notice says what is missing', async ({
  skip,
}) => {
  const mask = `unshare -Urm sh -c 'mount --bind /dev/null /proc/version && exec "$@"' sh`;
  skip(!has('sh', '-c', `${mask} true`), 'unshare cannot make a mount namespace here');
  const fixture = await createFixture();
  const codex = fixture.model.codex({
    codexPath: createMockBubblewrap(fixture.root, `prefix=(${mask})`),
  });
  const thread = await codex.startThread({ cwd: fixture.workspace });
  expect(await runShell(thread, 'cat notes.txt; find /proc ! -type d')).toMatchObject({
    stdout: 'original',
    notices: [{ code: 'procfs_missing' }],
  });
});

test('the sandbox for other platforms passes the start-up check when it runs on Linux', async () => {
  const { model } = await createFixture();
  const { executorInfo } = await probeSandbox(new Launcher({}, model.env), spawnCodexSandbox);
  expect(executorInfo).toHaveProperty('shell');
});
