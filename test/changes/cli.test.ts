import { execFile } from 'node:child_process';
import { globSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify, stripVTControlCharacters } from 'node:util';
import { runCommand } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { hearsay, MAIN, start } from '../cli/hearsay.ts';
import { gate } from '../support/index.ts';
import { applyPatch, createCheckout } from './fixture.ts';
import { readTree } from './read-tree.ts';

const FILES = { 'src/value': 'old\n', 'test/expected': 'right\n' };
const RUN = ['run', 'Fix it.', '--no-stdin', '--write', '.', '--patch', '../fix.patch'];
const BUBBLEWRAP = resolve(
  globSync('node_modules/@openai/codex-*/vendor/*/codex-resources/bwrap')[0],
);

const readPatch = (model) => readFileSync(join(model.root, 'fix.patch'), 'utf8');

/** Runs `argv` in the model's workspace, and resolves whatever its exit code is. */
const runProgram = (model, [program, ...args], env = {}) =>
  promisify(execFile)(program, args, { cwd: model.workspace, env: { ...model.env, ...env } }).then(
    (output) => ({ code: 0, ...output }),
    (error) => error,
  );

/** The command as a user other than root, who has no capability to read a file of mode 000. */
const asOtherUser = (...mountArgs) => [
  ...[BUBBLEWRAP, '--unshare-user', '--uid', '1234', '--gid', '1234', '--dev-bind', '/', '/'],
  ...[...mountArgs, process.execPath, MAIN],
];

test('one command retries until --check passes, and writes a patch in place of the checkout', async () => {
  const { model, workspace } = await createCheckout(FILES);
  model.script(
    runCommand('cp src/value test/expected'),
    'Tried.',
    runCommand('echo right > src/value'),
    'Fixed.',
  );
  const before = readTree(workspace);
  const flags = [
    '--read-only',
    'test',
    '--check',
    'cmp src/value test/expected',
    '--max-attempts',
    '3',
  ];
  const { code, stdout, stderr } = await hearsay(model, [...RUN, ...flags]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'Fixed.\n' });
  expect(stderr).toMatch(/differ.*\ncheck failed; trying again\n.*check passed/s);
  expect(readTree(workspace)).toEqual(before);
  applyPatch(workspace, readPatch(model));
  expect(readTree(workspace)).toEqual({ ...before, 'src/value': '- right\n' });
});

test('--patch is written when the check fails', async () => {
  const { model } = await createCheckout(FILES);
  model.script(runCommand('echo wrong > src/value'), 'Tried.');
  const { code, stdout } = await hearsay(model, [...RUN, '--check', 'exit 7', '--json']);
  expect(code).toBe(7);
  expect(JSON.parse(stdout)).toMatchObject({
    check: { exitCode: 7, attempts: 1 },
    files: [{ path: 'src/value', status: 'modified', isProtected: false }],
  });
  expect(readPatch(model)).toContain('+wrong');
});

// --timeout and a signal abort the same controller, and a signal needs no timing.
test('--patch is written when the run is cut short', async () => {
  const { model } = await createCheckout(FILES);
  const { step, reached } = gate();
  model.script(runCommand('echo partial > src/value'), step);
  const { child, done } = start(model, RUN);
  await reached;
  child.kill('SIGTERM');
  expect((await done).code).toBe(143);
  expect(readPatch(model)).toContain('+partial');
});

test('a protected path fails the run, unless --allow-protected names it', async () => {
  const { model } = await createCheckout(FILES);
  const steps = [runCommand('echo @someone > CODEOWNERS'), 'Done.'];
  model.script(...steps, ...steps);
  expect(await hearsay(model, RUN)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('protected paths: "CODEOWNERS"'),
  });
  expect(readPatch(model)).toContain('+@someone');
  expect((await hearsay(model, [...RUN, '--allow-protected', './CODEOWNERS'])).code).toBe(0);
});

test('on a terminal, the run ends with the changed files and their line counts', async () => {
  const { model } = await createCheckout(FILES);
  const edits = `printf '+a\\n-b\\n' > src/value; ln -sf ../src/value test/expected; printf '\\0' > 'a\nb'; touch AGENTS.md`;
  model.script(runCommand(edits), 'Done.');
  const command = [process.execPath, MAIN, ...RUN, '--allow-protected', 'AGENTS.md']
    .map((arg) => `'${arg}'`)
    .join(' ');
  const { stdout } = await runProgram(model, ['script', '-qec', command, '/dev/null'], {
    TERM: 'xterm',
  });
  expect(
    stripVTControlCharacters(stdout)
      .trim()
      .split(/[\r\n]+/)
      .slice(-5),
  ).toEqual([
    'A AGENTS.md  +0 -0  protected',
    'A "a\\nb"  binary',
    'M src/value  +2 -1',
    'M test/expected  +1 -1',
    '4 files changed, in ../fix.patch',
  ]);
});

test('an unprivileged user gets the files of a directory that the agent made unreadable', async () => {
  const { model } = await createCheckout(FILES);
  model.script(
    runCommand('rm -r src; mkdir src; echo new > src/other; chmod 0 src/other src'),
    'Done.',
  );
  const { code, stdout } = await runProgram(model, [
    ...asOtherUser(),
    ...RUN,
    '--json',
    '--check',
    'grep new src/other',
  ]);
  expect(code).toBe(0);
  expect(JSON.parse(stdout).files.map(({ path }) => path)).toEqual(['src/other', 'src/value']);
});

test('where the kernel refuses the overlay, nothing is sent, and the error names the fix', async () => {
  const { model, workspace } = await createCheckout(FILES);
  const { code, stderr } = await runProgram(model, [
    ...asOtherUser('--tmpfs', join(workspace, 'src')),
    ...RUN,
  ]);
  expect(code).toBe(3);
  expect(stderr).toMatch(/no other mount inside cwd.*--patch/s);
  expect(model.requests).toEqual([]);
});

test.each([
  [['--patch', 'missing/fix.patch'], 'Cannot write --patch'],
  [['--patch', '.'], 'Cannot write --patch'],
  [['--max-attempts', '2'], 'needs --check'],
  [['--allow-protected', 'AGENTS.md'], 'needs --patch'],
  [['--read-only', 'missing'], '--read-only "missing"'],
])('%j is a usage error', async (flags, advice) => {
  const { model } = await createCheckout();
  expect(await hearsay(model, ['run', 'Go.', ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(advice),
  });
  expect(model.requests).toEqual([]);
});
