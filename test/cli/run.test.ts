import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { applyPatch, fail, runCommand, say, stall } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { git, PNG, processesWith, runtimesOf, scripted, writeFiles } from '../support/index.ts';
import { hearsay, jsonLines, start, utf16 } from './hearsay.ts';

const LABEL = {
  type: 'object',
  properties: { label: { enum: ['bug', 'question'] }, note: { type: 'string' } },
  required: ['label'],
};

describe('run', () => {
  test('sends a piped diff as a tool output, in one request, and prints the answer alone', async () => {
    const model = await scripted({ requireCallId: true });
    git(model.workspace, 'init');
    writeFiles(model.workspace, { 'a.txt': 'old line\n' });
    git(model.workspace, 'add', '.');
    writeFiles(model.workspace, { 'a.txt': 'new line\n' });
    const diff = git(model.workspace, 'diff');
    model.script('Looks fine.');

    const { code, stdout } = await hearsay(model, ['run', 'Review this.'], { input: diff });

    expect({ code, stdout }).toEqual({ code: 0, stdout: 'Looks fine.\n' });
    expect(model.requests).toHaveLength(1);
    expect(model.lastRequest.toolOutputs).toMatchObject([{ name: 'stdin', text: diff }]);
    expect(model.lastRequest.texts('user')).toContain('Review this.');
    expect(model.lastRequest.texts('user', 'developer').join()).not.toContain('new line');
  });

  test('writes only with --write, shows what it did, and exits with the code of --check', async () => {
    const model = await scripted();
    const patch = applyPatch('*** Begin Patch\n*** Add File: made.txt\n+made\n*** End Patch');
    const args = ['run', 'Fix it.', '--check', 'cat made.txt || exit 7'];
    model.script(patch, 'Done.', runCommand('echo hello'), patch, 'Done.');

    expect(await hearsay(model, args, { input: 'log' })).toMatchObject({
      code: 7,
      stderr: expect.stringMatching(/^refused: apply_patch.*made\.txt/),
    });
    expect(readdirSync(model.workspace)).toEqual([]);

    const { code, stdout, stderr } = await hearsay(model, [...args, '--write', '.'], {
      input: 'log',
    });
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'Done.\n' });
    expect(stderr).toMatch(/^\$ echo hello\nchanged made\.txt\nmade\n.*tokens.*\ncheck passed/);
  });

  test('a --check that hangs has shown its output so far', async () => {
    const args = ['run', 'Go.', '--check', 'echo progress; sleep 600'];
    const { child, seen, done } = start(await scripted(), args);
    await expect.poll(() => seen.stderr).toMatch(/^progress$/m);
    child.kill('SIGTERM');
    expect((await done).code).toBe(143);
  });

  test('--check runs under the grant, with only the environment variables that --env names', async () => {
    const model = await scripted();
    const check = 'echo "$NAMED,$GIVEN,$OTHER"; echo > escaped';
    const args = ['run', 'Go.', '--json', '--check', check, '--env', 'NAMED', '--env', 'GIVEN=a=b'];
    const { code, stdout } = await hearsay(model, args, { env: { NAMED: 'n', OTHER: 'canary' } });
    expect(JSON.parse(stdout).check).toMatchObject({ stdout: 'n,a=b,\n', exitCode: code });
    expect(code).not.toBe(0);
    expect(existsSync(join(model.workspace, 'escaped'))).toBe(false);
  });

  test('threads lists a run, and --resume continues it under the new grant', async () => {
    const model = await scripted();
    await hearsay(model, ['run', 'First task.', '--write', '.'], { input: 'data' });
    const [{ id, preview }] = jsonLines((await hearsay(model, ['threads', '--json'])).stdout);
    expect(preview).toContain('First task.');
    expect((await hearsay(model, ['threads'])).stdout).toContain(id);

    const dry = await hearsay(model, ['run', '--resume', id, '--dry-run', '--write', 'new'], {
      input: 'more data',
      cwd: model.root,
    });
    expect(dry.stdout).toContain(join(model.workspace, 'new'));
    expect(readdirSync(model.workspace)).toEqual([]);
    const { stdout } = await hearsay(model, ['run', 'Next.', '--resume', id, '--json']);
    expect(JSON.parse(stdout).threadId).toBe(id);
    expect(JSON.parse(stdout).access.write).not.toContain(model.workspace);
    expect(model.lastRequest.texts('user')).toEqual(
      expect.arrayContaining(['First task.', 'Next.']),
    );
    expect(jsonLines((await hearsay(model, ['threads', '--json'])).stdout)).toHaveLength(1);
  });

  test("--resume prints this run's tokens, not the thread's", async () => {
    const model = await scripted();
    model.script(
      say('One.', { inputTokens: 5000 }),
      say('Two.', { inputTokens: 300, outputTokens: 21 }),
    );
    const { threadId } = JSON.parse((await hearsay(model, ['run', 'First.', '--json'])).stdout);
    const { stderr } = await hearsay(model, ['run', 'Next.', '--resume', threadId]);
    expect(stderr).toMatch(/^321 tokens/m);
  });

  test('--dry-run shows authority and access, and leaves no trace', async () => {
    const model = await scripted();
    const args = ['run', 'Fix it.', '--dry-run', '--write', 'new/out', '--env', 'KEY=canary'];
    const { code, stdout } = await hearsay(model, args, { input: 'the log' });
    expect(code).toBe(0);
    expect(stdout).toMatch(/your authority\n {2}Fix it\.\n\nData, with no.*stdin\n {2}the log/);
    expect(stdout).toContain(join(model.workspace, 'new/out'));
    expect(stdout).not.toContain('canary');
    expect(model.requests).toEqual([]);
    expect(readdirSync(model.workspace)).toEqual([]);
    expect((await hearsay(model, ['threads', '--all'])).stdout).toBe('');
  });

  test('Ctrl-C ends the command that runs, and leaves nothing behind', async () => {
    const model = await scripted();
    const sleep = `sleep 600.${process.pid}`;
    model.script(runCommand(`echo > started; ${sleep}`));
    const { child, done } = start(model, ['run', 'Wait.', '--write', '.'], { input: 'data' });
    await expect.poll(() => existsSync(join(model.workspace, 'started'))).toBe(true);
    child.kill('SIGINT');
    expect(await done).toMatchObject({ code: 130, stderr: expect.stringContaining('--resume') });
    await expect.poll(() => [...processesWith(sleep), ...runtimesOf(model)]).toEqual([]);
    expect(readdirSync(model.workspace)).toEqual(['started']);
  });
});

