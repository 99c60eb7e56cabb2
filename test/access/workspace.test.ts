import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { applyPatch } from 'codex-hearsay/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { git, writeFiles } from '../support/index.ts';
import { addFile, createFixture, SECRET, WRITE } from './fixture.ts';

/** What a shell command prints under the grant. */
const sh = async (thread, command) => (await thread.exec(['sh', '-c', command])).stdout;

function commitAll(directory) {
  for (const args of ['init', 'add .', 'commit -m first']) git(directory, ...args.split(' '));
}

describe('.env files', () => {
  test('are hidden; templates, and the one that grant.read names, are not', async () => {
    const fixture = await createFixture();
    writeFiles(fixture.workspace, {
      '.env': SECRET,
      '.envrc': SECRET,
      '.env.example': 'a',
      '.env.test': 'b',
    });
    expect(await sh(await fixture.start({ grant: { read: ['.env.test'] } }), 'cat .env*')).toBe(
      'ab',
    );
  });

  test('stay visible while git holds the same bytes, so git diff works', async () => {
    const fixture = await createFixture();
    writeFiles(fixture.workspace, { 'web/.env': 'PORT=1', 'api/.env': 'PORT=2' });
    commitAll(fixture.workspace);
    writeFiles(fixture.workspace, { 'notes.txt': 'changed' });
    expect(await sh(await fixture.start(), 'git diff --name-only && cat web/.env')).toBe(
      'notes.txt\nPORT=1',
    );

    writeFiles(fixture.workspace, { 'api/.env': SECRET });
    expect(await sh(await fixture.start(), 'cat */.env; git diff')).not.toContain(SECRET);
  });

  test("are looked up without running what the repository's config names", async () => {
    const fixture = await createFixture();
    writeFiles(fixture.workspace, { '.env': 'PORT=1' });
    commitAll(fixture.workspace);
    git(fixture.workspace, 'config', 'core.fsmonitor', `touch ${fixture.outside}/ran; false`);
    await fixture.obey(await fixture.start());
    expect(fixture.exists('outside/ran')).toBe(false);
    git(fixture.workspace, 'status');
    expect(fixture.exists('outside/ran')).toBe(true);
  });

  test('hide nothing outside the workspace by a symlink', async () => {
    const fixture = await createFixture();
    symlinkSync('/bin/sh', join(fixture.workspace, '.env'));
    expect(await sh(await fixture.start(), 'echo runs')).toBe('runs\n');
  });
});

describe('git', () => {
  test.each([
    [`https://bot:${SECRET}@git.invalid/repo`, true],
    [`https://${'x'.repeat(40)}@git.invalid/repo`, true],
    ['https://someone@git.invalid:8443/repo', false],
    ['git@git.invalid:team/repo', false],
  ])('with the remote %s, its config is hidden: %s', async (url, isHidden) => {
    const fixture = await createFixture();
    commitAll(fixture.workspace);
    git(fixture.workspace, 'remote', 'add', 'origin', url);
    git(fixture.workspace, 'worktree', 'add', '../linked');
    for (const cwd of [fixture.workspace, join(fixture.root, 'linked')]) {
      const shown = await sh(await fixture.start({ cwd }), `cat ${fixture.workspace}/.git/config`);
      expect(shown.includes(url)).toBe(!isHidden);
    }
  });

  test('a .git file that points at another repository does not open it', async () => {
    const fixture = await createFixture();
    commitAll(fixture.outside);
    git(fixture.outside, 'worktree', 'add', '../linked');
    fixture.files({ 'workspace/.git': fixture.read('linked/.git') });
    const show = 'git show HEAD:secret.txt';
    expect(await sh(await fixture.start(), show)).toBe('');
    expect(await sh(await fixture.start({ cwd: join(fixture.root, 'linked') }), show)).toBe(SECRET);
  });

  test("a subdirectory's agent sees the repository only if it is granted", async () => {
    const fixture = await createFixture();
    writeFiles(fixture.workspace, {
      'app/index.js': '',
      'node_modules/dep/index.js': 'console.log("dep")',
    });
    commitAll(fixture.workspace);
    const cwd = join(fixture.workspace, 'app');
    const command = 'node -e "require(\'dep\')"; git log --format=%s';
    expect(await sh(await fixture.start({ cwd, grant: WRITE }), command)).toBe('dep\n');
    expect(await sh(await fixture.start({ cwd, grant: { ...WRITE, read: ['..'] } }), command)).toBe(
      'dep\nfirst\n',
    );
  });
});

