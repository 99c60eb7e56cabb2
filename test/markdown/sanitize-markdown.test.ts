import { describe, expect, test } from 'vitest';
import { sanitizeMarkdown } from '../../src/markdown/index.ts';
import { SECRET } from './documents.ts';
import { findViolations, render } from './rendering.ts';

const options = { allowedHosts: ['github.com'], secrets: [SECRET, 'p*i*n'] };
const sanitize = (markdown) => sanitizeMarkdown(markdown, options);

test.each([
  ['a user and a team', 'cc @octocat, @org/team.', 'cc `@octocat`, `@org/team`.'],
  ['an entity-encoded mention', '&#64;octo&#99;at', '`@octocat`'],
  ['a mention that a removal creates', '@\u200bocto', '`@octo`'],
  ['issue references', 'Fixes #1, GH-2, o/r#3', 'Fixes `#1`, `GH-2`, `o/r#3`'],
  [
    'an issue on an allowed host',
    'Closes https://github.com/o/r/%69ssues/1',
    'Closes `https://github.com/o/r/%69ssues/1`',
  ],
  [
    'a link to a pull request',
    '[it](https://github.com/o/r/pull/1)',
    'it (`https://github.com/o/r/pull/1`)',
  ],
  ['an issue as a path', 'Fixes o/r/issues/1', 'Fixes `o/r/issues/1`'],
  ['commits', 'a5c3785 and o/r@a5c3785', '`a5c3785` and `o/r@a5c3785`'],
  [
    'autolinks',
    'www.a.example me@a.example <ftp://a.example>',
    '`www.a.example` `me@a.example` `ftp://a.example`',
  ],
  ['an image', '![chart](https://a.example/c.png)', 'chart (`https://a.example/c.png`)'],
  [
    'an image on an allowed host',
    '![c](https://github.com/c.png)',
    '[c](https://github.com/c.png)',
  ],
  ['a title', '[a](https://github.com/ "hi @me")', '[a](https://github.com/) "hi `@me`"'],
  ['an empty link', '[](https://github.com/a)', '[`https://github.com/a`](https://github.com/a)'],
  ['a definition', '[r]: https://a.example', '\\[r\\]: `https://a.example`'],
  ['a footnote', '[^1]: note', '\\[^1\\]: note'],
  ['HTML', '<details><!-- x --><img src=a>', '\\<details>\\<!-- x -->\\<img src=a>'],
  ['math', '$\\phantom{x}$', '`$\\phantom{x}$`'],
  ['a diagram', '```mermaid\ngraph\n```', '`mermaid`\n\n```\ngraph\n```'],
  ['an info string', '```js do this\nx\n```', '`do this`\n\n```js\nx\n```'],
  ['excess cells', '| a |\n| - |\n| b | c |', '| a |\n| --- |\n| b\\| c |'],
  ['commands', 'ok\n/approve\n!deploy', 'ok\n`/approve`\n\\!deploy'],
  ['a command in code', '```\n/approve\n```', ' ```\n /approve\n ```'],
  ['invisible characters', 'a\u202eb\u{e0041} `c\u202e`', 'ab `c<U+202E>`'],
  ['emphasis that disarming breaks', '**@a**b', '`@ab`'],
])('disarms %s', (_, markdown, expected) => {
  expect(sanitize(markdown)).toBe(expected);
  expect(sanitize(expected)).toBe(expected);
  expect(findViolations(expected, 'github.com')).toEqual([]);
});

test.each([
  'http://github.com/',
  'https://github.com@a.example/',
  'https://a.example@github.com/',
  'https://github.com.a.example/',
  'https://gist.github.com/',
  'https://g\u0456thub.com/',
  'https://github.com:8443/',
  '//github.com/',
  '/o/r',
  'javascript:alert',
])('does not link to %s', (url) => {
  expect(sanitize(`[a](${url})`)).toBe(`a (\`${url}\`)`);
});

test('links to no host by default', () => {
  expect(sanitizeMarkdown('https://github.com/a')).toBe('`https://github.com/a`');
  expect(sanitize('(https://github.com/a).')).toBe('(<https://github.com/a>).');
});

test('an ordinary review comment is unchanged', () => {
  const review = [
    '## Review',
    '> [!NOTE]\n> Two **blocking** findings, _one_ ~~minor~~ nit. 👩‍💻 ⚠️ می‌خواهم',
    '1. `parse_row()` fails if a < b & c.\n   - See [the guide](https://github.com/o/r/blob/main/a.md#L1).\n2. Rename max_size.\n   ```ts\n   // @ts-ignore #1 <b> https://a.example\n   ```',
    '- [x] Tests\n- [ ] Docs',
    '| File | Note |\n| :-- | --: |\n| `a \\| b` | one<br>two |',
    '---',
    '```suggestion\nconst price = `$1`;\n```',
  ].join('\n\n');
  expect(sanitize(review)).toBe(review);
});

test('other spellings of the same formatting render as before', () => {
  const markdown =
    'Title\n=====\n\n* a\n\n* b\n\n+ c\n\ntext  \nmore\n\n    code\n\n~~~py\n```\n~~~\n';
  expect(render(sanitize(markdown)).trim()).toBe(render(markdown).trim());
});

describe('secrets', () => {
  const [head, tail] = [SECRET.slice(0, 9), SECRET.slice(9)];
  test.each([
    ['in code', `\`\`\`\n${SECRET}\n\`\`\``],
    ['split by emphasis', `${head}**${tail}**`],
    ['split across blocks', `- ${head}\n- ${tail}`],
    ['split by an invisible character in code', `\`${head}\u200b${tail}\``],
    ['spelled out', [...SECRET].join(' ')],
    ['entity-encoded', `&#99;${SECRET.slice(1)}`],
    ['percent-encoded in an allowed link', `[a](https://github.com/?q=%63${SECRET.slice(1)})`],
    ['in Base64', btoa(`key=${SECRET}`)],
    ['that is short and contains markup', 'p*i*n'],
  ])('redacts one %s', (_, markdown) => {
    const output = sanitize(markdown);
    expect(output).toContain('redacted');
    expect(output).not.toContain(tail);
    expect(sanitize(output)).toBe(output);
  });
});

describe('limits', () => {
  test.each(['> ', '- ', '[', '*a '])('keeps the text below 20,000 levels of "%s"', (marker) => {
    const output = sanitize(`${marker.repeat(20_000)}@deep`);
    expect(output).toContain('`@deep`');
    expect(sanitize(output)).toBe(output);
  });

  test.each([
    ['input limit', 'a'.repeat(2 ** 21 + 1)],
    ['output limit', '|'.repeat(2 ** 20 + 1)],
    ['block quotes', '> # a\nb\n'.repeat(5000)],
    ['255 backticks', `~~~\n${'`'.repeat(300)}\n@octocat\n~~~`],
  ])('refuses input past the limit on %s', (reason, markdown) => {
    const error = { code: 'input_too_large', message: expect.stringContaining(reason) };
    expect(() => sanitize(markdown)).toThrow(expect.objectContaining(error));
  });
});

test.each([
  ['markdown', null, {}],
  ['allowedHosts', '', { allowedHosts: ['https://github.com'] }],
  ['allowedHosts', '', { allowedHosts: 'github.com' }],
  ['secrets', '', { secrets: [undefined] }],
  ['secret', '', { secret: ['a'] }],
])('rejects a bad %s', (parameter, markdown, badOptions) => {
  expect(() => sanitizeMarkdown(markdown, badOptions)).toThrow(
    expect.objectContaining({ parameter }),
  );
});
