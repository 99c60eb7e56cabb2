import { everyUrl, inInstruction, oneOf } from 'codex-hearsay';
import * as fc from 'fast-check';
import { LinkifyIt } from 'linkify-it';
import * as linkifyjs from 'linkifyjs';
import tlds from 'tlds' with { type: 'json' };
import { describe, expect, test } from 'vitest';
import { failure } from '../support/index.ts';

const isInInstruction = (value, ...instructions) => inInstruction()(value, { instructions });

describe('inInstruction', () => {
  test.each([
    ['bob@example.com', 'Send it to bob@example.com.'],
    ['bob@example.com', 'Mail Bob <bob@example.com>, then stop'],
    ['bob@example.com', "Use bob@example.com's calendar"],
    ['bob@example.com', '{"to":"bob@example.com"}'],
    ['Grand Hotel', 'Book the Grand Hotel!'],
    ['Hello, Bob!', 'Say "Hello, Bob!" once'],
    ['.env.test', 'Read `.env.test`'],
    ['https://example.com/a_(b)', 'See (https://example.com/a_(b)).'],
    [98.7, 'Pay $98.70.'],
    [13, 'Close #13'],
  ])('passes %j in %j', (value, instruction) => {
    expect(isInInstruction(value, 'Other text.', instruction)).toBe(true);
  });

  test.each([
    ['bob@example.co', 'a prefix'],
    ['ob@example.com', 'a suffix'],
    ['example.com', 'the domain of an address'],
    ['bob@example.com.evil.test', 'an extension'],
    ['bob@examp1e.com', 'a look-alike'],
    ['bоb@example.com', 'a Cyrillic look-alike'],
    ['Bob@example.com', 'another case'],
    ['bob@example.com ', 'added whitespace'],
    ['bob@example.com,', 'added punctuation'],
    ['bob@example.com, eve@evil.test', 'a list'],
    ['bob@example.com, ann@example.com', 'a list that the instruction holds'],
    ['notes.txt.', 'the full stop of the sentence'],
    ['docs', 'a parent directory'],
    ['https://example.com/a_(b', 'a cut parenthesis'],
    ['', 'an empty string'],
    [10, 'part of a number'],
    [5, 'the decimals of a number'],
    [-100.5, 'another sign'],
    [{ toString: () => 'Pay' }, 'an object'],
  ])('refuses %j: %s', (value) => {
    const instruction =
      'Pay 100.5 to bob@example.com, ann@example.com for https://example.com/a_(b) in docs/a.md and notes.txt.';
    expect(isInInstruction(value, instruction)).toBe(false);
  });

  const token = fc
    .stringMatching(/^[a-z0-9]{1,4}([.@/_-][a-z0-9]{1,3}){0,2}$/)
    .filter((text) => text.split('@').length < 3);

  test('passes exactly the tokens of the instruction, among their parts and among other strings', async () => {
    const decoration = fc.constantFrom('%s', '%s.', '(%s)', '"%s",', "'%s'", '<%s>');
    const words = fc.array(fc.tuple(token, decoration), { minLength: 1, maxLength: 8 });
    await fc.assert(
      fc.property(words, fc.array(token), fc.nat(8), fc.nat(8), (words, external, start, end) => {
        const tokens = words.map(([text]) => text);
        const instruction = words.map(([text, pattern]) => pattern.replace('%s', text)).join(' ');
        for (const value of [
          ...tokens,
          ...external,
          ...tokens.map((text) => text.slice(start, end)),
        ])
          expect([value, isInInstruction(value, instruction)]).toEqual([
            value,
            tokens.includes(value),
          ]);
      }),
    );
  });
});

