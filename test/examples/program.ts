import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const examplePath = (name) => join(import.meta.dirname, `../../examples/${name}`);

/** Starts an example as a user would, on the built package, in the model's workspace. */
export function startExample(model, name, args = [], env = {}) {
  const child = spawn(process.execPath, [examplePath(name), ...args], {
    cwd: model.workspace,
    env: { ...model.env, ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const pipe of ['stdout', 'stderr']) {
    child[pipe].setEncoding('utf8').on('data', (text) => {
      output[pipe] += text;
    });
  }
  const ended = once(child, 'close').then(([exitCode]) => ({ exitCode, ...output }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return { child, output, ended };
}

export function runExample(model, name, args = [], input = '') {
  const { child, ended } = startExample(model, name, args);
  child.stdin.end(input);
  return ended;
}

/** All the text in a request that has an instruction's authority. */
export const getInstructionText = (request) =>
  request.texts('user', 'developer', 'system').join('\n');
