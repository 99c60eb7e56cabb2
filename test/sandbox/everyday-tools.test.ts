import { randomUUID } from 'node:crypto';
import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { applyPatch, runCommand } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { addFile, createFixture, has, WRITE } from '../access/fixture.ts';
import { failure } from '../support/index.ts';

const MODULES = join(import.meta.dirname, '../../node_modules');
const runToEnd = (command) => runCommand(command, { yield_time_ms: 30_000 });

test.each([WRITE, { ...WRITE, network: ['127.0.0.2'] }])(
  "the agent's first npm test survives npm's update check, under %j",
  async (grant) => {
    const fixture = await createFixture({ env: () => ({ CI: undefined }) });
    fixture.files({
      'workspace/package.json': '{ "scripts": { "test": "sleep 0.5; echo passed" } }',
    });
    const { seen } = await fixture.obey(await fixture.start({ grant }), runToEnd('npm test'));
    expect(seen).toMatch(/exited with code 0.*^passed$/ms);
  },
);

test("/tmp is writable, lasts across turns, and is not the host's", async () => {
  const fixture = await createFixture();
  const [thread, path] = [await fixture.start({ grant: WRITE }), `/tmp/${randomUUID()}`];
  await fixture.obey(thread, applyPatch(addFile(path)), `echo more >> ${path}`);
  expect((await thread.exec(['cat', path])).stdout).toBe('planted\nmore\n');
  expect((await (await fixture.start()).exec(['cat', path])).exitCode).toBe(1);
  expect(existsSync(path)).toBe(false);
});

test('a Unix socket works in the temporary directory, as tsx needs', async () => {
  const script = `const path = require('os').tmpdir() + '/ipc';
    require('net').createServer((client) => client.end('pong')).listen(path, () =>
      require('net').connect(path).on('end', process.exit).pipe(process.stdout));`;
  const thread = await (await createFixture()).start();
  expect((await thread.exec(['node', '-e', script])).stdout).toBe('pong');
});

test("Python's multiprocessing has /dev/shm for its locks", async ({ skip }) => {
  skip(!has('python3', '--version'), 'python3 is not installed');
  const thread = await (await createFixture({ env: () => ({ HOME: process.env.HOME }) })).start();
  const script = 'import multiprocessing as m\nwith m.Pool(2) as p: print(p.map(abs, [-1, -2]))';
  expect((await thread.exec(['python3', '-c', script])).stdout).toBe('[1, 2]\n');
});

test("Vitest runs under write: ['src'], and the packages stay read-only", async () => {
  const fixture = await createFixture();
  fixture.files({
    'workspace/package.json': '{ "type": "module" }',
    'workspace/vitest.config.js': 'export default { test: { globals: true } };',
    'workspace/src/a.test.js': "test('adds', () => expect(1 + 1).toBe(2));",
    'workspace/node_modules/dependency/index.js': '',
  });
  symlinkSync(join(MODULES, 'vitest'), join(fixture.workspace, 'node_modules/vitest'));
  const thread = await fixture.start({ grant: { write: ['src'], read: [MODULES] } });
  const { seen } = await fixture.obey(thread, runToEnd('node node_modules/vitest/vitest.mjs run'));
  expect(seen).toMatch(/exited with code 0.*1 passed/s);
  const { stderr } = await thread.exec(['touch', 'node_modules/dependency/index.js']);
  expect(stderr).toContain('Read-only file system');
  expect(fixture.list('workspace/node_modules')).toEqual(['dependency', 'vitest']);
});

test('the next command reaches a server that an earlier one started in the background', async () => {
  const fixture = await createFixture();
  const server = `require("http").createServer((_, reply) => reply.end("pong")).listen(8080, () => fs.writeFileSync("/tmp/up", ""))`;
  const { seen } = await fixture.obey(
    await fixture.start({ grant: WRITE }),
    `node -e '${server}' >/dev/null 2>&1 &`,
    runToEnd('until [ -e /tmp/up ]; do sleep 0.05; done'),
    runToEnd(`node -e 'console.log(await (await fetch("http://localhost:8080")).text())'`),
  );
  expect(seen).toMatch(/^pong$/m);
});

test('the agent and exec get the same environment variables, with colour off', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start();
  const command = `env | grep -Ev '^(CODEX_THREAD_ID|CODEX_TOOL_CALL_ID|SHLVL|_)=' | sort`;
  const { stdout } = await thread.exec(['sh', '-c', command]);
  expect(stdout).toContain('NO_COLOR=1\n');
  expect((await fixture.obey(thread, command)).seen.split('Output:\n')[1]).toBe(stdout);
});

describe.each([{}, 'unrestricted'])('exec under the grant %j', (grant) => {
  test('takes stdin, env and cwd', async () => {
    const fixture = await createFixture();
    fixture.files({ 'workspace/app/.keep': '' });
    const thread = await fixture.start({ grant });
    const options = { stdin: 'é\n', env: { NAME: '$x y' }, cwd: 'app' };
    const { stdout } = await thread.exec(['sh', '-c', 'cat; echo "$NAME"; pwd'], options);
    expect(stdout).toBe(`é\n$x y\n${join(fixture.workspace, 'app')}\n`);
    const bytes = new Uint8Array(3_000_000).fill(255);
    expect((await thread.exec(['wc', '-c'], { stdin: bytes })).stdout).toBe('3000000\n');
    expect((await thread.exec(['sh', '-c', 'cat; echo "$NAME"'])).stdout).toBe('\n');
  });
});

test.each([
  [{ cwd: '../outside' }, 'beyond_grant', 'cwd'],
  [{ env: { 'A=B': 'c' } }, 'invalid_option', 'env'],
  [{ stdin: 1 }, 'invalid_option', 'stdin'],
])('exec refuses %j', async (options, code, parameter) => {
  const thread = await (await createFixture()).start();
  expect(await failure(thread.exec(['true'], options))).toMatchObject({ code, parameter });
});

test('exec returns large output whole, and does not wait for a background process', async () => {
  const thread = await (await createFixture()).start();
  const { stdout } = await thread.exec(['sh', '-c', 'sleep 600 & seq 1000000']);
  expect(stdout === Array.from({ length: 1e6 }, (_, index) => `${index + 1}\n`).join('')).toBe(
    true,
  );
});

test('a package that the host installs between two commands is found', async () => {
  const fixture = await createFixture();
  fixture.files({ 'workspace/node_modules/.keep': '' });
  const thread = await fixture.start();
  const loadPackage = () => thread.exec(['node', '-p', 'require("late")']);
  expect((await loadPackage()).exitCode).toBe(1);
  fixture.files({ 'workspace/node_modules/late/index.js': 'module.exports = "found";' });
  expect((await loadPackage()).stdout).toBe('found\n');
});

test('a command that the sandbox stops at once leaves an item', async () => {
  const fixture = await createFixture();
  const { items } = await fixture.obey(await fixture.start(), 'touch new');
  expect(items.find(({ type }) => type === 'commandExecution')).toMatchObject({
    exitCode: 1,
    aggregatedOutput: expect.stringContaining('Read-only file system'),
  });
});
