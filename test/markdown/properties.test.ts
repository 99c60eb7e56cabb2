import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { sanitizeMarkdown } from '../../src/markdown/index.ts';
import { documents, HOST, SECRET } from './documents.ts';
import { findViolations, render } from './rendering.ts';

const sanitize = (markdown) =>
  sanitizeMarkdown(markdown, { allowedHosts: [HOST], secrets: [SECRET] });
const assertProperty = (arbitrary, predicate) =>
  fc.assert(fc.property(arbitrary, predicate), { seed: 13, numRuns: 1500 });

test('control: the second parser finds violations in most unsanitized documents', async () => {
  const samples = await fc.sample(documents, { seed: 13, numRuns: 200 });
  const unsafe = samples.filter((markdown) => findViolations(markdown, HOST).length > 0);
  expect(unsafe.length).toBeGreaterThan(100);
});

test('the rendered output loads nothing, links nowhere else, mentions nobody and has no secret', async () => {
  await assertProperty(documents, (markdown) => {
    const output = sanitize(markdown);
    const html = render(output);
    expect(findViolations(output, HOST, html)).toEqual([]);
    expect(output + html.replace(/<[^>]*>/g, '')).not.toContain(SECRET);
  });
});

test('sanitizing twice changes nothing', async () => {
  await assertProperty(documents, (markdown) => {
    const output = sanitize(markdown);
    expect(sanitize(output)).toBe(output);
  });
});

test('a word is rendered as text wherever it was', async () => {
  await assertProperty(fc.tuple(documents, documents), ([before, after]) => {
    // Longer than any language name, and spaced so that it is no part of an allowed URL.
    const word = 'Pneumonoultramicroscopic';
    const html = render(sanitizeMarkdown(`${before} ${word} ${after}`));
    expect(html.replace(/<[^>]*>/g, '')).toContain(word);
  });
});
