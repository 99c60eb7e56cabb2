import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** From the top down, as in docs/architecture.md. */
const LAYERS = [
  ['cli'],
  ['audit', 'mcp'],
  ['testing', 'markdown'],
  ['index'],
  ['client'],
  ['turn'],
  ['thread'],
  ['tools', 'changes'],
  ['sandbox'],
  ['grant'],
  ['input', 'schema'],
  ['runtime'],
  ['telemetry'],
  ['util'],
  ['errors'],
  ['results'],
  ['protocol'],
];

const getPart = (path) => path.split(/[/.]/)[0];
const getDepth = (part) => LAYERS.findIndex((layer) => layer.includes(part));

const files = globSync('**/*.ts', { cwd: 'src', exclude: ['protocol/generated'] });
const readSource = (file) => readFileSync(join('src', file), 'utf8');

/** Each file's imports, whether of types or of values. */
const importGraph = new Map(
  files.map((file) => [
    file,
    Array.from(
      readSource(file).matchAll(/(?:from |import\(|import )'(\.[^']+\.ts)'/g),
      ([, path]) => join(dirname(file), path),
    ),
  ]),
);

const crossImports = [...importGraph]
  .flatMap(([file, targets]) =>
    targets.map((target) => ({ file, from: getPart(file), to: getPart(target) })),
  )
  .filter(({ from, to }) => from !== to);

function findCycle(graph) {
  const acyclic = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    if (acyclic.has(file)) return undefined;
    for (const target of graph.get(file) ?? []) {
      const cycle = visit(target, [...path, file]);
      if (cycle) return cycle;
    }
    acyclic.add(file);
  };
  return [...graph.keys()].map((file) => visit(file, [])).find(Boolean);
}

test('imports point down', () => {
  expect(crossImports.length).toBeGreaterThan(100);
  expect(
    crossImports.filter(({ from, to }) => getDepth(from) < 0 || getDepth(to) <= getDepth(from)),
  ).toEqual([]);
});

test('no import cycle exists, inside a directory or through types', () => {
  const cyclic = new Map([...importGraph, ['util/timeout.ts', ['client/codex.ts']]]);
  expect(findCycle(cyclic)).toContain('util/timeout.ts');
  expect(findCycle(importGraph)).toBeUndefined();
});

test('the command line, the audit and the MCP server use only the public API and the leaves', () => {
  const frontEndImports = crossImports.filter(({ from }) => getDepth(from) <= 1);
  const isInternal = (part) =>
    getDepth(part) > getDepth('index') && getDepth(part) < getDepth('telemetry');
  expect(frontEndImports.filter(({ to }) => isInternal(to))).toEqual([]);
  expect(frontEndImports.filter(({ from, to }) => to === 'testing' && from !== 'audit')).toEqual(
    [],
  );
});

test('no directory has more than 15 files, and no file more than 250 lines', () => {
  const directories = Map.groupBy(files, dirname);
  expect([...directories].filter(([, members]) => members.length > 15)).toEqual([]);
  expect(files.filter((file) => readSource(file).trimEnd().split('\n').length > 250)).toEqual([]);
});
