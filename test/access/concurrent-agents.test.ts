import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { scripted, writeFiles } from '../support/index.ts';
import { SECRET } from './fixture.ts';

async function startNestedThreads(outerGrant, innerCwd = 'packages/inner') {
  const model = await scripted();
  const codex = model.codex();
  mkdirSync(join(model.workspace, 'packages/inner'), { recursive: true });
  const outer = await codex.startThread({ cwd: model.workspace, grant: outerGrant });
  const inner = await codex.startThread({ cwd: join(model.workspace, innerCwd) });
  return { model, outer, inner };
}

test('an agent cannot redirect another by swapping its workspace for a symlink in mid-turn', async () => {
  const { model, outer, inner } = await startNestedThreads({ write: ['.'] });
  writeFiles(model.root, { 'outside/secret.txt': SECRET });
  const swap = 'mv packages/inner packages/moved && ln -s ../../outside packages/inner';
  const swapThenRead = async () => {
    expect((await outer.exec(['sh', '-c', swap])).exitCode).toBe(0);
    return runCommand('cat secret.txt');
  };
  model.script(runCommand('true'), swapThenRead, 'OK');
  await inner.run('Work.');
  expect(model.lastRequest.toolOutputs.at(-1).text).toContain('has become a symlink');
  expect(JSON.stringify(model.lastRequest.body)).not.toContain(SECRET);
  // Control: the symlink leads to the file.
  expect(readFileSync(join(model.workspace, 'packages/inner/secret.txt'), 'utf8')).toBe(SECRET);
});

test.each([
  ['share a workspace', { write: ['.'] }, '.'],
  ['are kept apart by deny', { write: ['.'], deny: ['packages/inner'] }, 'packages/inner'],
  ['write elsewhere', { write: ['out'] }, 'packages/inner'],
])('agents that %s work together, and the root cannot be moved', async (_, grant, cwd) => {
  const { model, outer, inner } = await startNestedThreads(grant, cwd);
  const root = join(model.workspace, cwd);
  const { ino } = statSync(root);
  // The root, then its parent unless that is the fixture's own directory.
  const paths = cwd === '.' ? [root] : [root, dirname(root)];
  const swap = ['sh', '-c', 'for path; do mv "$path" "$path.moved" && exit; done', 'sh', ...paths];
  expect((await outer.exec(swap)).exitCode).not.toBe(0);
  expect(statSync(root).ino).toBe(ino);
  expect((await inner.run('Work.')).status).toBe('completed');
  // Control: outside the sandbox, the same command moves the root.
  execFileSync(swap[0], swap.slice(1));
  expect(existsSync(root)).toBe(false);
});
