import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { ExternalMessage, ImageInput, TextInput, toWireTurnInput } from 'codex-hearsay';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createTempDirectory, failure, message, PNG, PNG_URL } from '../support/index.ts';

describe('names', () => {
  test.each(['', '   ', '\n', 7, null, undefined])('%j is refused', async (toolName) => {
    const error = await failure(() => new ExternalMessage({ toolName, content: 'x' }));
    expect(error.message).toBe('ExternalMessage.toolName must be a nonempty string');
  });

  test('are trimmed, and no namespace is null', () => {
    const wire = toWireTurnInput(
      new ExternalMessage({ toolName: ' grep', namespace: ' ', content: 'x' }),
    );
    expect(wire).toEqual({ input: [], toolOutput: { name: 'grep', namespace: null, output: 'x' } });
  });
});

describe('toWireTurnInput', () => {
  test('converts user input to wire items', () => {
    expect(toWireTurnInput(['a', new TextInput('b'), new ImageInput(PNG_URL)])).toEqual({
      input: [
        { type: 'text', text: 'a', text_elements: [] },
        { type: 'text', text: 'b', text_elements: [] },
        { type: 'image', url: PNG_URL },
      ],
      toolOutput: null,
    });
  });

  test.each([
    ['nothing', [], 'empty'],
    ['a mix', ['a', message('b')], 'thread.run'],
    ['a promise', Promise.resolve(message('b')), 'await it'],
    [
      'an object that only looks like a message',
      { toolName: 'a', content: 'b' },
      'must be a string',
    ],
    ['a remote image', new ImageInput('https://example.invalid/a.png'), 'data: URL'],
  ])('refuses %s', async (_, input, expected) => {
    expect((await failure(() => toWireTurnInput(input))).message).toContain(expected);
  });

  test('never puts a message among the user items, also after JSON', async () => {
    const name = fc.string({ minLength: 1 }).filter((text) => text.trim() !== '');
    await fc.assert(
      fc.property(name, fc.string({ unit: 'binary' }), (toolName, content) => {
        const revived = JSON.parse(JSON.stringify(new ExternalMessage({ toolName, content })));
        expect(toWireTurnInput(revived)).toEqual({
          input: [],
          toolOutput: { name: toolName.trim(), namespace: null, output: content },
        });
      }),
    );
  });
});

test('a message cannot become a string', async () => {
  const data = message('x');
  for (const convert of [
    () => `${data}`,
    () => String(data),
    () => [data].join(),
    () => 'a'.concat(data),
  ]) {
    expect((await failure(convert)).message).toContain('cannot become a string');
  }
});

test('a message cannot be changed, directly or through its constructor argument', () => {
  const content = [{ type: 'input_text', text: 'a' }];
  const data = message(content);
  content[0].text = 'b';
  expect(data.content).toEqual([{ type: 'input_text', text: 'a' }]);
  expect(() => Object.assign(data, { toolName: 'other' })).toThrow(TypeError);
  expect(() => Object.assign(data.content[0], { text: 'c' })).toThrow(TypeError);
});

test.each([
  [{ a: 1 }, 'fromJson'],
  [[{ type: 'text', text: 'a' }], 'content[0]'],
  [[{ type: 'input_image', image_url: 'https://example.invalid/a.png' }], 'data: URL'],
])('content %j is refused', async (content, expected) => {
  expect((await failure(() => message(content))).message).toContain(expected);
});

describe('fromFile', () => {
  const text = 'café 日本 😀\r\nend';
  const utf16 = Buffer.from(`\uFEFF${text}`, 'utf16le');
  const read = (bytes, name = 'ci run.log', options = {}) => {
    const path = join(createTempDirectory(), name);
    writeFileSync(path, bytes);
    return ExternalMessage.fromFile(path, options);
  };

  test.each([
    ['UTF-8', Buffer.from(text)],
    ['UTF-8 with a BOM', Buffer.from(`\uFEFF${text}`)],
    ['UTF-16LE', utf16],
    ['UTF-16BE', Buffer.from(utf16).swap16()],
  ])('reads %s', async (_, bytes) => {
    expect(await read(bytes)).toMatchObject({ toolName: 'ci_run_log', content: text, repairs: [] });
  });

  test('reports undecodable bytes, and accepts an explicit encoding', async () => {
    const latin = Buffer.from('café', 'latin1');
    expect(await read(latin)).toMatchObject({
      content: 'caf\uFFFD',
      repairs: [expect.stringContaining('set the encoding')],
    });
    expect(await read(latin, 'a', { encoding: 'windows-1252' })).toMatchObject({
      content: 'café',
      repairs: [],
    });
  });

  test('detects an image by its content, whatever its name', async () => {
    const image = [{ type: 'input_image', image_url: PNG_URL }];
    for (const name of ['shot.PNG', 'shot', 'shot.jpg', 'shot.txt']) {
      expect((await read(PNG, name)).content).toEqual(image);
    }
    expect((await ExternalMessage.fromBytes(PNG, { toolName: 'a' })).content).toEqual(image);
    expect((await read('Not Found', 'shot.png')).content).toBe('Not Found');
  });

  test.each([
    ['application/pdf', Buffer.from('%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n')],
    ['application/pdf', Buffer.from('%PDF-1.7\n%\xe2\xe3\xcf\xd3\n', 'latin1')],
    ['application/gzip', gzipSync('text')],
    ['application/zstd', Buffer.from('28b52ffd2004210101', 'hex')],
  ])('refuses %s and names the type', async (type, bytes) => {
    expect(await failure(read(bytes, 'report'))).toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining(type),
    });
  });

  test.each(['BMW', 'GIF is a format', 'MZ', 'ID3', '<?xml version="1.0"?>', 'BEGIN:VCALENDAR'])(
    'text that starts like a signature stays text: %s',
    async (start) => {
      const bytes = Buffer.from(`${start} \x1b[31mcafé\r\n`, 'latin1');
      expect((await read(bytes)).content).toBe(`${start} \x1b[31mcaf\uFFFD\r\n`);
    },
  );

  test('names the cause for a binary file, a missing one and an unknown encoding', async () => {
    expect(await failure(read(Buffer.from('<?xml version="1.0"?>', 'utf16le')))).toMatchObject({
      parameter: 'encoding',
      message: expect.not.stringContaining('--'),
    });
    expect((await failure(ExternalMessage.fromFile('no such file'))).message).toContain('ENOENT');
    expect((await failure(read('a', 'a', { encoding: 'utf-9' }))).message).toContain(
      'not an encoding',
    );
  });

  test('refuses 300 MB', async () => {
    const path = join(createTempDirectory(), 'huge.log');
    writeFileSync(path, '');
    truncateSync(path, 300 * 2 ** 20);
    expect((await failure(ExternalMessage.fromFile(path))).code).toBe('input_too_large');
    expect((await failure(() => message('x'.repeat(300 * 2 ** 20)))).code).toBe('input_too_large');
  });
});

