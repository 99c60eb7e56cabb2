// `npm run check:package`: lints the tarball, then installs it and the last commit as a user would.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import pLimit from 'p-limit';

const NPM_VERSIONS = [11, 12];
const TSC_FLAGS = ['--strict', '--target', 'es2026', '--types', 'node'];

using temp = mkdtempDisposableSync(join(tmpdir(), 'hearsay-package-'));
const getToolPath = (name) => resolve('node_modules/.bin', name);

// `npm run` exports its own location and project, which would override those of the npm under test.
const env = { ...process.env, npm_config_audit: 'false', npm_config_prefer_offline: 'true' };
for (const name of ['npm_execpath', 'npm_config_local_prefix', 'npm_config_user_agent'])
  delete env[name];

async function runCommand(cwd, command, ...args) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout.trim();
}

async function checkInstall({ name, command, checksTypes }) {
  const startedAt = performance.now();
  const app = join(temp.path, name.replace(/\W+/g, '-'));
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "type": "module", "private": true }');
  cpSync('scripts/consumer.ts', join(app, 'main.ts'));
  await runCommand(app, ...command, ...(checksTypes ? ['@types/node@26'] : []));
  if (checksTypes) {
    for (const [module, resolution] of Object.entries({
      nodenext: 'nodenext',
      esnext: 'bundler',
    })) {
      const moduleFlags = ['--module', module, '--moduleResolution', resolution];
      await runCommand(
        app,
        getToolPath('tsc'),
        'main.ts',
        '--noEmit',
        ...TSC_FLAGS,
        ...moduleFlags,
      );
    }
  }
  await runCommand(app, process.execPath, 'main.ts');
  rmSync(app, { recursive: true });
  console.log(`ok  ${name} (${Math.round((performance.now() - startedAt) / 1000)} s)`);
}

const packArgs = ['pack', '--silent', '--pack-destination', temp.path];
const tarball = join(temp.path, await runCommand('.', 'npm', ...packArgs));
const npmAliases = NPM_VERSIONS.map((version) => `npm${version}@npm:npm@${version}`);
await Promise.all([
  runCommand('.', getToolPath('publint'), '--strict', tarball),
  runCommand('.', getToolPath('attw'), tarball, '--profile', 'esm-only'),
  runCommand(temp.path, 'npm', 'install', '--prefix', 'tools', ...npmAliases),
]);
console.log('ok  publint and attw');

const repository = await runCommand(
  '.',
  'git',
  'rev-parse',
  '--path-format=absolute',
  '--git-common-dir',
);
const gitUrl = `git+${pathToFileURL(repository)}#${await runCommand('.', 'git', 'rev-parse', 'HEAD')}`;
const [, readmeArgs] =
  /^npm (install .*)"git\+\$REPOSITORY_URL"/m.exec(readFileSync('README.md', 'utf8')) ?? [];
assert.ok(readmeArgs, 'README.md has no install command with a git URL.');

const installs = NPM_VERSIONS.flatMap((version) => {
  const npm = [
    process.execPath,
    join(temp.path, `tools/node_modules/npm${version}/bin/npm-cli.js`),
  ];
  return [
    { name: `npm ${version}, git URL`, command: [...npm, ...readmeArgs.trim().split(' '), gitUrl] },
    { name: `npm ${version}, tarball`, command: [...npm, 'install', tarball] },
  ];
});
const pnpm = [getToolPath('pnpm'), 'add'];
// The declarations are the same in every install, and pnpm's layout is the strictest.
installs.push(
  {
    name: 'pnpm, git URL',
    command: [...pnpm, `--allow-build=codex-hearsay@${gitUrl}`, gitUrl],
    checksTypes: true,
  },
  { name: 'pnpm, tarball', command: [...pnpm, tarball], checksTypes: true },
);

const limit = pLimit(availableParallelism());
await limit.map(installs, (install) =>
  checkInstall(install).catch((error) => {
    console.error(`FAIL  ${install.name}\n${error.message}`);
    process.exitCode = 1;
  }),
);
