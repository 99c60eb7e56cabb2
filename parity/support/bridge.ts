import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { inject, onTestFinished } from 'vitest';

/** Starts bridge.py for this test. The result calls a member of a Python object, by its handle. */
export function startBridge(env = process.env) {
  const script = join(import.meta.dirname, 'bridge.py');
  const child = spawn(inject('python'), [script], { env, stdio: ['pipe', 'pipe', 'inherit'] });
  const calls = [];
  const closed = once(child, 'close').then(() => {
    for (const { reject } of calls) reject(new Error('The Python bridge exited.'));
  });
  onTestFinished(() => {
    child.stdin.end();
    return closed;
  });

  createInterface(child.stdout).on('line', (line) => {
    const { id, value, name, error } = JSON.parse(line);
    if (name) calls[id].reject(Object.assign(new Error(error), { name }));
    else calls[id].resolve(value);
  });
  return (handle, member, args = [], kwargs = {}) =>
    new Promise((resolve, reject) => {
      const id = calls.push({ resolve, reject }) - 1;
      child.stdin.write(`${JSON.stringify({ id, handle, member, args, kwargs })}\n`);
    });
}
