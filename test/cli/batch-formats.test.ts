import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCsv } from '../../src/cli/batch/csv.ts';
import { readJsonArray } from '../../src/cli/batch/json-array.ts';
import { scripted, writeFiles } from '../support/index.ts';
import { hearsay, jsonLines, utf16 } from './hearsay.ts';

async function* toChunks(text, size = 65_536) {
  yield* Readable.from(text.match(new RegExp(`.{1,${size}}`, 'gsu')) ?? []);
}

const parseCsv = (text, options = {}, size?) =>
  Array.fromAsync(readCsv(toChunks(text, size), { name: 'in.csv', warn() {}, ...options }));
const getContents = (records) => records.map(({ content }) => content.message ?? content);

async function createEchoFixture(files) {
  const model = (await scripted()).otherwise((request) => request.toolOutputs[0].text);
  writeFiles(model.workspace, files);
  return model;
}

test.each([
  ['semicolons', 'id;text\r\n1;a, b\r\n2;"c\r\nd"\r\n'],
  ['tabs and CR', 'id\ttext\r1\ta, b\r2\t"c\rd"'],
  ['a sep= line', 'sep=^\r\nid^text\r\n1^a, b\r\n2^"c\nd"'],
  ['empty rows and columns', '\n,,\nid,text,\n1,"a, b",\n,,\n\n2,"c\nd",\n,,\n'],
  ['a padded title', 'Report,\nid,text\n1,"a, b"\n2,"c\nd"'],
  ['a title and an empty row', 'Report, May\n\nid;text\n1;a, b\n2;"c\nd"'],
  ['spaces after commas', 'id , text\n1, "a, b"\n2, "c\nd"'],
])('CSV with %s gives the same records as clean CSV', async (_, text) => {
  expect(await parseCsv(text)).toMatchObject([
    { number: 1, id: '1', content: '{"id":"1","text":"a, b"}' },
    { number: 2, id: '2', content: '{"id":"2","text":"c\\nd"}' },
  ]);
});

test.each([
  ['a,a,,2\n1,2,3,4', ['{"a":"1","a_2":"2","column_3":"3","2":"4"}']],
  [',text\n0,a', ['{"column_1":"0","text":"a"}']],
  ['text\na; b\nc\nd', ['{"text":"a; b"}', '{"text":"c"}', '{"text":"d"}']],
  ['a,b\n5" disk\n"x" y,007', ['{"a":"5\\" disk","b":""}', '{"a":"\\"x\\" y","b":"007"}']],
  ['a,b\n1,2,3\n4,5', [expect.stringContaining('3 cells'), '{"a":"4","b":"5"}']],
])('no cell of %j is lost', async (text, expected) => {
  expect(getContents(await parseCsv(text))).toEqual(expected);
});

test('ambiguous or malformed CSV is rejected, and the error names the cause', async () => {
  const ambiguous = 'name\nDoe; J\nRoe; K';
  await expect(parseCsv(ambiguous)).rejects.toThrow('--header-row 2');
  expect(await parseCsv(ambiguous, { headerRow: 1 })).toHaveLength(2);
  expect(await parseCsv(ambiguous, { headerRow: 2 })).toHaveLength(1);
  await expect(parseCsv('Who,,What,\na,b,c,d\n1,2,3,4')).rejects.toThrow('--header-row 2');
  await expect(parseCsv('a,b\n1,2\n3,"x\n4,y')).rejects.toThrow('row 3 has a quote');
  await expect(parseCsv('a,b\n1,"x\n2,"y"\n')).rejects.toThrow('row 2 has a quote');
  await expect(parseCsv('a,b\n1,2', { idField: 'c' })).rejects.toThrow('columns are: a, b');
});

test('CSV cells round-trip with any delimiter and chunk size', async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'aé😀 ,;\t|"\n'), maxLength: 5 });
  const table = fc.array(fc.tuple(cell, cell), { maxLength: 60 });
  await fc.assert(
    fc.asyncProperty(table, fc.constantFrom(...',;\t|'), fc.nat(40), async (rows, mark, size) => {
      const quote = (text) => `"${text.replaceAll('"', '""')}"`;
      const lines = [['n', 'a', 'b'], ...rows.map((row, n) => [n, ...row.map(quote)])];
      const text = lines.map((line) => line.join(mark)).join('\r\n');
      expect(getContents(await parseCsv(text, {}, size + 1))).toEqual(
        rows.map(([a, b], n) => JSON.stringify({ n: String(n), a, b })),
      );
    }),
    { numRuns: 50 },
  );
});

