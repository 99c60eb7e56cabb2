// Installs and builds whatever is missing or stale, so that each README command works on a fresh clone.
import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const getModifiedTime = (path) =>
  statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
// Standard input and output belong to the command that comes after.
const run = (command) => execSync(command, { cwd: root, stdio: ['ignore', 2, 2] });

if (getModifiedTime('node_modules/.package-lock.json') < getModifiedTime('package-lock.json')) {
  run('npm ci --include=dev --ignore-scripts --no-audit --no-fund');
}

const builtAt = getModifiedTime('dist/index.js');
const sources = readdirSync(join(root, 'src'), { recursive: true }).map((file) =>
  join('src', file),
);
if ([...sources, 'package-lock.json'].some((path) => getModifiedTime(path) > builtAt)) {
  run('node scripts/build.ts');
}