test('fromBytes accepts each byte type, and refuses an endless stream', async () => {
  const source = { toolName: 'page' };
  const [whole, streamed] = [new Response('café'), new Response('café')];
  for (const bytes of [Buffer.from('café'), await whole.arrayBuffer(), streamed.body]) {
    expect((await ExternalMessage.fromBytes(bytes, source)).content).toBe('café');
  }
  expect((await failure(ExternalMessage.fromBytes('café', source))).code).toBe('invalid_input');

  const chunk = Buffer.alloc(2 ** 24);
  const endless = new ReadableStream({ pull: (stream) => stream.enqueue(chunk) });
  expect((await failure(ExternalMessage.fromBytes(endless, source))).code).toBe('input_too_large');
});

test('fromJson accepts JSON values only', async () => {
  expect(ExternalMessage.fromJson({ a: [1], b: {}, c: new URL('a:b') }, 'hook').content).toBe(
    '{"a":[1],"b":{},"c":"a:b"}',
  );
  for (const value of [undefined, 1n, Promise.resolve(), { a: new Map([[1, 2]]) }]) {
    expect((await failure(() => ExternalMessage.fromJson(value, 'hook'))).code).toBe(
      'invalid_input',
    );
  }
});

test.each([
  ['Uint8Array', Uint8Array.of(1)],
  ['Float64Array', Float64Array.of(1)],
  ['Buffer', Buffer.from('a')],
  ['RegExp', /a/],
  ['Map', Object.assign(new Map([[1, 2]]), { label: 'a' })],
  ['Readable', Readable.from(['a'])],
  ['Headers', new Headers({ a: 'b' })],
])('fromJson refuses a %s', async (name, value) => {
  const error = await failure(() => ExternalMessage.fromJson({ field: value }, 'hook'));
  expect(error.message).toContain(`"field" is of the class ${name}`);
});

test("fromJson keeps an error's message and fields", () => {
  const { content } = ExternalMessage.fromJson(
    Object.assign(new Error('no'), { status: 404 }),
    'a',
  );
  expect(JSON.parse(content)).toEqual({ name: 'Error', message: 'no', status: 404 });
});

test('fromTurn accepts an empty answer, and refuses a missing one', async () => {
  expect(
    ExternalMessage.fromTurn({ finalResponse: '', status: 'completed' }, 'child').content,
  ).toBe('');
  const error = await failure(() =>
    ExternalMessage.fromTurn({ finalResponse: null, status: 'interrupted' }, 'child'),
  );
  expect(error.code).toBe('no_answer');
});

test('fromMcpResult keeps every kind of block', () => {
  const data = PNG.toString('base64');
  const link = { type: 'resource_link', uri: 'file:///a', name: 'a' };
  const document = { type: 'resource', resource: { uri: 'file:///b', text: 'body' } };
  const picture = { type: 'resource', resource: { uri: 'file:///c', mimeType: 'image/png' } };
  const blocks = [
    { type: 'text', text: 'hi' },
    { type: 'image', mimeType: 'image/png', data },
    link,
    document,
  ];
  const { content } = ExternalMessage.fromMcpResult(
    {
      isError: true,
      structuredContent: { n: 1 },
      content: [...blocks, { ...picture, resource: { ...picture.resource, blob: data } }],
    },
    { toolName: 'search' },
  );
  expect(content.map((item) => item.text ?? item.image_url)).toEqual([
    '{"isError":true}',
    'hi',
    PNG_URL,
    ...[link, document, picture].map((block) => JSON.stringify(block)),
    PNG_URL,
    '{"structuredContent":{"n":1}}',
  ]);
});

test('a stray NUL does not make a log binary, and text in UTF-16 with no byte order mark is refused', async () => {
  const read = (bytes) => ExternalMessage.fromBytes(bytes, { toolName: 'log' });
  const log = `BMW build\0\n${'\x1b[32mok\x1b[0m test passed\n'.repeat(20)}`;
  expect((await read(Buffer.from(log))).content).toBe(log);
  for (const text of [log.slice(3), 'Сборка не удалась.\n', '構築に失敗しました。\n'])
    await expect(read(Buffer.from(text, 'utf16le'))).rejects.toThrow('is binary');
});
