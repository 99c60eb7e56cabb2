import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { Sandbox } from 'codex-hearsay';
import { expect, test } from 'vitest';
import { failure, processesWith } from '../support/index.ts';
import { createFixture, SECRET, WRITE } from './fixture.ts';

test('exec gives the exit code and both streams, and passes arguments as they are', async () => {
  const thread = await (await createFixture()).start();
  const result = await thread.exec([
    'sh',
    '-c',
    'printf %s "$1"; echo warn >&2; exit 3',
    'sh',
    '$(id) * "x"',
  ]);
  expect(result).toEqual({ exitCode: 3, stdout: '$(id) * "x"', stderr: 'warn\n' });
});

test.each([{}, 'unrestricted'])('onLine gets every line, under the grant %j', async (grant) => {
  const thread = await (await createFixture()).start({ grant });
  const lines = { stdout: [], stderr: [] };
  const onLine = (line, from) => lines[from].push(line);
  await thread.exec(['sh', '-c', 'echo warn >&2; printf "é\\n\\nlast"'], { onLine });
  expect(lines).toEqual({ stdout: ['é', '', 'last'], stderr: ['warn'] });
});

test('onLine gets output from a command that has not ended, and its throw ends the command', async () => {
  const thread = await (await createFixture()).start();
  const onLine = (line) => {
    throw new Error(`saw ${line}`);
  };
  const error = await failure(thread.exec(['sh', '-c', 'echo early; sleep 600'], { onLine }));
  expect(error.message).toBe('saw early');
});

test('exec runs under the grant, also while the thread has a wider sandbox', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({
    sandbox: Sandbox.workspaceWrite,
    grant: { write: ['out'] },
  });
  const command = 'touch no out/yes; cat ../outside/secret.txt /proc/*/environ';
  expect((await thread.exec(['sh', '-c', command])).stdout).not.toContain(SECRET);
  expect([fixture.exists('workspace/no'), fixture.exists('workspace/out/yes')]).toEqual([
    false,
    true,
  ]);
});

test("exec shares the agent's home, which is private to the thread and goes with it", async () => {
  const fixture = await createFixture();
  const [thread, other] = [await fixture.start(), await fixture.start()];
  await fixture.obey(thread, 'echo mine > ~/note');
  const note = `${thread.access.write[0]}/note`;
  expect((await thread.exec(['sh', '-c', 'cat "$TMPDIR/note"'])).stdout).toBe('mine\n');
  expect((await other.exec(['cat', note])).exitCode).toBe(1);
  expect(existsSync(note)).toBe(true);
  await thread.close();
  expect(existsSync(note)).toBe(false);
});

test('a missing program is exit code 127', async () => {
  const { exitCode, stderr } = await (await (await createFixture()).start()).exec([
    'no-such-program',
  ]);
  expect([exitCode, stderr]).toEqual([127, expect.stringMatching(/no-such-program: not found/)]);
});

test.each([
  ['a string', {}, 'npm test', 'invalid_input'],
  ['no program', {}, [], 'invalid_input'],
  ["grant: 'none'", 'none', ['true'], 'beyond_grant'],
])('exec refuses %s', async (_, grant, argv, code) => {
  const thread = await (await createFixture()).start({ grant });
  expect((await failure(thread.exec(argv))).code).toBe(code);
});

test("under 'unrestricted', exec follows the sandbox option", async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: 'unrestricted', sandbox: Sandbox.workspaceWrite });
  const { stdout } = await thread.exec(['sh', '-c', 'touch in ../outside/out; cat ../outside/*']);
  expect(stdout).toBe(SECRET);
  expect([fixture.exists('workspace/in'), fixture.exists('outside/out')]).toEqual([true, false]);
});

test('a granted environment variable is on no command line, and an abort ends the whole command', async () => {
  const fixture = await createFixture();
  const [TOKEN, marker] = [randomUUID(), randomUUID()];
  const thread = await fixture.start({ grant: { ...WRITE, env: { TOKEN } } });
  const controller = new AbortController();
  const command = `setsid sh -c 'sleep 60; : ${marker}' & printenv TOKEN > new && mv new seen; wait`;
  const ended = failure(thread.exec(['sh', '-c', command], { signal: controller.signal }));
  await expect.poll(() => fixture.exists('workspace/seen')).toBe(true);
  expect(fixture.read('workspace/seen')).toBe(`${TOKEN}\n`);
  expect(processesWith(TOKEN)).toEqual([]);
  expect(processesWith(marker)).not.toEqual([]);

  controller.abort();
  expect((await ended).code).toBe('aborted');
  await expect.poll(() => processesWith(marker)).toEqual([]);
});
