import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';
import { git, scripted, writeFiles } from '../support/index.ts';

/** A repository with `files` committed, and a way to start `copyOnWrite` threads on it. */
export async function createCheckout(files = {}, { isRepository = true, ...modelOptions } = {}) {
  const model = await scripted(modelOptions);
  const { workspace } = model;
  writeFiles(workspace, files);
  if (isRepository) commitAll(workspace);
  const codex = model.codex();
  const startThread = (options = {}) =>
    codex.startThread({ cwd: workspace, copyOnWrite: true, grant: { write: ['.'] }, ...options });
  return { model, codex, workspace, startThread };
}

export function commitAll(directory, ...initArgs) {
  git(directory, 'init', ...initArgs);
  git(directory, 'add', '--all');
  git(directory, 'commit', '--allow-empty', '-m', 'Add files');
}

/** Runs `script` in the thread's sandbox, expects it to succeed, and returns its stdout. */
export async function runScript(thread, script) {
  const { exitCode, stdout, stderr } = await thread.exec(['sh', '-ec', script]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  return stdout;
}

/** Each change as a row such as `added src/a.js`, with a trailing `!` if it is protected. */
export async function listChanges(thread) {
  const { files } = await thread.getChanges();
  return files.map(({ path, status, isProtected }) => `${status} ${path}${isProtected ? '!' : ''}`);
}

export function applyPatch(directory, patch) {
  execFileSync('git', ['apply', '--allow-empty'], { cwd: directory, input: patch, stdio: 'pipe' });
}
