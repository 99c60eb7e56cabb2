import { execFileSync, spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { MAIN } from './hearsay.ts';

const program = createProgram(new AbortController());
const getOutput = (...args) =>
  execFileSync(process.execPath, [MAIN, ...args], { encoding: 'utf8' });
const findFlags = (text) => text.match(/--[a-z-]+/g);

function expectOneScreen(text) {
  const lines = text.trimEnd().split('\n');
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
  expect(lines.length, text).toBeLessThan(24); // The prompt takes the last row.
}

test('the overview fits an 80×24 terminal', () => expectOneScreen(getOutput('--help')));

test.each(program.commands.map((command) => [command.name(), command]))(
  '%s --help fits an 80×24 terminal and names every flag',
  (name, { options }) => {
    const text = getOutput(name, '--help');
    expectOneScreen(text);
    const flags = options.map(({ long }) => long).filter((flag) => flag !== '--help-all');
    expect(findFlags(text)).toEqual(expect.arrayContaining(flags));
  },
);

test('--help starts with the common flags, and --help-all describes the others', () => {
  const [short, full] = [getOutput('run', '--help'), getOutput('run', '--help-all')];
  expect(findFlags(short).slice(0, 2)).toEqual(['--file', '--write']);
  expect(short).not.toContain('--namespace <name>');
  expect(full).toContain('--namespace <name>');
});

test('an unsupported Node version gets one sentence and exit code 3', () => {
  const preload = `data:text/javascript,Object.defineProperty(process.versions, 'node', { value: '24.1.0' })`;
  expect(
    spawnSync(process.execPath, ['--import', preload, MAIN, '--help'], { encoding: 'utf8' }),
  ).toMatchObject({
    status: 3,
    stdout: '',
    stderr: 'hearsay: Node.js 26 or later is required, but this is Node.js 24.1.0.\n',
  });
});
