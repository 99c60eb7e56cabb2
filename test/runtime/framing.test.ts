import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { serializeMessage } from '../../src/runtime/framing.ts';
import { readLines } from '../../src/util/lines.ts';

const text = fc.string({
  unit: fc.constantFrom(
    'a',
    '\u2028',
    '\u2029',
    '\u0085',
    '\r',
    '\n',
    '\\',
    'ud83d',
    '😀',
    '\ud83d',
    '\ude00',
    '日',
    '"',
  ),
});

test('any text survives any chunking, with each lone surrogate replaced', async () => {
  await fc.assert(
    fc.property(fc.array(text), fc.integer({ min: 1, max: 9 }), async (texts, size) => {
      const bytes = Buffer.from(texts.map((value) => serializeMessage({ value })).join(''));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      );
      const input = Readable.from(chunks, { objectMode: false });
      const received = [];
      readLines(input, (line) => received.push(JSON.parse(line).value));
      await finished(input);
      expect(received).toEqual(texts.map((value) => value.toWellFormed()));
    }),
  );
});