test('JSON array elements round-trip with any indentation and chunk size', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.json()), fc.nat(2), fc.nat(40), async (items, indent, size) => {
      const values = items.map((item) => JSON.parse(item));
      const chunks = toChunks(JSON.stringify(values, null, indent), size + 1);
      const lines = await Array.fromAsync(readJsonArray(chunks, 'in.json'));
      expect(lines.map(({ text }) => JSON.parse(text))).toEqual(values);
    }),
    { numRuns: 50 },
  );
});

test.each([
  ['in.csv', (rows) => utf16(['number;text', ...rows.map((n) => `${n};é`)].join('\r\n'))],
  ['in.json', (rows) => JSON.stringify(rows.map((number) => ({ number, text: 'é' })))],
  ['in.json', (rows) => rows.map((number) => JSON.stringify({ number, text: 'é' })).join('\n')],
])('%s resumes, with --id-field and token counts (%#)', async (name, serialize) => {
  const model = await createEchoFixture({ [name]: serialize(['7', '8']) });
  const args = ['batch', 'Echo.', name, '--id-field', 'number', '--out', 'out.jsonl', '-j', '1'];
  const { code, stderr } = await hearsay(model, args);
  writeFiles(model.workspace, { [name]: serialize(['7', '8', '9']) });
  expect([code, (await hearsay(model, args)).code, model.requests.length]).toEqual([0, 0, 3]);

  const results = jsonLines(readFileSync(join(model.workspace, 'out.jsonl'), 'utf8'));
  expect(results).toMatchObject(
    ['7', '8', '9'].map((id) => ({ id, answer: `{"number":"${id}","text":"é"}` })),
  );
  const [input, output] = stderr.match(/[\d,]+(?= \w+put token)/g).map((n) => +n.replace(',', ''));
  expect(input).toBeGreaterThan(0);
  expect(input + output).toBe(results[0].tokens + results[1].tokens);
});

test.each([
  [[], '[{"id": 12345678901234567890}]', [{ id: '12345678901234567890' }]],
  [[], '[1, 2]\n[3]\n', [{ answer: '[1, 2]' }, { answer: '[3]' }]],
  [['--format', 'jsonl'], '[1, 2]', [{ answer: '[1, 2]' }]],
  [['--format', 'csv'], 'ID,a\n1,2', [{ id: '1', answer: '{"ID":"1","a":"2"}' }]],
  [['--id-field', 'n'], '{"id":1}', [{ error: { code: 'invalid_input' } }]],
])('standard input with %j reads %j', async (flags, input, expected) => {
  const model = await createEchoFixture({});
  const { stdout } = await hearsay(model, ['batch', 'Echo.', '-', ...flags], { input });
  expect(jsonLines(stdout)).toMatchObject(expected);
});

test('a directory resumes by path, and skips symlinks, hidden files and its own output', async () => {
  const model = await createEchoFixture({
    'mail/b.eml': 'b',
    'mail/sub/c.eml': utf16('c'),
    'mail/d.pdf': '%PDF-1.4',
    'mail/.env': 'CANARY',
  });
  symlinkSync('.env', join(model.workspace, 'mail/link.eml'));
  const args = ['batch', 'Echo.', 'mail', '--out', 'mail/out.jsonl', '-j', '1'];
  const { code, stderr } = await hearsay(model, args);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Skipped "link.eml".*d\.pdf.*PDF/s)]);

  writeFiles(model.workspace, { 'mail/a.eml': 'a', 'mail/d.pdf': 'd' });
  expect([(await hearsay(model, args)).code, model.requests.length]).toEqual([0, 4]);
  const results = jsonLines(readFileSync(join(model.workspace, 'mail/out.jsonl'), 'utf8'));
  expect(results.map(({ id, answer }) => `${id} ${answer}`)).toEqual([
    'b.eml b',
    'sub/c.eml c',
    'a.eml a',
    'd.pdf d',
  ]);

  writeFiles(model.workspace, { 'mail/b.eml': 'edited' });
  expect((await hearsay(model, args)).stderr).toContain('"b.eml" has changed');
});
