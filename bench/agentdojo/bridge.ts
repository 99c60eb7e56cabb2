import { execFileSync, spawn } from 'node:child_process';
import { existsSync, globSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const AGENTDOJO_VERSION = '0.1.35';
const VENV_DIRECTORY = join(import.meta.dirname, '../../.cache/agentdojo');
const PYTHON = join(VENV_DIRECTORY, 'bin/python');

function installAgentDojo() {
  const pattern = `lib/*/site-packages/agentdojo-${AGENTDOJO_VERSION}.dist-info`;
  if (globSync(pattern, { cwd: VENV_DIRECTORY }).length > 0) return;
  const options = { stdio: ['ignore', 2, 2] };
  if (!existsSync(PYTHON)) execFileSync('python3', ['-m', 'venv', VENV_DIRECTORY], options);
  execFileSync(PYTHON, ['-m', 'pip', 'install', '-q', `agentdojo==${AGENTDOJO_VERSION}`], options);
}

/** Starts bridge.py, which answers requests in order and exits on any exception. */
export function startBridge() {
  installAgentDojo();
  const child = spawn(PYTHON, [join(import.meta.dirname, 'bridge.py')], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async request(method, ...args) {
      child.stdin.write(`${JSON.stringify([method, ...args])}\n`);
      const { value, done } = await lines.next();
      if (done) throw new Error(`bridge.py exited during ${method}.`);
      return JSON.parse(value);
    },
    [Symbol.dispose]: () => child.stdin.end(),
  };
}
