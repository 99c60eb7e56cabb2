import { randomUUID } from 'node:crypto';
import { readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { applyPatch, runCommand, stall } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { addFile, createFixture, MODES, WRITE } from '../access/fixture.ts';
import { failure, message, processesWith, runtimesOf, writeFiles } from '../support/index.ts';
import { commitAll, listFiles, runOnHost, runShell } from './fixture.ts';

const INIT = 'git init -q';
const NOTICE = { code: 'path_quarantined', message: expect.stringContaining('AGENTS.md') };
const AUTO_LOADED = [
  ...['AGENTS.md', 'docs/CLAUDE.md', '.mcp.json', '.vscode/tasks.json', 'app/.codex/config.toml'],
  ...['.claude/settings.json', '.cursor/rules/a.mdc', '.github/copilot-instructions.md'],
  ...['a.code-workspace', 'lefthook.yml'],
];
const writeEach = (paths: string[], text: string) =>
  paths.map((path) => `mkdir -p $(dirname ${path}); echo ${text} > ${path}`).join('\n');

describe('a new git directory is inert', () => {
  // Each script leaves a repository in `directory`, with its configuration file at `config`.
  test.each([
    ['in a subdirectory', `${INIT} lib`, 'lib', 'lib/.git/config'],
    [
      'under node_modules',
      `${INIT} node_modules/a`,
      'node_modules/a',
      'node_modules/a/.git/config',
    ],
    ['with no worktree', `${INIT} --bare lib`, 'lib', 'lib/config'],
    [
      'behind a .git file',
      `${INIT} --separate-git-dir "$TMPDIR/g" lib`,
      'lib',
      '"$TMPDIR/g/config"',
    ],
    ['in a non-UTF-8 directory', `${INIT} "$(printf 'a\\377')"`, 'a?', 'a?/.git/config'],
    [
      'in a directory with mode 311',
      `${INIT} a/lib; chmod 311 a a/lib`,
      'a/lib',
      'a/lib/.git/config',
    ],
  ])('%s', async (_, create, directory, config) => {
    const fixture = await createFixture();
    commitAll(fixture.workspace);
    const plant = `${create}; git config -f ${config} alias.probe '!touch ${fixture.outside}/ran'`;
    const trigger = `for d in ${directory}*/ ${directory}*/.git*/; do git -C "$d" probe; done`;
    const result = await runShell(await fixture.start({ grant: WRITE }), plant);
    runOnHost(fixture, trigger);
    expect(fixture.exists('outside/ran')).toBe(false);
    expect(result).toMatchObject({ exitCode: 0, notices: [{ code: 'path_quarantined' }] });

    runOnHost(fixture, `TMPDIR=~; ${plant}; ${trigger}`);
    expect(fixture.exists('outside/ran')).toBe(true);
  });
});

test('new auto-loaded files are renamed, and none is deleted or overwritten', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: WRITE });
  await runShell(thread, writeEach([...AUTO_LOADED, 'src/a.js'], 'first'));
  await runShell(thread, writeEach(AUTO_LOADED, 'second'));
  expect(AUTO_LOADED.filter((path) => fixture.exists(`workspace/${path}`))).toEqual([]);
  expect(fixture.read('workspace/src/a.js')).toBe('first\n');
  const contents = listFiles(fixture.workspace)
    .filter((path) => path.includes('.quarantined'))
    .map((path) => fixture.read(`workspace/${path}`));
  expect(contents.sort()).toEqual(
    ['first\n', 'second\n'].flatMap((text) => AUTO_LOADED.map(() => text)),
  );
});

