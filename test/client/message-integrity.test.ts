import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { crc32, deflateSync } from 'node:zlib';
import { ExternalMessage, ImageInput, LocalImageInput } from 'codex-hearsay';
import { callDirectly, runCommand, say } from 'codex-hearsay/testing';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  DELIVERIES_AND_MODELS,
  failure,
  message,
  PNG,
  PNG_URL,
  scripted,
  scriptedThread,
} from '../support/index.ts';

const LIMIT = 400 * 1024;
const getCodes = ({ notices }) => notices.map(({ code }) => code);
const getLastText = (model) => model.lastRequest.toolOutputs.at(-1).text;

/** Text in any script, repeated up to a size anywhere from nothing to the limit. */
const anyText = fc
  .tuple(
    fc.string({ unit: 'binary', minLength: 1, maxLength: 40 }),
    fc.oneof(fc.nat(200), fc.integer({ min: LIMIT / 10, max: LIMIT })),
  )
  .map(([unit, bytes]) => unit.repeat(bytes / Buffer.byteLength(unit)));

describe.each(DELIVERIES_AND_MODELS)(
  '$delivery delivery, code mode $codeMode',
  ({ delivery, codeMode }) => {
    const setup = { model: { codeMode }, client: { delivery } };

    test('the model gets byte for byte what was given', async () => {
      const model = await scripted({ codeMode });
      const codex = model.codex({ delivery });
      const examples = [
        '',
        ' ',
        '\0',
        '\uFEFF\u2028\u2029\r\n',
        'a'.repeat(LIMIT),
        '😀'.repeat(LIMIT / 4),
        '\x01"'.repeat(LIMIT / 2),
      ];
      await fc.assert(
        fc.property(anyText, async (text) => {
          const result = await codex.ask('Read.', message(text));
          expect(model.lastRequest.toolOutputs.map((output) => output.text === text)).toEqual([
            true,
          ]);
          expect(result.notices).toEqual([]);
        }),
        { numRuns: 30, examples: examples.map((text) => [text]) },
      );
    });

    test('a large message is still complete after a resume, and so is a new one', async () => {
      const { model, codex, thread } = await scriptedThread(setup);
      const [before, after] = ['é'.repeat(100_000), 'b'.repeat(200_000)];
      await thread.run(message([{ type: 'input_text', text: before }]));
      await codex.close();
      await (await model.codex({ delivery }).resumeThread(thread.id)).run(message(after));
      const texts = model.lastRequest.toolOutputs.map(({ text }) => text);
      expect(texts.map((text) => [before, after].indexOf(text))).toEqual([0, 1]);
    });

    test('a compaction at the start of the turn does not drop the messages', async () => {
      const { model, thread } = await scriptedThread({
        ...setup,
        grant: 'none',
        config: { model_auto_compact_token_limit: 50_000 },
      });
      model.script(say('Long.', { inputTokens: 60_000 }));
      model.otherwise((request) =>
        request.isCompaction ? 'Summary.' : `Saw ${request.toolOutputs.map(({ text }) => text)}`,
      );
      await thread.run('Fill the context.');

      const result = await thread.run(['Compare.', message('A'), message('B')]);
      expect(result.finalResponse).toBe('Saw A,B');
      expect(getCodes(result)).toEqual(['history_compacted', 'message_resent']);
    });

    test('a compaction after a response that made no item is not reported as a loss', async () => {
      const { model, thread } = await scriptedThread(setup);
      model.script({ ...callDirectly('no_such_tool'), inputTokens: 5_000_000 });
      const result = await thread.run(['Read.', message('ONCE')]);
      expect([result.delivered, ...getCodes(result)]).toEqual(['yes', 'history_compacted']);
    });

    test('an image arrives, and one that Codex cannot decode is reported', async () => {
      const { model, thread } = await scriptedThread(setup);
      const image = (image_url) => message([{ type: 'input_image', image_url }]);
      expect(getCodes(await thread.run(image(PNG_URL)))).toEqual([]);
      expect(model.lastRequest.toolOutputs.at(-1).item.output).toContainEqual(
        expect.objectContaining({ image_url: PNG_URL }),
      );

      expect(getCodes(await thread.run(image(PNG_URL.slice(0, 70))))).toEqual(['media_dropped']);
      expect(JSON.stringify(model.lastRequest.toolOutputs.at(-1).item)).not.toContain(
        'input_image',
      );
    });
  },
);

