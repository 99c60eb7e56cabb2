import { expect, test } from 'vitest';
import { hearsay, jsonLines } from '../cli/hearsay.ts';
import { scripted, writeFiles } from '../support/index.ts';
import { SECRET } from './documents.ts';

test('run --sanitize redacts granted values and keeps links to --allow-host', async () => {
  const model = await scripted();
  const answer = `@org 1 ![a](https://a.example/${SECRET}) https://github.com/a`;
  model.script(answer, answer);
  const args = ['run', 'Review.', '--env', 'TOKEN', '--env', 'CI=1'];
  const options = { input: 'diff', env: { TOKEN: SECRET } };

  const sanitized = await hearsay(
    model,
    [...args, '--sanitize', '--allow-host', 'github.com'],
    options,
  );

  expect(sanitized.stdout).toBe(
    '`@org` 1 a (`https://a.example/[redacted]`) <https://github.com/a>\n',
  );
  expect((await hearsay(model, args, options)).stdout).toBe(`${answer}\n`);
});

test('ask --sanitize covers every string of a typed answer', async () => {
  const model = await scripted();
  const schema = { type: 'object', properties: { note: { type: 'string' } }, required: ['note'] };
  writeFiles(model.workspace, { 'schema.json': JSON.stringify(schema) });
  model.script(JSON.stringify({ note: '@org' }));

  const args = ['ask', 'Label.', '--sanitize', '--schema', 'schema.json', '--json'];
  const { stdout } = await hearsay(model, args, { input: 'issue' });

  expect(JSON.parse(stdout)).toMatchObject({
    output: { note: '`@org`' },
    finalResponse: '{"note":"`@org`"}',
  });
});

test('batch --sanitize covers each answer, and does not resume unsanitized output', async () => {
  const model = await scripted();
  writeFiles(model.workspace, { 'in.jsonl': '"one"\n' });
  model.script('@org', '@org');
  const args = ['batch', 'Label.', 'in.jsonl'];

  const { stdout } = await hearsay(model, [...args, '--sanitize']);

  expect(jsonLines(stdout)).toMatchObject([{ answer: '`@org`' }]);
  expect((await hearsay(model, [...args, '-o', 'out.jsonl'])).code).toBe(0);
  expect((await hearsay(model, [...args, '-o', 'out.jsonl', '--sanitize'])).code).toBe(2);
});

test.each([
  [['--allow-host', 'github.com']],
  [['--sanitize', '--allow-host', 'https://github.com']],
])('rejects %j before any model call', async (flags) => {
  const model = await scripted();
  const result = await hearsay(model, ['ask', 'Review.', ...flags], { input: 'diff' });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('--allow-host') });
  expect(model.requests).toEqual([]);
});
