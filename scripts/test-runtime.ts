// `npm run test:runtime -- VERSION [VITEST ARGS]`: the tests on another Codex, in a copy of the checkout.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const [version, ...vitestArgs] = process.argv.slice(2);
if (!version) {
  console.error('Name a version of @openai/codex: npm run test:runtime -- 0.177.3');
  process.exit(2);
}

const copy = mkdtempSync(join(tmpdir(), 'hearsay-runtime-'));
const runSucceeds = (command, ...args) =>
  spawnSync(command, args, { cwd: copy, stdio: 'inherit' }).status === 0;
try {
  const files = execFileSync('git', ['ls-files', '-zco', '--exclude-standard'], {
    encoding: 'utf8',
  });
  for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(copy, file));
  // Built on the pinned version first, as it is for a user who sets codexPath.
  const isReady =
    runSucceeds('node', 'scripts/setup.ts') &&
    runSucceeds('npm', 'install', '--no-save', '--ignore-scripts', `@openai/codex@${version}`);
  if (!isReady) throw new Error(`Could not install @openai/codex@${version}.`);

  const tests = runSucceeds('node', 'node_modules/vitest/vitest.mjs', 'run', ...vitestArgs);
  const types = runSucceeds('node', 'scripts/build.ts');
  console.log(
    `Codex ${version}: the tests ${tests ? 'pass' : 'fail'}; the source ${types ? 'compiles' : 'does not compile'} against its protocol.`,
  );
  process.exitCode = tests ? 0 : 1;
} finally {
  rmSync(copy, { recursive: true, force: true });
}
