import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

/** Checks a project against the built package, and gives each error as its file and code. */
function typeErrors(project) {
  const args = ['node_modules/typescript/bin/tsc', '--project', project, '--pretty', 'false'];
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  return { status, errors: `${stdout}${stderr}`.split('\n').filter((line) => /^\S/.test(line)) };
}

test('the type tests hold, and those that are wrong on purpose do not', () => {
  expect(typeErrors('test/types').errors).toEqual([
    expect.stringMatching(/control\.test-d\.ts.*TS2344/),
    expect.stringMatching(/control\.test-d\.ts.*TS2578/),
  ]);
});

test('the examples type-check', () => {
  expect(typeErrors('examples')).toEqual({ status: 0, errors: [] });
});
