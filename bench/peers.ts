import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installReference, REFERENCE_VERSION } from '../parity/support/install.ts';

const NPM_VERSIONS = {
  '@openai/codex-sdk': '0.169.0',
  'ai-sdk-provider-codex-cli': '2.2.1',
  ai: '7.1.25',
};

/**
 * The Codex settings under which the peers are fastest. By default the runtime starts a login shell
 * for each new thread, to take a snapshot of it, and runs each command in a login shell.
 */
export const PEER_CONFIG = { allow_login_shell: false, features: { shell_snapshot: false } };

/** Installs the peers into a cache directory, unless it has these versions. */
export function installPeers() {
  const directory = join(import.meta.dirname, '../.cache/bench-peers');
  const paths = { directory, python: join(directory, 'venv/bin/python') };
  const stampPath = join(directory, 'versions.json');
  const stamp = JSON.stringify([NPM_VERSIONS, REFERENCE_VERSION]);
  if (existsSync(stampPath) && readFileSync(stampPath, 'utf8') === stamp) return paths;

  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, 'package.json'), JSON.stringify({ dependencies: NPM_VERSIONS }));
  writeFileSync(join(directory, 'load.mjs'), 'export const importPeer = (name) => import(name);\n');
  // Their own copies of the runtime are optional dependencies. Every client runs ours.
  execFileSync('npm', ['install', '--omit=optional', '--ignore-scripts', '--silent'], {
    cwd: directory,
    stdio: ['ignore', 2, 2],
  });
  installReference(join(directory, 'venv'));
  writeFileSync(stampPath, stamp);
  return paths;
}