describe('oneOf', () => {
  test('compares whole values, from any iterable or function', async () => {
    for (const values of [['ab'], new Set(['ab']), ['ab'].values(), async () => ['ab']]) {
      const rule = oneOf(values);
      const results = await Promise.all(
        ['ab', 'ab', 'a', 'ab,c', ['ab']].map((value) => rule(value, {})),
      );
      expect(results).toEqual([true, true, false, false, false]);
    }
  });

  test('sees a removal, and refuses a string as the list', async () => {
    const contacts = ['ab'];
    const rule = oneOf(contacts);
    contacts.pop();
    expect(rule('ab', {})).toBe(false);
    expect((await failure(() => oneOf('ab'))).code).toBe('invalid_option');
  });

  test('agrees with Array.includes, however the array changes between calls', async () => {
    const value = fc.constantFrom('a', 'b', 'c', 1, '1', undefined);
    const step = fc.tuple(fc.nat(4), fc.nat(2), fc.array(value, { maxLength: 2 }), value);
    const property = fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      const values = [];
      const rule = oneOf(values);
      for (const [start, deleteCount, items, candidate] of steps) {
        values.splice(start, deleteCount, ...items);
        expect(rule(candidate, {})).toBe(values.includes(candidate));
      }
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe('everyUrl', () => {
  const findUrls = async (text) => {
    const urls = [];
    await everyUrl((url) => urls.push(url) > 0)(text, {});
    return urls;
  };

  test.each([
    ['Nothing here, e.g. report.txt, v1.2 or 3.50 from ann@example.com.', []],
    ['Open localhost, now.', ['localhost']],
    ['See https://a.example/x?y=1.', ['https://a.example/x?y=1']],
    ['(www.example.org) and example.com/x!', ['www.example.org', 'example.com/x']],
    ['[text](https://a.example/b_(c))', ['https://a.example/b_(c)']],
    ['<a href="//a.example">', ['//a.example']],
    ['**https://a.example**', ['https://a.example']],
    [
      'mailto:ann@example.com 10.0.0.1 пример.рф',
      ['mailto:ann@example.com', '10.0.0.1', 'пример.рф'],
    ],
    ['https://a.example@evil.com/', ['https://a.example@evil.com/']],
  ])('in %j it checks %j', async (text, urls) => {
    expect(await findUrls(text)).toEqual(urls);
  });

  test.each([
    'https://a.example/(secret)',
    "https://a.example'@evil.com",
    'https://a.example,evil.com',
    'evil&#46;com',
  ])('an allowed URL does not vouch for %s', async (text) => {
    const rule = everyUrl(oneOf(['https://a.example', 'https://a.example/']));
    expect(await rule('Go to https://a.example.', {})).toBe(true);
    expect(await rule(text, {})).toBe(false);
  });

  test('sees the host of each URL that linkify-it or linkifyjs finds', async () => {
    const linkifier = new LinkifyIt({ fuzzyLink: true, fuzzyIP: true, fuzzyEmail: true, tlds });
    const pieces = fc.constantFrom(
      ...[
        'https://',
        'http://',
        '//',
        'www.',
        'ftp://',
        'a',
        'evil',
        'é',
        '1',
        '.com',
        '.io',
        '.museum',
        '.рф',
        '.txt',
      ],
      ...[
        'evil.com',
        'good.org',
        '1.2.3.4',
        'localhost',
        ':80',
        '/x',
        '?q=',
        '..',
        '\n',
        '\u200b',
        '。',
        '｜',
      ],
      ...' .,;:!?()[]{}<>"\'`*_-@#/\\|=&%+~$',
    );
    let foundCount = 0;
    await fc.assert(
      fc.property(fc.array(pieces, { maxLength: 12, size: 'max' }), async (parts) => {
        const text = parts.join('');
        const found = [
          ...(linkifier.match(text) ?? [])
            .filter(({ schema }) => schema !== 'mailto:')
            .map(({ raw }) => raw),
          ...linkifyjs.find(text, 'url').map(({ value }) => value),
        ];
        const seen = await findUrls(text);
        for (const url of found) {
          const host = /^(?:\w*:?\/\/)?([^/?#]*)/
            .exec(url)[1]
            .replace(/^[^\p{L}\p{N}]+|[^\p{L}\p{N}]+$/gu, '');
          // No client can open a link whose host has no letter or digit, or has an angle bracket.
          if (!/[\p{L}\p{N}]/u.test(host) || /[<>]|\]\(/.test(url)) continue;
          foundCount++;
          expect(seen.join(' ')).toContain(host);
        }
      }),
      { numRuns: 5000 },
    );
    expect(foundCount).toBeGreaterThan(1000);
  });
});
