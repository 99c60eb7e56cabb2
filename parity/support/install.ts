import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const REFERENCE_VERSION = '0.180.0';

/** Makes `directory` a Python environment that holds the reference, and returns its interpreter. */
export function installReference(directory) {
  const python = join(directory, 'bin', 'python');
  const pip = (...args) =>
    execFileSync(python, ['-m', 'pip', 'install', '-q', '--disable-pip-version-check', ...args]);
  execFileSync('python3', ['-m', 'venv', directory]);
  pip('pydantic>=2.12', 'packaging>=26.2');
  // Its third dependency is a Codex binary. Both SDKs run on ours.
  pip('--no-deps', `openai-codex==${REFERENCE_VERSION}`);
  return python;
}

/** Installs the reference into a temporary environment, unless PARITY_PYTHON names one that has it. */
export default function install({ provide }) {
  if (process.env.PARITY_PYTHON) return provide('python', process.env.PARITY_PYTHON);

  const directory = mkdtempSync(join(tmpdir(), 'hearsay-parity-'));
  const remove = () => rmSync(directory, { recursive: true, force: true });
  try {
    provide('python', installReference(directory));
  } catch (cause) {
    remove();
    throw new Error('The parity run needs python3 (3.15 or later, with venv) and PyPI.', { cause });
  }
  return remove;
}
