import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { escapeText, toEscapedJson } from '../../src/cli/escape.ts';

const pieces = [...'\x1b\x9b\x85\x7f\0\r\n\t :#[a\\"\u2028\u200b\u00a0😀', '::', '##['];
const hostile = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30 });

function expectEscaped(text) {
  for (const line of text.split(/\r?\n/)) {
    expect(line.replaceAll('\t', '')).not.toMatch(/\p{Cc}|##\[/u);
    expect(line.trimStart().startsWith('::')).toBe(false);
  }
}

test('no text acts on a terminal or a runner', async () => {
  await fc.assert(
    fc.property(hostile, (text) => expectEscaped(escapeText(text, true))),
    { numRuns: 3000 },
  );
});

test('JSON is escaped, and parses back exactly', async () => {
  await fc.assert(
    fc.property(hostile, (text) => {
      const json = toEscapedJson({ [text]: text });
      expectEscaped(json);
      expect(JSON.parse(json)).toEqual({ [text]: text });
    }),
  );
});

test('a workflow command is escaped without GITHUB_ACTIONS, as in a container on a runner', () => {
  expect(escapeText(' ::Add-Mask::x\n::error file=a::b\nsee ##[group]c', false)).toBe(
    ' : :Add-Mask::x\n: :error file=a::b\nsee ## [group]c',
  );
});

test('off a runner, ordinary text is untouched', () => {
  const text = '::before {}\r\n\tcafé 👩‍💻 ##[x]\n';
  expect(escapeText(text, false)).toBe(text);
});
