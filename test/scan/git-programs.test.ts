import { describe, expect, test } from 'vitest';
import { createFixture, WRITE } from '../access/fixture.ts';
import { writeFiles } from '../support/index.ts';
import { commitAll, runOnHost, runShell, writeScripts } from './fixture.ts';

const NO_OP = '#!/bin/sh\n';
const COMMIT = 'git commit --allow-empty -m next';

/** The layout of Husky 9: a stub sources a helper, which runs the hook one directory up. */
const createHuskyFiles = (directory: string, hook: string) => ({
  [`${directory}/_/.gitignore`]: '*',
  [`${directory}/_/pre-commit`]: '#!/bin/sh\n. "$(dirname "$0")/h"\n',
  [`${directory}/_/h`]: 'sh -e "$(dirname "$(dirname "$0")")/$(basename "$0")"\n',
  [`${directory}/pre-commit`]: hook,
});

/** After `setup`, the user's `trigger` runs `target`. With `isConfig`, it includes that file. */
const CASES = {
  'core.hooksPath': {
    scripts: createHuskyFiles('.husky', 'true'),
    setup: 'git config core.hooksPath .husky/_',
    target: '.husky/_/pre-commit',
  },
  'a Husky hook in a custom directory': {
    scripts: createHuskyFiles('tools/git', 'true'),
    setup: 'git config core.hooksPath tools/git/_',
    target: 'tools/git/pre-commit',
  },
  'a script that a hook runs through another script': {
    scripts: {
      ...createHuskyFiles('.husky', 'cd tools && sh ./check.sh'),
      'tools/check.sh': 'DIR="$(cd "$(dirname "$0")" && pwd)"\n. "$DIR/lib.sh"',
      'tools/lib.sh': '',
    },
    setup: 'git config core.hooksPath .husky/_',
    target: 'tools/lib.sh',
  },
  'a hooks directory that does not exist yet': {
    setup: 'git config core.hooksPath tools/hooks',
    target: 'tools/hooks/pre-commit',
  },
  'a hooks directory that is the workspace': {
    setup: 'git config core.hooksPath "$PWD"',
    target: 'pre-commit',
  },
  'a symlinked hook': {
    scripts: { 'tools/hook': NO_OP },
    setup: 'mkdir -p .git/hooks; ln -s ../../tools/hook .git/hooks/pre-commit',
    target: 'tools/hook',
  },
  'a hook behind a symlink that the agent replaces': {
    scripts: { 'real/pre-commit': NO_OP },
    setup: 'ln -s real hooks; git config core.hooksPath hooks',
    prepare: 'rm hooks',
    target: 'hooks/pre-commit',
  },
  'include.path': {
    scripts: { 'team.conf': '' },
    setup: 'git config include.path ../team.conf',
    target: 'team.conf',
    isConfig: true,
  },
  'a missing file that a conditional include includes': {
    scripts: { 'conf/a': '[include]\npath = b' },
    setup: 'git config "includeIf.gitdir:/.path" ../conf/a',
    target: 'conf/b',
    isConfig: true,
  },
  'core.fsmonitor': {
    setup: 'git config core.fsmonitor tools/monitor',
    target: 'tools/monitor',
    trigger: 'git status',
  },
  'a clean filter': {
    scripts: { 'tools/clean.sh': 'cat', '.gitattributes': '*.txt filter=x' },
    setup: 'git config filter.x.clean "sh tools/clean.sh %f"',
    target: 'tools/clean.sh',
    trigger: 'echo 1 >> notes.txt; git add notes.txt',
  },
  'a diff driver': {
    scripts: { 'my tools/show': NO_OP, '.gitattributes': '*.txt diff=x' },
    setup: `git config diff.x.textconv '"./my tools/show"'`,
    target: 'my tools/show',
    trigger: 'echo 1 >> notes.txt; git diff',
  },
  'a merge driver': {
    scripts: { '.gitattributes': '*.txt merge=x' },
    setup: `git config merge.x.driver "./merge %A"; git checkout -b b; echo b > notes.txt
      git commit -am b; git checkout -; echo a > notes.txt; git commit -am a`,
    target: 'merge',
    trigger: 'git merge b; git reset --hard ORIG_HEAD',
  },
  'an alias': {
    setup: `git config alias.ship '!f() { X=1 bash -e tools/ship "$@"; }; f'`,
    target: 'tools/ship',
    trigger: 'git ship',
  },
  'an editor': {
    setup: 'git config core.editor ./edit',
    target: 'edit',
    trigger: 'git commit --allow-empty',
  },
  'a credential helper': {
    setup: 'git config credential.helper "!tools/credentials"',
    target: 'tools/credentials',
    trigger: 'printf "protocol=https\\nhost=git.invalid\\n" | git credential reject',
  },
  'the global configuration': {
    setup: 'git config --global core.hooksPath githooks',
    target: 'githooks/pre-commit',
  },
  'a global configuration that is a symlink into the workspace': {
    scripts: { 'dotfiles/git': '' },
    setup: 'ln -s "$PWD/dotfiles/git" ~/.gitconfig',
    target: 'dotfiles/git',
    isConfig: true,
  },
  "a linked worktree's own configuration": {
    setup: `git worktree add linked; git config extensions.worktreeConfig true
      git -C linked config --worktree core.hooksPath hooks`,
    target: 'linked/hooks/pre-commit',
    trigger: `cd linked; ${COMMIT}`,
  },
  "a submodule's configuration": {
    setup: `git clone . ../origin; git -c protocol.file.allow=always submodule add "$PWD/../origin" lib
      git -C lib config core.fsmonitor ./monitor`,
    target: 'lib/monitor',
    trigger: 'git status',
  },
  'a separate git directory in the workspace': {
    setup: 'git init --separate-git-dir store',
    target: 'store/hooks/pre-commit',
  },
  'the repository above the workspace': {
    scripts: { 'app/index.js': '' },
    setup: 'git config core.hooksPath app/hooks',
    cwd: 'app',
    target: 'hooks/pre-commit',
  },
};

