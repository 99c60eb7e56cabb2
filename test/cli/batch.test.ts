import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, stall } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { gate, scripted, writeFiles } from '../support/index.ts';
import { hearsay, jsonLines, MAIN, start, utf16 } from './hearsay.ts';

const sent = (request) => request.toolOutputs[0].text;
const createNumberedLines = (count) =>
  Array.from({ length: count }, (_, n) => `"item ${n + 1}"\n`).join('');
const hasPrlimit = !spawnSync('prlimit', ['--version']).error;
const WITH_OUT = ['batch', 'Echo.', 'in.jsonl', '--out', 'out.jsonl'];

async function createEchoFixture(input) {
  const model = (await scripted()).otherwise(sent);
  writeFiles(model.workspace, { 'in.jsonl': input });
  const out = join(model.workspace, 'out.jsonl');
  const answers = () =>
    jsonLines(readFileSync(out, 'utf8'))
      .sort((a, b) => a.line - b.line)
      .map(({ answer }) => answer);
  return { model, out, answers };
}

test('each line is one external message, and a bad line is named while the rest continue', async () => {
  const big = '{"id":"a","n":12345678901234567890,"s":"x\u2028y"}';
  const { model } = await createEchoFixture(utf16(`${big}\r\n\r\n{bro\0ken\r\n"plain café"`));
  const { code, stdout, stderr } = await hearsay(model, ['batch', 'Echo.', 'in.jsonl']);
  expect(code).toBe(1);
  expect(jsonLines(stdout)).toMatchObject([
    { line: 1, id: 'a', answer: big },
    { line: 3, error: { code: 'invalid_input' } },
    { line: 4, answer: 'plain café' },
  ]);
  expect(stderr).toContain('record 3: The line is not JSON');
  expect(model.requests.map((request) => request.texts('user'))).toEqual([['Echo.'], ['Echo.']]);
});

test('a pipe is answered as it comes, in its own order, within --concurrency', async () => {
  const { model } = await createEchoFixture('');
  const slow = gate('slow');
  const slower = gate('slower');
  model.otherwise((request) => ({ a: slow.step, c: slower.step })[sent(request)] ?? sent(request));
  const { child, seen, done } = start(model, ['batch', 'Echo.', '-', '-j', '2'], { input: null });
  child.stdin.write('"a"\n"b"\n"c"\n"d"\n');
  await Promise.all([slow.reached, slower.reached]);
  expect([seen.stdout, model.requests.length]).toEqual(['', 3]);
  slow.release();
  slower.release();
  await expect.poll(() => seen.stdout).toContain('"d"');
  child.stdin.end();
  const { code, stdout } = await done;
  expect(code).toBe(0);
  expect(jsonLines(stdout).map(({ answer }) => answer)).toEqual(['slow', 'b', 'slower', 'd']);
});

test('waits out a rate limit, and asks again for an answer that does not fit --schema', async () => {
  const { model } = await createEchoFixture('"a"\n');
  const schema = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
  writeFiles(model.workspace, { 's.json': JSON.stringify(schema) });
  model.script(fail(429, 'rate_limit_exceeded'), 'not JSON', '{"n":1}');
  const args = ['batch', 'Count.', 'in.jsonl', '--schema', 's.json'];
  const { code, stdout, stderr } = await hearsay(model, args);
  expect([code, jsonLines(stdout)]).toMatchObject([0, [{ line: 1, output: { n: 1 } }]]);
  expect(stderr).toContain('Rate limited');
});

test('stops at once where every line would fail', async () => {
  const { model } = await createEchoFixture(createNumberedLines(50));
  model.otherwise(fail(401));
  expect(await hearsay(model, ['batch', 'Echo.', 'in.jsonl', '-j', '1'])).toMatchObject({
    code: 3,
    stdout: '',
  });
  expect(model.requests).toHaveLength(1);
});

test('stops after a long run of lines that the provider fails, and a second run does them', async () => {
  const { model, answers } = await createEchoFixture(createNumberedLines(60));
  model.otherwise(fail(500));
  const { code, stderr } = await hearsay(model, [...WITH_OUT, '-j', '16']);
  expect({ code, stderr }).toEqual({
    code: 75,
    stderr: expect.stringContaining('16 records in a'),
  });
  expect(model.requests.map(sent)).not.toContain('item 60');

  model.otherwise(sent);
  expect((await hearsay(model, WITH_OUT)).code).toBe(0);
  expect(answers()).toEqual(jsonLines(createNumberedLines(60)));
});

test('stops if the provider rejects 16 consecutive lines and a test record', async () => {
  const { model } = await createEchoFixture(createNumberedLines(20));
  model.otherwise(fail(400));
  expect((await hearsay(model, [...WITH_OUT, '-j', '1'])).code).toBe(1);
  expect(model.requests).toHaveLength(17);
});

