import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const MAIN = join(import.meta.dirname, '../../dist/cli/main.js');

/** Starts the built command against a scripted model. With `input: null`, its stdin stays open. */
export function start(model, args, { input = '', env = {}, cwd = model.workspace } = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], {
    cwd,
    env: { ...model.env, GITHUB_ACTIONS: undefined, ...env },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      seen[name] += text;
    });
  }
  child.stdin.on('error', () => {});
  if (input !== null) child.stdin.end(input);
  const done = once(child, 'close').then(([code]) => ({ code, ...seen }));
  return { child, seen, done };
}

export const hearsay = (model, args, options?) => start(model, args, options).done;

export const jsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export const utf16 = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');
