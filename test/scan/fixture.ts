import { spawnSync } from 'node:child_process';
import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { git, writeFiles } from '../support/index.ts';

export const runShell = (thread, script: string) => thread.exec(['sh', '-c', script]);

export function commitAll(directory: string) {
  for (const args of ['init', 'add .', 'commit --allow-empty --no-verify -m first'])
    git(directory, ...args.split(' '));
}

export function writeScripts(directory: string, scripts: Record<string, string>) {
  writeFiles(directory, scripts);
  for (const name of Object.keys(scripts)) chmodSync(join(directory, name), 0o755);
}

/** Runs a shell script on the host, as the user of the fixture's home directory. */
export function runOnHost({ root, workspace }, script: string) {
  const identity = { NAME: 'test', EMAIL: 'test@example.invalid' };
  const env = { PATH: process.env.PATH, HOME: join(root, 'home') };
  for (const [key, value] of Object.entries(identity))
    Object.assign(env, { [`GIT_AUTHOR_${key}`]: value, [`GIT_COMMITTER_${key}`]: value });
  return spawnSync('sh', ['-c', script], { cwd: workspace, env, encoding: 'utf8' });
}

export const listFiles = (directory: string) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath, entry.name).slice(directory.length + 1))
    .sort();