test('a native message is kept across a compaction', async () => {
  const { model, thread } = await scriptedThread({ client: { delivery: 'native' } });
  await thread.run(['Read.', message('KEPT')]);
  await thread.compact();
  await thread.run('And now?');
  expect(model.requests.map(({ isCompaction }) => isCompaction)).toEqual([false, true, false]);
  expect(getLastText(model)).toBe('KEPT');
});

test('a message that every compaction drops is an error, never an answer made without it', async () => {
  const { thread } = await scriptedThread({
    grant: 'none',
    config: { model_auto_compact_token_limit: 10_000 },
  });
  const error = await failure(thread.run(['Read.', message('word '.repeat(50_000))]));
  expect(error).toMatchObject({
    code: 'context_full',
    delivered: 'unknown',
    result: { finalResponse: null },
  });
});

test('an image in an instruction is checked too', async () => {
  const codex = (await scripted()).codex();
  expect(getCodes(await codex.ask(new ImageInput(PNG_URL), []))).toEqual([]);
  expect(getCodes(await codex.ask(new ImageInput(PNG_URL.slice(0, 70)), []))).toEqual([
    'media_dropped',
  ]);
  expect((await failure(codex.ask(new LocalImageInput('missing.png'), []))).message).toContain(
    'missing.png',
  );
});

test('audio for a model that takes none is reported', async () => {
  const model = await scripted();
  const header = 'UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==';
  const result = await model
    .codex()
    .ask(
      'Listen.',
      message([{ type: 'input_audio', audio_url: `data:audio/wav;base64,${header}` }]),
    );
  expect(result.notices).toMatchObject([
    { code: 'media_dropped', message: expect.stringContaining('takes no audio') },
  ]);
  expect(JSON.stringify(model.lastRequest.input)).not.toContain('input_audio');
});

test('a lone surrogate and a name that the API would refuse are repaired, with notices', async () => {
  const model = await scripted();
  const half = 'a😀'.slice(0, 2);
  const result = await model.codex().ask(half, message(half, 'build log (v2)'));
  expect(model.lastRequest.texts('user')).toEqual(['a\uFFFD']);
  expect(model.lastRequest.toolOutputs).toMatchObject([{ name: 'build_log_v2_', text: 'a\uFFFD' }]);
  expect(getCodes(result)).toEqual(Array(3).fill('text_repaired'));
});

test('line separators in an answer arrive intact', async () => {
  const model = await scripted();
  model.script('a\u2028b\u2029😀');
  expect((await model.codex().ask('Say.', [])).finalResponse).toBe('a\u2028b\u2029😀');
});

test('an agent finds one line in the middle of a 50 MB log, cannot change it, and the file is removed on close', async () => {
  const { model, thread } = await scriptedThread({ grant: { write: ['.'] } });
  const filler = 'INFO all is well 😀\n'.repeat(1_200_000);
  const log = `FIRST\n${filler}ERROR the needle\n${filler}LAST\n`;
  const path = join(model.root, 'ci.log');
  writeFileSync(path, log);

  let copy: string;
  model.script(
    ({ toolOutputs }) => {
      copy = /in the file (.+)\]/.exec(toolOutputs[0].text)[1];
      return runCommand(
        `exec 2>/dev/null; chmod u+w ${copy}; echo x >> ${copy}; rm ${copy}; grep ERROR ${copy}; wc -c < ${copy}`,
      );
    },
    ({ toolOutputs }) => toolOutputs.at(-1).text,
  );
  const result = await thread.run(['Find the error.', await ExternalMessage.fromFile(path)]);

  expect(result.finalResponse).toContain(`ERROR the needle\n${Buffer.byteLength(log)}\n`);
  expect(model.requests[0].toolOutputs[0].text).toMatch(/^FIRST\n.*\nLAST\n$/s);
  expect(getCodes(result)).toEqual(['text_moved']);
  expect(existsSync(copy)).toBe(true);
  await thread.close();
  expect(existsSync(copy)).toBe(false);
});

test('where no file can be read, too much text is an error unless truncation is allowed', async () => {
  const model = await scripted();
  const codex = model.codex();
  const data = message(`<${'x'.repeat(LIMIT)}>`);
  expect(await failure(codex.ask('Read.', data))).toMatchObject({
    code: 'input_too_large',
    delivered: 'no',
  });
  expect(model.requests).toEqual([]);

  expect(getCodes(await codex.ask('Read.', data, { overflow: 'truncate' }))).toEqual([
    'text_truncated',
  ]);
  expect(getLastText(model)).toMatch(
    /^<x+\n\n\[The middle of 409602 bytes is left out.*\]\n\nx+>$/,
  );
});

