import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { generateReference } from '../scripts/reference.ts';

const pages = [
  'README.md',
  'examples/README.md',
  ...readdirSync('docs').map((name) => join('docs', name)),
];
const read = (page) => readFileSync(page, 'utf8');

test('every TypeScript snippet compiles against the built package', () => {
  const directory = '.cache/snippets';
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  const files = pages.flatMap((page) =>
    [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], n) => {
      const file = `${page.replace(/\W/g, '-')}-${n + 1}.ts`;
      writeFileSync(join(directory, file), `${code}\nexport {};\n`);
      return file;
    }),
  );
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
  };
  writeFileSync(join(directory, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));

  const { stdout, status } = spawnSync(
    process.execPath,
    ['node_modules/typescript/bin/tsc', '-p', directory],
    { encoding: 'utf8' },
  );
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
  expect(files.length).toBeGreaterThan(10);
});

test.each(pages)('the links in %s resolve', (page) => {
  const getAnchors = (path) =>
    [...read(path).matchAll(/^#+ (.+)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const prose = read(page).replace(/^```.*?^```/gms, '');
  const broken = [...prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(
    ([, file, anchor]) => {
      const path = file ? join(dirname(page), file) : page;
      return !existsSync(path) || (anchor && !getAnchors(path).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README lists every page', () => {
  expect(
    pages.filter((page) => page.startsWith('docs/') && !read('README.md').includes(`(${page})`)),
  ).toEqual([]);
});

const findUndocumented = (names, page) =>
  names.filter((name) => !new RegExp(`(?<!\\w)${name}\\b`).test(read(page)));

test('the API reference is what `npm run docs` generates, and has every exported value', async () => {
  expect(read('docs/api.md')).toBe(generateReference());
  const subpaths = ['', '/testing', '/audit', '/markdown'];
  const modules = await Promise.all(subpaths.map((subpath) => import(`codex-hearsay${subpath}`)));
  const names = modules.flatMap(Object.keys);
  expect(names).toContain('sanitizeMarkdown');
  expect(
    findUndocumented(
      [...names, 'TurnResult', 'Rule'].map((name) => `### ${name}`),
      'docs/api.md',
    ),
  ).toEqual([]);
});

test('the API reference shows a getter as a property', () => {
  expect(generateReference()).toContain('`lastRequest: ModelRequest`');
});

test('the reference names every event and notice', () => {
  const protocol = 'src/protocol/generated';
  const events = [
    ...read(`${protocol}/ServerNotification.ts`).matchAll(/"method": "([^"]+)", "params": (\w+)/g),
  ]
    .filter(([, , type]) => {
      const file = `${protocol}/v2/${type}.ts`;
      const source = existsSync(file) ? read(file) : '';
      return /threadId: string,/.test(source) && /turnId: string|turn: /.test(source);
    })
    .map(([, method]) => method);
  const notices = /readonly code:([^;]+);/.exec(read('src/results.ts'))[1].match(/\w+/g);
  expect([events, notices]).toEqual([
    expect.arrayContaining(['turn/started']),
    expect.arrayContaining(['text_moved']),
  ]);
  expect(findUndocumented([...events, ...notices], 'docs/events.md')).toEqual([]);
});

const tutorialSteps = [
  ...read('docs/tutorial.md').matchAll(/^## (\d).*?^```ts\n(.*?)^```\s+```text\n(.*?)^```/gms),
];

test.each([0, 1, 2, 3])('program %d of the tutorial prints what the page shows', (index) => {
  const [, number, code, expected] = tutorialSteps[index];
  const file = `.cache/tutorial-${number}.ts`;
  mkdirSync('.cache', { recursive: true });
  writeFileSync(file, code);
  const env = { ...process.env, FORCE_COLOR: '0' };
  expect(spawnSync(process.execPath, [file], { encoding: 'utf8', env })).toMatchObject({
    stdout: expected,
    status: 0,
  });
});

test('the reference names every error code', () => {
  const codes = [...read('src/errors.ts').matchAll(/^ {2}(\w+): (?:true|false),$/gm)].map(
    ([, code]) => code,
  );
  expect(codes).toContain('rate_limited');
  expect(findUndocumented(codes, 'docs/events.md')).toEqual([]);
});
