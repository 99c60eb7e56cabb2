import { mkdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { has, SECRET } from '../access/fixture.ts';
import { git } from '../support/index.ts';
import { createHost, createSymlink } from './fixture.ts';

function commitAll(directory) {
  mkdirSync(directory, { recursive: true });
  git(directory, 'init');
  git(directory, 'add', '.');
  git(directory, 'commit', '--allow-empty', '-m', 'first');
}

test("git status is the host's with Git LFS and a global ignore file", async ({ skip }) => {
  skip(!has('git', 'lfs', 'version'), 'Git LFS is not installed');
  const host = await createHost(() => ({ GIT_CONFIG_NOSYSTEM: '1' }));
  host.files({
    'home/.gitconfig': '[user]\nname = test\nemail = test@example.invalid\n',
    'home/.config/git/ignore': '*.swp\n',
    'workspace/same.bin': 'same',
    'workspace/changed.bin': 'before',
    'workspace/editor.swp': '',
  });
  host.runOnHost(
    'git init && git lfs install && git lfs track "*.bin" && git add . && git commit -m first',
  );
  host.files({ 'workspace/changed.bin': 'after!' });
  // With a new time, git has to run the filter to see that the content is the same.
  utimesSync(join(host.workspace, 'same.bin'), 1, 1);

  const script = 'git status --short && git diff';
  const { output } = await host.run(`export GIT_CONFIG_NOSYSTEM=1; ${script}`);
  expect(output).toMatch(/^ M changed.bin\ndiff.*\+oid sha256:/s);
  expect(output).toBe(host.runOnHost(script));
});

describe('a submodule', () => {
  async function createSuperproject() {
    const host = await createHost();
    commitAll(host.outside);
    const parent = join(host.root, 'parent');
    host.files({ 'parent/private.txt': '' });
    commitAll(parent);
    git(parent, '-c', 'protocol.file.allow=always', 'submodule', 'add', host.outside, 'library');
    return { host, cwd: join(parent, 'library') };
  }

  test('works as `cwd`, read-only, and the rest of the superproject stays hidden', async () => {
    const { host, cwd } = await createSuperproject();
    const script = 'touch new; git status --short; git log --format=%s; ls .. ../.git; git add new';
    expect((await host.run(script, { cwd })).output).toMatch(
      /^\?\? new\nfirst\n\.\.:\nlibrary\n\n\.\.\/\.git:\nmodules\n.*Read-only file system/,
    );
  });

  test('is not opened by a pointer from another checkout', async () => {
    const { host, cwd } = await createSuperproject();
    const gitDirectory = join(host.root, 'parent/.git/modules/library');
    host.files({ 'workspace/.git': `gitdir: ${gitDirectory}\n` });
    const script = `git --git-dir ${gitDirectory} show HEAD:secret.txt`;
    expect((await host.run(script)).output).toMatch(/not a git repository/);
    expect((await host.run(script, { cwd })).output).toBe(SECRET);
  });
});

test("a checkout that poses as a linked worktree's git directory opens nothing above it", async () => {
  const host = await createHost();
  host.files({
    'projects/HEAD': SECRET,
    'projects/worktrees/app/.git': 'gitdir: .\n',
    'projects/worktrees/app/gitdir': '.git\n',
  });
  const cwd = join(host.root, 'projects/worktrees/app');
  expect((await host.run('cat ../../HEAD', { cwd })).output).toMatch(/No such file/);
  expect((await host.run('cat ../../HEAD', { cwd, grant: { read: ['../..'] } })).output).toBe(
    SECRET,
  );
});

describe('borrowed objects', () => {
  test('are readable in a `clone --reference` that is ahead of its reference', async () => {
    const host = await createHost();
    commitAll(host.outside);
    git(host.root, 'clone', '--mirror', 'outside', 'mirrors/real.git');
    git(host.outside, 'commit', '--allow-empty', '-m', 'second');
    git(host.root, 'clone', '--reference', 'mirrors/real.git', `file://${host.outside}`, 'clone');
    const script = 'git log --format=%s; git show HEAD:secret.txt; ls ../mirrors/real.git';
    expect((await host.run(script, { cwd: join(host.root, 'clone') })).output).toBe(
      `second\nfirst\n${SECRET}objects\n`,
    );
  });

  test.each([
    'a plain directory',
    'an unrelated repository',
    'a repository whose refs it links to',
  ])('stay hidden if the checkout points at %s', async (kind) => {
    const host = await createHost();
    commitAll(host.workspace);
    if (kind !== 'a plain directory') commitAll(host.outside);
    const objects = join(host.outside, '.git/objects');
    host.files({
      'outside/.git/objects/canary': SECRET,
      'workspace/.git/objects/info/alternates': `${objects}\n${host.outside}\n`,
    });
    if (kind.endsWith('links to')) {
      rmSync(join(host.workspace, '.git/refs/heads'), { recursive: true });
      createSymlink(join(host.workspace, '.git/refs/heads'), join(host.outside, '.git/refs/heads'));
    }
    const script = `cat ${objects}/canary`;
    expect((await host.run(script)).output).toMatch(/No such file/);
    expect((await host.run(script, { grant: { read: [objects] } })).output).toBe(SECRET);
  });
});
