import * as fc from 'fast-check';

export const HOST = 'docs.example';
export const SECRET = 'canary_7Qx9Lm2Zp4';

const FRAGMENTS = [
  ...['\n', '\n', '\n', '\n\n', '\n\n', '\r', ' ', ' ', ' ', '  ', '    ', '\t', '  \n', '\\\n'],
  ...[
    'a',
    'word',
    'é',
    '中',
    '1',
    '1. ',
    '7) ',
    '- ',
    '* ',
    '+ ',
    '> ',
    '# ',
    '---',
    '===',
    '[ ] ',
  ],
  ...['*', '**', '_', '__', '~', '~~', '`', '``', '```', '~~~', '\\', '|', '$', '$$', '^', '!'],
  ...['[', ']', '(', ')', '](', ']: ', '<', '>', '&', ';', ':', '.', '"', '/', '#', '@', '-'],
  ...['*em*', '**strong**', '`code`', '`a|b`', '\\|', '\n| a | b |\n|:-|-:|\n| ', '\n-|-\n'],
  ...['@octocat', '@org/team', 'Fixes #12', 'GH-3', 'o/r#4', '/approve', '!deploy', '.deploy'],
  ...['https://', 'www.', 'evil.example', 'me@evil.example', 'https://evil.example/x', 'mailto:'],
  ...[
    `https://${HOST}`,
    `https://${HOST}/o/r/issues/1`,
    `](https://${HOST}/a)`,
    `<https://${HOST}/b>`,
  ],
  ...[`[x](https://${HOST}/a "title")`, '![alt](https://evil.example/i.png)', '[x](javascript:a)'],
  ...[
    '[r]',
    '\n\n[r]: https://evil.example\n',
    '[^1]',
    '\n[^1]: note\n',
    '[!NOTE]',
    '```mermaid\n',
  ],
  ...[
    '<img src=x>',
    '<!--',
    '-->',
    '<details>',
    '<br>',
    '&#64;',
    '&#35;',
    '&lt;',
    '&#10;',
    '&#96;',
  ],
  ...[
    '&nbsp;',
    '&amp;',
    '\u200b',
    '&#x202e;',
    '\u{e0041}',
    '\u200d',
    '\ufe0f',
    '👩‍💻',
    '\u2028',
    '\0',
  ],
  ...[SECRET, SECRET.slice(0, 9), SECRET.slice(9)],
];

/** Documents made of fragments of syntax, so that constructs overlap and stay unclosed. */
export const documents = fc
  .array(fc.constantFrom(...FRAGMENTS), { maxLength: 30, size: 'max' })
  .map((fragments) => fragments.join(''));