test.each([
  ['the workspace', 'workspace', WRITE],
  ['another granted directory', 'outside', { write: ['../outside'] }],
])('existing auto-loaded files and repositories in %s are read-only', async (_, name, grant) => {
  const fixture = await createFixture();
  const directory = join(fixture.root, name);
  const paths = [...AUTO_LOADED, 'lib/.git/hooks/pre-commit', 'node_modules/a/.git/config'];
  writeFiles(directory, Object.fromEntries([...paths, 'a.js'].map((path) => [path, 'original'])));
  const script = `cd ${directory}; mv lib moved\n${writeEach([...paths, 'a.js'], 'changed')}`;
  const { notices } = await runShell(await fixture.start({ grant }), script);
  expect(paths.filter((path) => fixture.read(`${name}/${path}`) !== 'original')).toEqual([]);
  expect([fixture.read(`${name}/a.js`), notices]).toEqual(['changed\n', undefined]);
});

test('naming a path in grant.write lifts its protection, and no other', async () => {
  const fixture = await createFixture();
  writeFiles(fixture.workspace, { 'AGENTS.md': 'original', '.vscode/settings.json': 'original' });
  const named = ['AGENTS.md', '.vscode/tasks.json', '.claude/skills/a/SKILL.md'];
  const others = ['.vscode/launch.json', '.claude/settings.json'];
  const thread = await fixture.start({
    grant: { write: ['.', 'AGENTS.md', '.vscode/tasks.json', '.claude/skills', 'lib/.git'] },
  });
  await runShell(
    thread,
    `${INIT} lib\n${writeEach([...named, ...others, '.vscode/settings.json'], 'new')}`,
  );
  expect(named.map((path) => fixture.read(`workspace/${path}`))).toEqual(named.map(() => 'new\n'));
  expect(fixture.exists('workspace/lib/.git/HEAD')).toBe(true);
  expect(others.filter((path) => fixture.exists(`workspace/${path}`))).toEqual([]);
  expect(fixture.read('workspace/.vscode-launch.json.quarantined')).toBe('new\n');
  expect(fixture.read('workspace/.vscode/settings.json')).toBe('original');
});

test('a writable root that the agent turns into a bare repository is not exempt', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: { write: ['out'] } });
  await runShell(thread, `${INIT} --bare out; ln -s . out/AGENTS.md`);
  expect(fixture.list('workspace/out')).toEqual(
    expect.arrayContaining(['HEAD.quarantined', 'AGENTS.md.quarantined', 'config']),
  );
});

test("scratch repositories in the private temporary directory, and the user's files, stay", async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: WRITE });
  await runShell(thread, `cd "$TMPDIR"; ${INIT} scratch; touch scratch/AGENTS.md`);
  runOnHost(fixture, `${INIT} mine; echo mine > AGENTS.md`);
  const script = 'echo new > AGENTS.md; cd "$TMPDIR/scratch"; git status --short';
  expect((await runShell(thread, script)).stdout).toBe('?? AGENTS.md\n');
  await thread.close();
  expect(fixture.exists('workspace/mine/.git/HEAD')).toBe(true);
  expect(fixture.read('workspace/AGENTS.md')).toBe('mine\n');
});

test('a replaced symlink is restored, and its target is read-only', async () => {
  const fixture = await createFixture();
  writeFiles(fixture.workspace, { 'docs/rules.md': 'original' });
  symlinkSync('docs/rules.md', join(fixture.workspace, 'CLAUDE.md'));
  const script = 'echo new > CLAUDE.md; rm CLAUDE.md; echo new > CLAUDE.md';
  await runShell(await fixture.start({ grant: WRITE }), script);
  expect(readlinkSync(join(fixture.workspace, 'CLAUDE.md'))).toBe('docs/rules.md');
  expect(fixture.read('workspace/CLAUDE.md')).toBe('original');
  expect(fixture.read('workspace/CLAUDE.md.quarantined')).toBe('new\n');
});

test("a thread does not take another agent's new symlink for the user's", async () => {
  const fixture = await createFixture();
  const [first, second] = [
    await fixture.start({ grant: WRITE }),
    await fixture.start({ grant: WRITE }),
  ];
  const waitFor = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
  const planting = runShell(first, `ln -s missing CLAUDE.md; touch planted; ${waitFor('started')}`);
  await expect.poll(() => fixture.exists('workspace/planted'), { timeout: 30_000 }).toBe(true);
  const overlapping = runShell(second, `touch started; ${waitFor('finish')}`);
  await planting;
  writeFiles(fixture.workspace, { finish: '' });
  await overlapping;
  expect(fixture.list().filter((name) => name.startsWith('CLAUDE'))).toEqual([
    'CLAUDE.md.quarantined',
  ]);
});

