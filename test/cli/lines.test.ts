import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_LINE_CHARS, readLines } from '../../src/cli/batch/lines.ts';
import { utf16 } from './hearsay.ts';

async function collectLines(bytes, size) {
  const chunks = [];
  for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
  return Array.fromAsync(readLines(Readable.from(chunks)));
}

test('lines and their numbers survive any ending, encoding and chunking', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'aé😀 \u2028'), maxLength: 6 });
  const encode = fc.constantFrom(Buffer.from, utf16, (all) => utf16(all).swap16());
  const ending = fc.constantFrom('\n', '\r\n', '\r');
  await fc.assert(
    fc.property(fc.array(text), ending, encode, fc.nat(6), async (texts, end, toBytes, size) => {
      const expected = texts.map((line, index) => ({ number: index + 1, text: line.trim() }));
      expect(await collectLines(toBytes(texts.join(end)), size + 2)).toEqual(
        expected.filter((line) => line.text),
      );
    }),
  );
});

test('a line past the limit is dropped, and the next is read', async () => {
  const bytes = Buffer.from(`${'x'.repeat(MAX_LINE_CHARS + 1)}\nnext`);
  expect(await collectLines(bytes, 65_536)).toEqual([
    { number: 1, text: undefined },
    { number: 2, text: 'next' },
  ]);
});
