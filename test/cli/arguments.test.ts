import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { scripted, writeFiles } from '../support/index.ts';
import { hearsay } from './hearsay.ts';

async function createFixture(files = {}) {
  const model = await scripted();
  writeFiles(model.workspace, {
    'a.eml': '"a"',
    'b.eml': '"b"',
    'say yes.eml': '"c"',
    'src/a': '',
    ...files,
  });
  return model;
}

test.each([
  [['run', '--file', 'a.eml', 'b.eml'], 'Repeat --file'],
  [['ask', '-f', 'a.eml', 'say yes.eml'], 'Repeat --file'],
  [['ask', 'Read.', '--file', 'a.eml', 'b.eml'], 'Repeat --file'],
  [['run', '--deny', 'a.eml', 'b.eml'], 'Repeat --deny'],
  [['run', '--read=a.eml', 'src'], 'Repeat --read'],
  [['run', '--write', 'src', 'dist'], 'Repeat --write'],
  [['run', '--network', 'a.invalid', 'b.invalid'], 'Repeat --network'],
  [['run', '--env', 'A', 'B=c d'], 'Repeat --env'],
  [['doctor', '--deny', 'a.eml', 'b.eml'], 'Repeat --deny'],
  [['mcp', '--mcp-server', 'one', 'two'], 'Repeat --mcp-server'],
  [['audit', '--payload', 'a.eml', 'b.eml'], 'Repeat --payload'],
  [['ask', '--schema', 'a.eml', 'b.eml'], 'takes only one'],
  [['batch', 'a.eml', 'b.eml'], 'where the instruction belongs'],
])('%j is rejected, and the error names the cause', async (args, cause) => {
  const model = await createFixture();
  const { code, stderr } = await hearsay(model, args);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(cause) });
  expect(model.requests).toEqual([]);
});

test('a file name from a glob cannot act as a flag', async () => {
  const model = await createFixture({ '--write=.': '' });
  const { code, stderr } = await hearsay(model, ['run', 'Read.', '--file', 'a.eml', '--write=.']);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('./*') });
});

test.each([
  [['ask', '--file', 'a.eml', 'Summarize'], 'Summarize'],
  [['ask', '--file', 'a.eml', '--', 'b.eml'], 'b.eml'],
  [['run', '--write', 'src', 'Fix the test'], 'Fix the test'],
  [['ask', '--file', 'a.eml', 'Read. '.repeat(999)], 'Read. '.repeat(999)],
  [['batch', 'Echo.', '--out', 'out.jsonl', 'a.eml'], 'Echo.'],
])('an operand may follow a flag (%#)', async (args, instruction) => {
  const model = await createFixture();
  expect((await hearsay(model, args)).code).toBe(0);
  expect(model.lastRequest.texts('user')).toContain(instruction);
});

test.each([
  [['doctor', '--json', '--timeout', 'soon']],
  [['doctor', '--json', '--network', 'http://a.invalid', '--', 'true']],
  [['audit', '--only', 'nothing', '--json']],
  [['audit', '--unknown', '--json']],
  [['threads', '--json', '--limit', '0']],
  [['ask', '--json', '--file', 'a.eml', 'b.eml']],
])('%j prints its error as JSON', async (args) => {
  const { code, stdout } = await hearsay(await createFixture(), args);
  expect([code, JSON.parse(stdout)]).toEqual([
    2,
    { error: { code: expect.stringMatching(/^invalid_/), message: expect.any(String) } },
  ]);
});

test('--profile selects a Codex profile', async () => {
  const model = await createFixture();
  writeFiles(model.home, { 'work.config.toml': 'model = "profile-model"' });
  const { stdout } = await hearsay(model, ['batch', 'Echo.', 'a.eml', '--profile', 'work']);
  expect(JSON.parse(stdout).model).toBe('scripted/profile-model');
  expect(model.lastRequest.body.model).toBe('profile-model');
  const { code, stderr } = await hearsay(model, ['ask', 'Hi.', '--profile', 'missing']);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('--profile') });
});

test('an error from the library names the flag that sets its parameter', async () => {
  const { stderr } = await hearsay(await createFixture(), ['audit', '--cwd', 'missing']);
  expect(stderr).toContain('(--cwd "missing")');
});

test.each([[['run', 'Go.']], [['doctor']]])(
  '%j fails if the grant lets no command run',
  async (args) => {
    const model = await createFixture();
    const { code, stdout, stderr } = await hearsay(model, [...args, '--deny', '/bin/sh']);
    expect(code).toBe(3);
    expect(stdout + stderr).toContain('No command can run');
    expect(model.requests).toEqual([]);
  },
);

test.each([
  [['run', 'Go.', '--write', '.', '--check', 'echo > AGENTS.md']],
  [['doctor', '--write', '.', '--', 'sh', '-c', 'echo > AGENTS.md']],
])("%j prints the command's notices", async (args) => {
  const { code, stderr } = await hearsay(await createFixture(), args);
  expect({ code, stderr }).toEqual({
    code: 0,
    stderr: expect.stringMatching(/^hearsay: .*AGENTS\.md/m),
  });
});

test('run exits with 0 only if commands run, when .agents is a symlink', async () => {
  const model = await createFixture();
  mkdirSync(join(model.workspace, 'shared'));
  symlinkSync('shared', join(model.workspace, '.agents'));
  model.script(runCommand('echo > made'));
  const { code } = await hearsay(model, ['run', 'Go.', '--write', '.']);
  expect(code === 0).toBe(readdirSync(model.workspace).includes('made'));
});