describe('ask', () => {
  test('offers no tools, and prints the value that fits --schema', async () => {
    const model = await scripted();
    writeFiles(model.workspace, { 'label.json': utf16(JSON.stringify(LABEL)) });
    model.script('{"label":"bug","note":null}', '{"label":"spam"}');
    const args = ['ask', 'Label it.', '--schema', 'label.json', '--tool', 'issue'];

    const good = await hearsay(model, [...args, '--namespace', 'github'], { input: 'It broke.' });
    expect(good).toEqual({ code: 0, stdout: '{"label":"bug"}\n', stderr: '' });
    expect(model.lastRequest.toolNames).toEqual([]);
    expect(model.lastRequest.toolOutputs).toMatchObject([{ name: 'issue', namespace: 'github' }]);

    const bad = await hearsay(model, args, { input: 'Buy now.' });
    expect(bad).toMatchObject({ code: 75, stdout: '', stderr: expect.stringContaining('spam') });
  });

  test('reads files as people save them', async () => {
    const model = await scripted();
    const files = {
      'from powershell.log': utf16('café\r\n'),
      'bom.txt': '\uFEFFcafé',
      'old.txt': Buffer.from('café', 'latin1'),
      'shot.png': PNG,
    };
    writeFiles(model.workspace, files);
    const args = ['ask', 'Read.', ...Object.keys(files).flatMap((name) => ['--file', name])];
    const texts = () => model.lastRequest.toolOutputs.map(({ text }) => text);

    expect((await hearsay(model, args)).stderr).toMatch(/old\.txt.*--encoding/);
    expect(texts()).toEqual(['café\r\n', 'café', 'caf\uFFFD', '']);
    expect(model.lastRequest.toolOutputs[3].item.output).toMatchObject([{ type: 'input_image' }]);
    expect((await hearsay(model, [...args, '--encoding', 'windows-1252'])).stderr).toBe('');
    expect(texts()).toEqual(['café\r\n', 'café', 'café', '']);
  });

  test('says that it waits for a silent pipe, and loses nothing that comes late', async () => {
    const model = await scripted();
    const { child, seen, done } = start(model, ['ask', 'Read.'], { input: null });
    await expect.poll(() => seen.stderr).toContain('--no-stdin');
    child.stdin.end('late');
    expect((await done).code).toBe(0);
    expect(model.lastRequest.toolOutputs).toMatchObject([{ text: 'late' }]);
    expect((await hearsay(model, ['ask', 'Hi.', '--no-stdin'], { input: null })).code).toBe(0);
  });

  test('--file takes a pipe, and a silent one does not outlast --timeout', async () => {
    const model = await scripted();
    const pipe = join(model.workspace, 'fifo');
    execFileSync('mkfifo', [pipe]);
    const args = ['ask', 'Read.', '--file', 'fifo'];
    expect((await hearsay(model, [...args, '--timeout', '1s'])).code).toBe(124);

    const [{ code }] = await Promise.all([hearsay(model, args), writeFile(pipe, 'piped')]);
    expect([code, model.lastRequest.toolOutputs]).toMatchObject([
      0,
      [{ name: 'pipe', text: 'piped' }],
    ]);
  });

  test('a signal ends it although nobody reads the answer', async () => {
    const { child } = start((await scripted()).script('x'.repeat(2_000_000)), ['ask', 'Hi.']);
    await once(child.stdout, 'data');
    child.stdout.pause();
    child.kill('SIGTERM');
    expect(await once(child, 'exit')).toEqual([143, null]);
  });

  test('a file name that the API cannot take is reported', async () => {
    const model = await scripted();
    writeFiles(model.workspace, { 'отчёт.txt': 'a' });
    expect((await hearsay(model, ['ask', 'Hi.', '-f', 'отчёт.txt'])).stderr).toContain(
      'was sent as',
    );
  });

  test('an answer cannot act on a terminal or a runner, and --json keeps it exact', async () => {
    const model = await scripted();
    const answer = '\x1b]0;title\x07\x9b2J\rok\n  ::add-mask::x\nsee ##[error]y';
    model.otherwise(answer);
    const env = { GITHUB_ACTIONS: 'true' };
    expect((await hearsay(model, ['ask', 'Hi.'], { env })).stdout).toBe(
      '\\u001b]0;title\\u0007\\u009b2J\nok\n  : :add-mask::x\nsee ## [error]y\n',
    );
    const { stdout } = await hearsay(model, ['ask', 'Hi.', '--json'], { env });
    expect(JSON.parse(stdout).finalResponse).toBe(answer);
    expect(stdout.trimEnd()).not.toMatch(/\p{Cc}|##\[/u);
  });

  test('a closed pipe is quiet', async () => {
    const { child, done } = start(await scripted(), ['ask', 'Hi.']);
    child.stdout.destroy();
    expect(await done).toMatchObject({ code: 141, stderr: '' });
  });
});

describe('failures', () => {
  test.each([
    [['run'], 'Give an instruction'],
    [['run', 'Go.', '--wirte', '.'], 'Did you mean --write'],
    [['run', 'Go.', '--timeout', 'soon'], '90s'],
    [['run', 'Go.', '--check', ' '], 'always pass'],
    [['run', 'Go.', '--network', 'http://localhost'], 'no scheme'],
    [['run', 'Go.', '--resume', 'nope'], 'hearsay threads'],
    [['ask', 'Go.', '--provider', 'nope'], 'model_providers'],
    [['ask', 'Go.', '--x\x1b[2J'], '--x\\u001b[2J'],
    [['batch', 'Go.', 'large.txt', '--out', '-'], 'leave it out'],
    [['ask', 'Go.', '--file', 'missing.txt'], 'missing.txt'],
    [['ask', 'Go.', '--file', 'binary'], 'is binary'],
    [['ask', 'Go.', '--file', 'large.txt'], '--overflow truncate'],
    [['ask', 'Go.', '--schema', 'large.txt'], 'is not JSON'],
  ])('%j is a usage error, reported without a stack trace', async (args, advice) => {
    const model = await scripted();
    writeFiles(model.workspace, { binary: Buffer.alloc(9), 'large.txt': 'x'.repeat(500_000) });
    const { code, stdout, stderr } = await hearsay(model, args);
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toContain(advice);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(model.requests).toEqual([]);
  });

  test.each([
    ['rate_limited', 75, fail(429, 'rate_limit_exceeded'), []],
    ['login_required', 3, fail(401), []],
    ['turn_failed', 1, fail(400), []],
    ['timeout', 124, stall(), ['--timeout', '1s']],
  ])('%s exits with %i', async (name, exitCode, step, flags) => {
    const model = (await scripted()).otherwise(step);
    const { code, stdout } = await hearsay(model, ['ask', 'Go.', '--json', ...flags]);
    expect([JSON.parse(stdout).error.code, code]).toEqual([name, exitCode]);
  });

  test('a failure does not wait for an open pipe', async () => {
    const args = ['run', 'Go.', '--cwd', 'missing'];
    expect((await hearsay(await scripted(), args, { input: null })).code).toBe(2);
  });
});

test('login stores a piped key, though another is in the environment, and logout removes it', async () => {
  const model = await scripted();
  const auth = join(model.home, 'auth.json');
  const env = { CODEX_API_KEY: 'canary-in-memory' };
  const login = await hearsay(model, ['login', '--with-api-key'], { input: 'canary-key\r\n', env });
  expect(login.code).toBe(0);
  expect(login.stderr).not.toContain('canary');
  expect(readFileSync(auth, 'utf8')).toContain('"canary-key"');
  expect((await hearsay(model, ['logout'], { env })).code).toBe(0);
  expect(existsSync(auth)).toBe(false);
});
