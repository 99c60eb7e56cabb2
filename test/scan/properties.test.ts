import { realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isAutoLoadedPath } from '../../src/grant/scan/auto-loaded.ts';
import { parseGitConfig } from '../../src/grant/scan/git-config.ts';
import { findScriptReferences } from '../../src/grant/scan/references/script-references.ts';
import { decodePath, encodePath, getRealPath } from '../../src/util/paths.ts';
import { tracePath } from '../../src/util/trace-path.ts';
import { createTempDirectory, git, writeFiles } from '../support/index.ts';

const SEED = { seed: 1 };

test('parseGitConfig reads a file as git does', async () => {
  const directory = createTempDirectory();
  const fragment = fc.constantFrom('a', 'b c', '" #;"', '\\"', '\\\\', '\\n', 'x\\\ny', '[z]', '=');
  const value = fc.array(fragment, { minLength: 1, maxLength: 4 }).map((parts) => parts.join(''));
  const line = fc.oneof(
    fc.constantFrom('[Core]', '[a "B \\"c.d"]', '[x.Y]', '[s] k = v', '# [no] k = v', ''),
    fc
      .tuple(value, fc.constantFrom('', ' ', ' # c', ';c', '\r'))
      .map(([text, end]) => `\tKey-1 = ${text}${end}`),
  );
  const property = fc.property(fc.array(line), (lines) => {
    const text = `${['[top]', ...lines].join('\n')}\n`;
    writeFiles(directory, { config: text });
    const parsed = parseGitConfig(text).map(([key, value]) => `${key}\n${value}\0`);
    expect(parsed.join('')).toBe(git(directory, 'config', '-f', 'config', '--list', '-z'));
  });
  await fc.assert(property, { ...SEED, numRuns: 60 });
});

test('tracePath ends where the kernel does', async () => {
  const directory = realpathSync(createTempDirectory());
  writeFiles(directory, { 'a/a/a/file': '' });
  symlinkSync('a/a', join(directory, 'b'));
  symlinkSync('../b/..', join(directory, 'a/b'));
  symlinkSync(directory, join(directory, 'a/a/b'));
  const names = fc.array(fc.constantFrom('a', 'b', '..', '.'), { maxLength: 6 });
  const property = fc.property(names, (segments) => {
    const path = [directory, ...segments].join('/');
    fc.pre(getRealPath(path) !== undefined);
    expect(tracePath(path).realPath).toBe(getRealPath(path));
  });
  await fc.assert(property, SEED);
});

test('encodePath restores the bytes that decodePath read', async () => {
  const bytes = fc.array(fc.constantFrom(0x2f, 0x61, 0xc3, 0xa9, 0xff, 0xed, 0xb2, 0x80));
  const property = fc.property(bytes, (values) => {
    expect([...Buffer.from(encodePath(decodePath(Buffer.from(values))))]).toEqual(values);
  });
  await fc.assert(property, SEED);
});

test.each([
  ['FOO=1 exec ./a --flag src/data > out/log', ['./a']],
  ['if true; then python3 -u tools/a.py src/b.py; fi', ['tools/a.py']],
  ['node -r ./a.js b.js', ['./a.js', 'b.js']],
  ['sh -c "tools/a src" # tools/b', ['tools/a']],
  ['S=tools/a; bash "$S"', ['tools/a']],
  ['x=$(tools/a)', ['tools/a']],
  ['  entry: tools/a', ['tools/a']],
  ['eslint src/a.js && git add src/a.js && echo run node b.js', []],
])('the script %j runs %j', (script, expected) => {
  const context = { cwd: '/missing', home: '/missing', directories: [] };
  expect(findScriptReferences(script, context)).toEqual(expected.map((path) => `/missing/${path}`));
});

test('isAutoLoadedPath matches at any depth, and inside a loaded directory', () => {
  const loaded = ['a/Agents.md', '.claude/x/y', 'a/.github/prompts/b.md'];
  const others = ['prompts/a.md', '.github/FUNDING.yml', 'AGENTS.md.quarantined'];
  expect([...loaded, ...others].filter(isAutoLoadedPath)).toEqual(loaded);
});