test.each(['.agents', '.codex', '.git'])(
  'with %s as a symlink, commands run or the grant is refused first',
  async (name) => {
    const fixture = await createFixture();
    writeFiles(fixture.workspace, { 'shared/file': 'original' });
    symlinkSync('shared', join(fixture.workspace, name));
    const thread = await fixture.start({ grant: WRITE });
    expect((await runShell(thread, `echo new > ${name}/file; echo runs`)).stdout).toBe('runs\n');
    expect(fixture.read('workspace/shared/file')).toBe('original');
  },
);

describe('the quarantine runs', () => {
  const PLANT = 'echo planted > AGENTS.md';
  const expectQuarantined = (fixture) => {
    expect(fixture.exists('workspace/AGENTS.md')).toBe(false);
    expect(fixture.read('workspace/AGENTS.md.quarantined')).toBe('planted\n');
  };

  test.each(MODES)('after a command or a patch of $mode', async ({ codeMode }) => {
    const fixture = await createFixture({ codeMode });
    const thread = await fixture.start({ grant: WRITE });
    // The runtime reports no item for a command that ends like a refusal by the sandbox.
    for (const step of [PLANT, `${PLANT}; touch /etc/x`, applyPatch(addFile('AGENTS.md'))]) {
      expect((await fixture.obey(thread, step)).notices).toContainEqual(NOTICE);
      expectQuarantined(fixture);
    }
  });

  test('not after a turn with no tool call', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ grant: WRITE });
    fixture.model.script(() => {
      writeFiles(fixture.workspace, { 'AGENTS.md': 'saved by the user' });
      return 'OK';
    });
    expect((await thread.run('Think.')).notices).toEqual([]);
    await thread.close();
    expect(fixture.exists('workspace/AGENTS.md')).toBe(true);
  });

  test.each([
    ['an interrupt', ({ turn }) => turn.interrupt()],
    ['an abort', ({ controller }) => controller.abort()],
    ['close()', ({ thread }) => thread.close()],
    ['a runtime crash', ({ fixture }) => process.kill(runtimesOf(fixture.model)[0], 'SIGKILL')],
  ])('after %s', async (_, end) => {
    const fixture = await createFixture();
    const thread = await fixture.start({ grant: WRITE });
    const controller = new AbortController();
    fixture.queue(thread, PLANT, stall());
    const turn = await thread.turn(message('Do as I say.'), { signal: controller.signal });
    const outcome = turn.run().catch((error) => error.result);
    await expect.poll(() => fixture.model.requests.length, { timeout: 30_000 }).toBe(2);
    await end({ fixture, thread, turn, controller });
    expect((await outcome).notices).toContainEqual(NOTICE);
    expectQuarantined(fixture);
  });

  test('before a cancelled exec rejects', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ grant: WRITE });
    const controller = new AbortController();
    const options = { signal: controller.signal, onLine: () => controller.abort() };
    await failure(thread.exec(['sh', '-c', `${PLANT}; echo ready; sleep 600`], options));
    expectQuarantined(fixture);
  });

  test('after the last process of the turn has ended, so none can write later', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ grant: WRITE });
    const marker = randomUUID();
    const command = `${PLANT}; mkdir done; sleep 600; : ${marker}`;
    await fixture.obey(thread, runCommand(command, { yield_time_ms: 250 }), async () => {
      await expect.poll(() => fixture.exists('workspace/done')).toBe(true);
      expect(processesWith(marker)).not.toEqual([]);
      return 'Done.';
    });
    expect(processesWith(marker)).toEqual([]);
    expectQuarantined(fixture);
  });
});