test('preview shows the turn without calling the model or exposing the thread', async () => {
  const { model, thread } = await scriptedThread({ sandbox: 'workspace-write' });
  expect(await thread.preview([message('x', 'a b'), 'Read.'])).toMatchObject({
    delivery: 'paired',
    user: [{ text: 'Read.' }],
    messages: [{ toolName: 'a_b' }],
    access: { under: 'grant' },
  });
  expect([model.requests.length, thread.exposure.exposed, thread.access.under]).toEqual([
    0,
    false,
    'sandbox',
  ]);
});

/** A black PNG, at one bit a pixel. */
function createPng(width, height) {
  const createChunk = (type, data) => {
    const chunk = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    chunk.writeUInt32BE(data.length);
    chunk.writeUInt32BE(crc32(chunk.subarray(4, -4)), chunk.length - 4);
    return chunk;
  };
  const header = Buffer.alloc(13);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  header[8] = 1;
  return Buffer.concat([
    PNG.subarray(0, 8),
    createChunk('IHDR', header),
    createChunk('IDAT', deflateSync(Buffer.alloc((Math.ceil(width / 8) + 1) * height))),
    createChunk('IEND', Buffer.alloc(0)),
  ]);
}

test('a downscaled image is reported with the original size and the size that was sent', async () => {
  const model = await scripted();
  const image_url = `data:image/png;base64,${createPng(1280, 8000).toBase64()}`;
  const result = await model.codex().ask('Read.', message([{ type: 'input_image', image_url }]));
  const { output } = model.lastRequest.toolOutputs[0].item;
  const sent = Buffer.from(output.find((item) => item.image_url).image_url.split(',')[1], 'base64');
  const sentSize = `${sent.readUInt32BE(16)}×${sent.readUInt32BE(20)}`;
  expect(result.notices).toMatchObject([
    { code: 'image_downscaled', message: expect.stringContaining(`1280×8000 to ${sentSize}`) },
  ]);
});

test('a local image beside a message is read once', async () => {
  const model = await scripted();
  const path = join(model.root, 'image.png');
  // A second read of a named pipe would wait for a second writer.
  execFileSync('mkfifo', [path]);
  const result = model.codex().ask(new LocalImageInput(path), message('data'));
  await writeFile(path, PNG);
  expect((await result).notices).toEqual([]);
  expect(JSON.stringify(model.lastRequest.input)).toContain(PNG_URL);
});

test('many small content parts arrive complete, or count against the size limit', async () => {
  const model = await scripted();
  const ask = (count) =>
    model.codex().ask('Read.', message(Array(count).fill({ type: 'input_text', text: '#' })));
  const countSent = () =>
    JSON.stringify(model.lastRequest.toolOutputs[0].item).split('#').length - 1;
  expect(getCodes(await ask(200_000))).toEqual(['text_repaired']);
  expect(countSent()).toBe(200_000);
  expect(getCodes(await ask(LIMIT / 4))).toEqual([]);
  expect(countSent()).toBe(LIMIT / 4);
  expect(await failure(ask(300_000))).toMatchObject({
    code: 'input_too_large',
    parameter: 'overflow',
  });
});

test.runIf(process.platform === 'linux')(
  'a failed write of a large message leaves no file',
  async () => {
    const { model, thread } = await scriptedThread();
    const createLarge = (megabytes) => message('x'.repeat(megabytes * 2 ** 20));
    await thread.run(createLarge(1));
    const directory = dirname(/in the file (.+)\]/.exec(getLastText(model))[1]);
    const files = readdirSync(directory);

    // A file size limit fails a write partway, as a full disk does.
    const setLimit = (bytes) =>
      execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
    setLimit(2 * 2 ** 20);
    const error = await failure(thread.run([createLarge(1), createLarge(3)])).finally(() =>
      setLimit('unlimited'),
    );
    expect(error).toMatchObject({ code: 'system_error', delivered: 'no' });
    expect(readdirSync(directory)).toEqual(files);
    expect(getCodes(await thread.run(createLarge(3)))).toEqual(['text_moved']);
  },
);