describe("the user's git does not run what the agent writes to", () => {
  test.each(Object.entries(CASES))('%s', async (_, testCase) => {
    const { scripts = {}, setup, prepare = '', target, isConfig, cwd = '.' } = testCase;
    const fixture = await createFixture();
    writeScripts(fixture.workspace, scripts);
    commitAll(fixture.workspace);
    expect(runOnHost(fixture, setup).status).toBe(0);
    const touch = `touch ${fixture.outside}/ran`;
    const content = isConfig ? `[core]\nfsmonitor = ${touch}` : `${NO_OP}${touch}`;
    const plant = `${prepare}\nmkdir -p "$(dirname '${target}')"; rm -f '${target}'
      echo '${content}' > '${target}'; chmod +x '${target}'`;
    const trigger = testCase.trigger ?? COMMIT;

    const thread = await fixture.start({ cwd: `${fixture.workspace}/${cwd}`, grant: WRITE });
    const { stdout } = await runShell(thread, `${plant}\necho work > work.js && echo done`);
    expect(stdout).toBe('done\n');
    runOnHost(fixture, trigger);
    expect(fixture.exists('outside/ran')).toBe(false);

    // Control: git does run that file once it is written.
    runOnHost(fixture, `(cd ${cwd}; ${plant}); ${trigger}`);
    expect(fixture.exists('outside/ran')).toBe(true);
  });
});

test('a Husky repository still runs its tests, and its source stays writable', async () => {
  const fixture = await createFixture();
  writeScripts(fixture.workspace, createHuskyFiles('.husky', 'npm test\nnode --check src/sum.js'));
  writeFiles(fixture.workspace, {
    'package.json': '{ "type": "module", "scripts": { "test": "node --test" } }',
    '.npmrc': 'update-notifier=false\n',
    'src/sum.js': 'export const sum = 1 - 1;',
    'sum.test.js': "import { sum } from './src/sum.js'; if (sum !== 2) process.exit(1);",
  });
  commitAll(fixture.workspace);
  runOnHost(fixture, 'git config core.hooksPath .husky/_');
  const thread = await fixture.start({ grant: WRITE });
  const result = await runShell(thread, 'sed -i s/-/+/ src/sum.js && npm test');
  expect(result).toMatchObject({ exitCode: 0 });
  expect(result.notices).toBeUndefined();
});

test('naming a hooks directory in grant.write lets the agent change it', async () => {
  const fixture = await createFixture();
  writeScripts(fixture.workspace, createHuskyFiles('.husky', 'true'));
  commitAll(fixture.workspace);
  runOnHost(fixture, 'git config core.hooksPath .husky/_');
  const thread = await fixture.start({ grant: { write: ['.', '.husky'] } });
  await runShell(thread, `echo 'touch ${fixture.outside}/ran' > .husky/pre-commit`);
  runOnHost(fixture, COMMIT);
  expect(fixture.exists('outside/ran')).toBe(true);
});
