import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fitInline, INLINE_BYTES } from '../../src/input/overflow.ts';
import { failure, message } from '../support/index.ts';

const texts = fc.array(
  fc
    .tuple(fc.constantFrom('a', 'é', '日', '😀'), fc.integer({ min: 0, max: 250_000 }))
    .map(([unit, count]) => `<${unit.repeat(count)}>`),
  { minLength: 1, maxLength: 5 },
);

test.each(['file', 'truncate'])(
  'with %s, everything fits, and each text is unchanged, saved or reported',
  async (overflow) => {
    const property = fc.property(texts, async (originals) => {
      const saved = [];
      const save = async (text) => `/inbox/${saved.push(text)}`;
      const { messages: fitted, notices } = await fitInline(
        originals.map((text) => message(text)),
        overflow,
        save,
      );

      const changed = originals.filter((text, index) => fitted[index].content !== text);
      expect(Buffer.byteLength(fitted.map(({ content }) => content).join(''))).toBeLessThanOrEqual(
        INLINE_BYTES,
      );
      expect(changed.length > 0).toBe(Buffer.byteLength(originals.join('')) > INLINE_BYTES);
      expect(notices).toHaveLength(changed.length);
      expect(saved).toEqual(overflow === 'file' ? changed : []);
      for (const { content } of fitted) expect(content).toMatch(/^<[^\uFFFD]*>$/);
    });
    await fc.assert(property, { numRuns: 40 });
  },
);

test('too many messages to shorten are refused', async () => {
  const many = Array(1000).fill(message('x'.repeat(1000)));
  expect((await failure(fitInline(many, 'truncate', undefined))).message).toContain('Join them');
});