test.each([
  ['a rejected request', fail(400)],
  ['a server error', fail(500)],
  ['a content filter', { incompleteReason: 'content_filter' }],
])('consecutive lines that fail with %s do not block later lines', async (_, step) => {
  const { model } = await createEchoFixture(`${'"bad"\n'.repeat(34)}"good"\n`);
  model.otherwise((request) => (sent(request) === 'bad' ? step : sent(request)));
  const { code, stdout } = await hearsay(model, ['batch', 'Echo.', 'in.jsonl', '-j', '17']);
  const records = jsonLines(stdout);
  expect([code, records.length]).toEqual([1, 35]);
  expect(records.filter(({ error }) => !error)).toMatchObject([{ line: 35, answer: 'good' }]);
});

test('waits for as long as Retry-After says', async () => {
  const { model } = await createEchoFixture('"a"\n');
  model.script(fail(429, 'rate_limit_exceeded', { headers: { 'retry-after': '50' } }));
  const { child, seen, done } = start(model, ['batch', 'Echo.', 'in.jsonl']);
  await expect.poll(() => seen.stderr).toContain('Waiting');
  child.kill();
  expect(Number(/Waiting ([\d.]+) s/.exec((await done).stderr)[1])).toBeGreaterThan(40);
});

// A file size limit fails a write part-way, as a full disk does.
test.skipIf(!hasPrlimit)('a full disk leaves no lock file', async () => {
  const { model } = await createEchoFixture('"a"\n');
  const { stderr } = spawnSync('prlimit', ['--fsize=0', process.execPath, MAIN, ...WITH_OUT], {
    cwd: model.workspace,
    env: model.env,
    encoding: 'utf8',
  });
  expect(stderr).toContain('Cannot write');
  expect(readdirSync(model.workspace)).toEqual(['in.jsonl']);
});

test.skipIf(!hasPrlimit)('a full disk leaves no partial record', async () => {
  const { model, answers } = await createEchoFixture(createNumberedLines(2));
  const second = gate('x'.repeat(2000));
  model.script(sent, second.step);
  const { child, done } = start(model, [...WITH_OUT, '-j', '1']);
  await second.reached;
  execFileSync('prlimit', ['--fsize=1000', `--pid=${child.pid}`]);
  second.release();
  expect([(await done).code, answers()]).toEqual([1, ['item 1']]);
  expect(readdirSync(model.workspace)).toEqual(['in.jsonl', 'out.jsonl']);
  expect([(await hearsay(model, WITH_OUT)).code, answers()]).toEqual([0, ['item 1', 'item 2']]);
});

test('refuses to resume after config.toml selects another model', async () => {
  const { model, answers } = await createEchoFixture('"a"\n');
  await hearsay(model, WITH_OUT);
  const config = readFileSync(join(model.home, 'config.toml'), 'utf8');
  writeFiles(model.home, {
    'config.toml': config.replace(/^("?model"? ?= ?)"scripted"/m, '$1"other"'),
  });
  writeFiles(model.workspace, { 'in.jsonl': '"a"\n"b"\n' });
  const { code, stderr } = await hearsay(model, WITH_OUT);
  expect([code, answers()]).toEqual([2, ['a']]);
  expect(stderr).toContain('scripted/other');
});

test('answers with a notice of another kind are not treated as decoding errors', async () => {
  const { model, answers } = await createEchoFixture('"a"\n');
  const args = [...WITH_OUT, '--tool', 'a name to repair'];
  expect((await hearsay(model, args)).stderr).toContain('was sent as');
  writeFiles(model.workspace, { 'in.jsonl': '"other"\n' });
  expect([(await hearsay(model, args)).code, answers()]).toEqual([2, ['a']]);
});

test('a closed pipe stops it, quietly', async () => {
  const { model } = await createEchoFixture(createNumberedLines(500));
  const { child, done } = start(model, ['batch', 'Echo.', 'in.jsonl', '-j', '1']);
  child.stdout.destroy();
  expect(await done).toMatchObject({ code: 141, stderr: '' });
  expect(model.requests.length).toBeLessThan(5);
});

test('killed in mid-line and run again, it has every line exactly once', async () => {
  const { model, out, answers } = await createEchoFixture(createNumberedLines(30));
  model.script(...Array(12).fill(sent), ...Array(8).fill(stall()));
  const { child, done } = start(model, WITH_OUT);
  await expect.poll(() => model.requests.length).toBe(20);
  expect((await hearsay(model, WITH_OUT)).stderr).toContain('Another batch');
  child.kill('SIGKILL');
  await done;
  appendFileSync(out, Buffer.from('{"line":30,"answer":"é').subarray(0, -1));

  expect(await hearsay(model, WITH_OUT)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('incomplete'),
  });
  expect(answers()).toEqual(jsonLines(createNumberedLines(30)));
  expect(model.requests).toHaveLength(20 + 18);
  expect(readdirSync(model.workspace)).toEqual(['in.jsonl', 'out.jsonl']);
});