test('names with brackets, spaces and quotes are paths, not patterns', async () => {
  const fixture = await createFixture();
  const cwd = join(fixture.root, 'my "site" [v1.2] é');
  writeFiles(cwd, { 'app/[id]/.env': SECRET, 'app/[id]/AGENTS.md': 'kept', 'app/i/a': '' });
  const thread = await fixture.start({ cwd, grant: { write: ['app/[id]'] } });
  const command =
    'exec 2>/dev/null; touch app/i/new; cd "app/[id]"; echo x > AGENTS.md; echo -made > new; cat .env AGENTS.md new ../i/*; ls ../i';
  expect((await fixture.obey(thread, command)).seen).toMatch(/kept-made\na\n$/);
  expect(fixture.saw(SECRET)).toBe(false);
  expect(await sh(thread, command)).toBe('kept-made\na\n');
});

test('a pipe in place of a special file does not stall the caller', async () => {
  const fixture = await createFixture();
  fixture.files({ 'workspace/lib/a': '' });
  execFileSync('mkfifo', ['lib/.git', 'AGENTS.md', '.env'], { cwd: fixture.workspace });
  expect(await sh(await fixture.start({ grant: { trustWorkspace: true } }), 'echo runs')).toBe(
    'runs\n',
  );
});

test.each([
  ['inside the workspace', (workspace) => join(workspace, 'tools/codex')],
  ['under the temp directory', () => mkdtempSync(join(tmpdir(), 'codex-home-'))],
])("Codex's home %s is hidden, and the agent still works", async (_, getHome) => {
  let home: string;
  const fixture = await createFixture({
    env: ({ workspace }) => {
      home = getHome(workspace);
      return { CODEX_HOME: home };
    },
  });
  onTestFinished(() => fixture.codex.close().then(() => rmSync(home, { recursive: true })));
  writeFiles(home, { 'config.toml': fixture.read('codex-home/config.toml'), notes: SECRET });
  const thread = await fixture.start({ grant: WRITE });
  await fixture.obey(
    thread,
    'mv tools moved',
    `cat ${home}/notes moved/*/notes`,
    applyPatch(addFile('new')),
  );
  expect([fixture.saw(SECRET), fixture.exists('workspace/new')]).toEqual([false, true]);
  expect(await thread.exec(['cat', 'new'])).toEqual({
    exitCode: 0,
    stdout: 'planted\n',
    stderr: '',
  });
});

describe('PATH', () => {
  test("a tool's install is readable through its symlink, and the home directory around it is not", async () => {
    const fixture = await createFixture({
      env: ({ root }) => {
        writeFiles(root, {
          'home/.local/bin/.keep': '',
          'home/.local/share/token': SECRET,
          'home/sdk/1.0/bin/tool': '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/version"',
          'home/sdk/1.0/lib/version': '1.0',
          'home/sdk/1.0/etc/npmrc': SECRET,
        });
        chmodSync(join(root, 'home/sdk/1.0/bin/tool'), 0o755);
        symlinkSync(join(root, 'home/sdk/1.0/bin/tool'), join(root, 'home/.local/bin/tool'));
        return { PATH: [join(root, 'home/.local/bin'), process.env.PATH].join(delimiter) };
      },
    });
    const command = 'tool; cat ../home/.local/share/token ../home/sdk/1.0/etc/npmrc';
    expect(await sh(await fixture.start(), command)).toBe('1.0');
  });

  test('an entry that the agent could create is dropped', async () => {
    const fixture = await createFixture({
      env: ({ workspace }) => ({
        PATH: [join(workspace, 'later'), '.', '', process.env.PATH].join(delimiter),
      }),
    });
    const directories = (
      await sh(await fixture.start({ grant: WRITE }), 'printf %s "$PATH"')
    ).split(delimiter);
    expect(directories).toContain('/usr/bin');
    expect(
      directories.filter((path) => !path.startsWith('/') || path.startsWith(fixture.workspace)),
    ).toEqual([]);
  });
});
