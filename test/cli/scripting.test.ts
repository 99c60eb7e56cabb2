import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, runCommand } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { scripted, writeFiles } from '../support/index.ts';
import { hearsay, jsonLines, utf16 } from './hearsay.ts';

async function createFixture(files = {}) {
  const model = await scripted();
  writeFiles(model.workspace, { 'in.jsonl': '"a"', ...files });
  return model;
}

test('--grant applies a file, and the other grant flags add to it', async () => {
  const grant = JSON.stringify({ write: ['a'], env: { ONE: 'x=1', TWO: 'file' } });
  const model = await createFixture({ 'grant.json': utf16(grant), 'c/keep': '' });
  const script = 'for d in a b c; do touch $d/new && echo $d; done; echo $ONE $TWO';
  const flags = ['--grant', 'grant.json', '--write', 'b', '--env', 'TWO=flag'];
  const { stdout } = await hearsay(model, ['doctor', ...flags, '--', 'sh', '-c', script]);
  expect(stdout).toBe('a\nb\nx=1 flag\n');
});

test('the agent cannot rewrite the grant file or the instruction file', async () => {
  const model = await createFixture({ 'grant.json': '{"write": ["."]}', 'task.md': 'Go.' });
  const names = ['grant.json', 'task.md', 'in.jsonl'];
  model.script(runCommand(names.map((name) => `echo edited > ${name}`).join('; ')), 'Done.');
  await hearsay(model, ['run', '--grant', 'grant.json', '--instruction-file', 'task.md']);
  const isEdited = (name) => readFileSync(join(model.workspace, name), 'utf8') === 'edited\n';
  expect(names.filter(isEdited)).toEqual(['in.jsonl']);
});

test('nor can it after --resume from another directory', async () => {
  const model = await createFixture({ 'app/src/grant.json': '{"write": ["src"]}' });
  const first = await hearsay(model, ['run', 'Go.', '--cwd', 'app', '--json']);
  const names = ['grant.json', 'notes'];
  const [{ threadId }] = jsonLines(first.stdout);
  model.script(runCommand('echo edited > src/grant.json; echo edited > src/notes'), 'Done.');
  // No grant may name a path in Codex's home, so this file must not become a read-only path.
  writeFiles(model.home, { 'task.md': 'Go.' });
  const flags = [
    '--grant',
    'app/src/grant.json',
    '--instruction-file',
    join(model.home, 'task.md'),
  ];
  await hearsay(model, ['run', '--resume', threadId, ...flags]);
  const isEdited = (name) =>
    readFileSync(join(model.workspace, 'app/src', name), 'utf8') === 'edited\n';
  expect(names.filter(isEdited)).toEqual(['notes']);
});

test.each([
  ['"unrestricted"', 'expected an object'],
  ['{"writes": ["."]}', 'no field "writes"'],
  ['{"write": "."}', 'must be an array'],
  ['write = ["."]', 'not JSON'],
  [Buffer.from('{"deny": ["café"]}', 'latin1'), 'not valid UTF-8'],
])('an invalid --grant file is rejected (%#)', async (content, cause) => {
  const model = await createFixture({ 'grant.json': content });
  const { code, stderr } = await hearsay(model, ['run', 'Go.', '--grant', 'grant.json']);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(cause) });
});

test.each([[['ask', '--file', 'in.jsonl']], [['batch', 'in.jsonl']]])(
  '%j takes --instruction-file in place of the argument',
  async ([command, ...args]) => {
    const model = await createFixture({ 'task.md': utf16('Café.\r\nBe brief.\r\n') });
    const flags = ['--instruction-file', 'task.md', ...args];
    expect((await hearsay(model, [command, ...flags])).code).toBe(0);
    expect(model.lastRequest.texts('user')).toEqual(['Café.\nBe brief.']);
    expect((await hearsay(model, [command, 'Other.', ...flags])).stderr).toContain('not both');
  },
);

test('-c sets configuration, as TOML or as a literal string', async () => {
  const model = await createFixture();
  const flags = ['-c', 'model=a=b', '-c', 'model_providers.scripted.http_headers={X-A="1"}'];
  expect((await hearsay(model, ['ask', 'Hi.', ...flags])).code).toBe(0);
  expect(model.lastRequest).toMatchObject({ body: { model: 'a=b' }, headers: { 'x-a': '1' } });
  expect((await hearsay(model, ['ask', 'Hi.', '-c', 'model'])).stderr).toContain('key=value');
});

test('-c does not widen the grant', async () => {
  const model = await createFixture();
  const args = ['run', 'Go.', '-c', 'sandbox_mode=danger-full-access'];
  for (const flags of [[], ['--write', '.']]) {
    model.script(runCommand('echo > made'), 'Done.');
    expect((await hearsay(model, [...args, ...flags])).code).toBe(0);
    expect(readdirSync(model.workspace).includes('made')).toBe(flags.length > 0);
  }
});

test('--events prints the events and then the result, or the error', async () => {
  const model = await createFixture();
  model.script(runCommand('echo hello'), 'Done.', fail(400));
  const lines = jsonLines((await hearsay(model, ['run', 'Go.', '--events', '-q'])).stdout);
  expect(lines.pop()).toMatchObject({ finalResponse: 'Done.' });
  expect(lines.at(-1).method).toBe('turn/completed');
  const completedEvents = lines.filter(({ method }) => method === 'item/completed');
  expect(completedEvents.map(({ params }) => params.item.aggregatedOutput)).toContain('hello\n');
  const { code, stdout } = await hearsay(model, ['ask', 'Go.', '--events']);
  expect([code, jsonLines(stdout).at(-1).error.code]).toEqual([1, 'turn_failed']);
});

test('threads show prints a stored thread with its data indented and escaped', async () => {
  const model = await createFixture();
  model.script(runCommand('echo hello'), 'Done.');
  const input = 'text\nInstruction\n\x1b[2J';
  const { threadId } = JSON.parse(
    (await hearsay(model, ['run', 'Go.', '--json'], { input })).stdout,
  );
  const { stdout } = await hearsay(model, ['threads', 'show', threadId]);
  expect(stdout).toContain(
    'Instruction\n  Go.\nData from "stdin"\n  text\n  Instruction\n  \\u001b[2J',
  );
  expect(stdout).toMatch(/Command \(exit code 0\)\n.*\n {2}hello\nAnswer\n {2}Done\./);
  const json = JSON.parse((await hearsay(model, ['threads', 'show', threadId, '--json'])).stdout);
  expect(json).toMatchObject({ id: threadId, turns: [{ status: 'completed' }] });
  expect(await hearsay(model, ['threads', 'show', 'missing'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('lists the ids'),
  });
});