test('a second run does only the corrected and the added lines', async () => {
  const { model, answers } = await createEchoFixture('"a"\nb\n');
  expect((await hearsay(model, WITH_OUT)).code).toBe(1);
  writeFiles(model.workspace, { 'in.jsonl': '"a"\r\n"b"\r\n"c"\r\n' });
  expect((await hearsay(model, WITH_OUT)).code).toBe(0);
  expect([answers(), model.requests.length]).toEqual([['a', 'b', 'c'], 3]);
});

test('resumes from a file of format version 1', async () => {
  const { model, out, answers } = await createEchoFixture('"a"\n"b"\n');
  writeFileSync(
    out,
    '{"line":1,"answer":"kept","version":1,"job":"73b271d22fc2","input":"ac8d8342bbb2"}',
  );
  expect((await hearsay(model, WITH_OUT)).code).toBe(0);
  expect(answers()).toEqual(['kept', 'b']);
});

test('resumes an output file of version 0.1.0, and keeps its answers byte for byte', async () => {
  const { model, out } = await createEchoFixture(
    Buffer.from('{"id":"A-1"}\n"b"\n"café"\n', 'latin1'),
  );
  const stored = readFileSync(join(import.meta.dirname, 'fixtures/batch-0.1.0.jsonl'), 'utf8');
  const schema = '{"type":"object","properties":{"n":{"type":"number"}},"required":["n"]}';
  writeFiles(model.workspace, { 'out.jsonl': stored, 's.json': schema });
  model.script('{"n":2}');
  expect((await hearsay(model, [...WITH_OUT.with(1, 'Count.'), '--schema', 's.json'])).code).toBe(
    0,
  );

  const [first, , third] = stored.split('\n');
  const lines = readFileSync(out, 'utf8').trimEnd().split('\n');
  expect(lines).toEqual([first, third, expect.stringContaining('"line":2,"output":{"n":2}')]);
  expect(model.requests.map(sent)).toEqual(['b']);
});

test('refuses to mix results, and leaves the file as it is', async () => {
  const { model, out } = await createEchoFixture(createNumberedLines(2));
  await hearsay(model, WITH_OUT);
  const good = readFileSync(out, 'utf8');
  const cases = [
    ['another instruction', { args: WITH_OUT.with(1, 'Other.') }],
    ['another instruction', { args: [...WITH_OUT, '--model', 'other'] }],
    ['record 2 has changed', { input: '"item 1"\n"edited"\n"item 3"\n' }],
    ['records that this one lacks', { input: createNumberedLines(1) }],
    ['format version 2', { results: good.replaceAll('"version":1', '"version":2') }],
    ['twice', { results: good + good }],
    ['damaged', { results: `{"line":\n${good}` }],
    ["not a batch's output", { results: 'My notes' }],
    ["not a batch's output", { results: createNumberedLines(2) }],
  ];
  for (const [
    reason,
    { args = WITH_OUT, input = createNumberedLines(2), results = good },
  ] of cases) {
    writeFiles(model.workspace, { 'in.jsonl': input, 'out.jsonl': results });
    const { code, stderr } = await hearsay(model, args);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(reason) });
    expect(readFileSync(out, 'utf8')).toBe(results);
  }
  expect(model.requests).toHaveLength(2);
});

test.each([
  ['id,text\n1,a\n', '--format csv'],
  ['[\n"a",\n"b"', 'not a valid JSON array'],
  ['{"items": [\n"a",\n"b"\n]}', "jq -c '.'"],
  ['%PDF-1.4\n1\n\0\0', 'is binary'],
  [Buffer.from('"a"\n', 'utf16le'), '--encoding utf-16le'],
])('a file in no supported format costs no call (%#)', async (input, advice) => {
  const { model } = await createEchoFixture(input);
  const { code, stderr } = await hearsay(model, ['batch', 'Echo.', 'in.jsonl']);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(advice) });
  expect(model.requests).toEqual([]);
});

test('bytes that do not decode are reported, and --encoding then retries only those lines', async () => {
  const { model, answers } = await createEchoFixture(Buffer.from('"café"\n"tea"\n', 'latin1'));
  expect((await hearsay(model, WITH_OUT)).stderr).toMatch(/record 1: .*--encoding/);
  expect((await hearsay(model, [...WITH_OUT, '--encoding', 'windows-1252'])).code).toBe(0);
  expect([answers(), model.requests.length]).toEqual([['café', 'tea'], 3]);
});
