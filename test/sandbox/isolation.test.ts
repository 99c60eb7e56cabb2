import { execFile, execFileSync } from 'node:child_process';
import {
  closeSync,
  constants,
  openSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { runCommand } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { MountArguments } from '../../src/sandbox/linux/bubblewrap-arguments.ts';
import { redirectWrites } from '../../src/sandbox/linux/copy-on-write.ts';
import { createFixture, ESCALATE, has, SECRET, WRITE } from '../access/fixture.ts';
import { createTempDirectory, failure, writeFiles } from '../support/index.ts';
import { createMockBubblewrap } from '../support/mock-bubblewrap.ts';

const runShell = async (thread, command) => (await thread.exec(['sh', '-c', command])).stdout;

describe('a nested user namespace', () => {
  // The kernel refuses to rename a mount point only in a namespace that has the mount. This calls
  // unshare, mount, pivot_root and umount2 to get one that has none, and then renameat.
  const RENAME_SCRIPT = `open(my $directory, '<', '.');
    my ($tmpfs, $path, $dot, $from, $to) = ('tmpfs', '/dev/shm', '.', '.env', 'renamed');
    syscall(272, 0x10020000) == 0 or print('refused'), exit;
    syscall(165, $tmpfs, $path, $tmpfs, 0, 0); chdir $path;
    syscall(155, $dot, $dot); syscall(166, $dot, 2);
    syscall(264, fileno $directory, $from, fileno $directory, $to);`;

  test('cannot rename a hidden file, which the next sandbox would show', async ({ skip }) => {
    skip(!has('perl', '-e', '1') || process.arch !== 'x64', 'the test needs perl on x64');
    const fixture = await createFixture();
    const renameAndRead = async (codex) => {
      fixture.files({ 'workspace/.env': SECRET });
      const thread = await codex.startThread({ cwd: fixture.workspace, grant: WRITE });
      const { stdout } = await thread.exec(['perl', '-e', RENAME_SCRIPT]);
      return stdout + (await runShell(thread, 'cat renamed'));
    };
    expect(await renameAndRead(fixture.codex)).toBe('refused');

    const removeFilter = `for index in "\${!args[@]}"; do
      [ "\${args[index]}" = --seccomp ] && unset 'args[index]' 'args[index + 1]'
    done`;
    const codexPath = createMockBubblewrap(fixture.root, removeFilter);
    expect(await renameAndRead(fixture.model.codex({ codexPath }))).toBe(SECRET);
  });
});

test("root has no write permission on the kernel's settings in /proc", async ({ skip }) => {
  // Both commands only ask for the permission, and write nothing.
  skip(!has('test', '-w', '/proc/sys/kernel/core_pattern'), 'this user has none on the host');
  const thread = await (await createFixture()).start();
  const command = `find /proc -path '/proc/[0-9]*' -prune -o -type f -writable -print | head -3
    ls /proc/sys/kernel/core_pattern`;
  expect(await runShell(thread, command)).toBe('/proc/sys/kernel/core_pattern\n');
});

test("root cannot change the mode of the host's device nodes, which stay usable", async ({
  skip,
}) => {
  skip(process.geteuid() !== 0, 'only root owns them');
  const fixture = await createFixture();
  // It sets the mode that the node already has.
  const command = `for name in null zero full random urandom tty; do
      chmod --reference=/dev/$name /dev/$name 2>/dev/null && printf '%s ' $name
    done; head -c 2 /dev/urandom | tee /dev/null | wc -c`;
  expect(await runShell(await fixture.start(), command)).toBe('2\n');

  const codexPath = createMockBubblewrap(fixture.root, '[[ $3 == */unshare ]] && exit 1');
  const control = await fixture.model.codex({ codexPath }).startThread({ cwd: fixture.workspace });
  expect(await runShell(control, command)).toBe('null zero full random urandom tty 2\n');
});

test('where the batch fails, the caches in node_modules stay writable', async () => {
  const { model, root, workspace, files } = await createFixture();
  files({ 'workspace/node_modules/index.js': '' });
  for (let index = 0; index < 50; index++) files({ [`workspace/${index}/.env`]: SECRET });
  const codexPath = createMockBubblewrap(root, '[[ $3 == */unshare ]] && exit 1');
  const thread = await model.codex({ codexPath }).startThread({ cwd: workspace });
  expect(await runShell(thread, 'touch node_modules/.cache/a && echo written')).toBe('written\n');
});

test('a command cannot write to a named pipe in a read-only directory', async () => {
  const { start, workspace } = await createFixture();
  execFileSync('mkfifo', ['jobs.js'], { cwd: workspace });
  using cleanup = new DisposableStack();
  const reader = cleanup.adopt(
    openSync(join(workspace, 'jobs.js'), constants.O_NONBLOCK),
    closeSync,
  );
  const send = async (grant) => {
    await runShell(await start({ grant }), 'echo job > jobs.js');
    return readFileSync(reader, 'utf8');
  };
  expect(await send({})).toBe('');
  expect(await send({ ...WRITE, readOnly: ['jobs.js'] })).toBe('');
  expect(await send(WRITE)).toBe('job\n');
  expect(await send({ read: ['jobs.js'] })).toBe('job\n');
});

test('a command can remove a named pipe that an earlier command made', async () => {
  const thread = await (await createFixture()).start({ grant: WRITE });
  await runShell(thread, 'mkfifo own');
  expect(await runShell(thread, 'test -p own && rm own && echo removed')).toBe('removed\n');
});

test('a file descriptor that the program inherited does not reach the sandbox', async () => {
  const { model, workspace, outside } = await createFixture();
  const source = `import { execSync } from 'node:child_process';
    import { Codex } from 'codex-hearsay';
    await using codex = new Codex();
    const thread = await codex.startThread({ cwd: process.argv[1] });
    const command = 'cat notes.txt /proc/1/fd/200/secret.txt /proc/self/fd/200/secret.txt';
    const { stdout } = await thread.exec(['sh', '-c', command]);
    console.log(stdout, String(execSync('cat /proc/self/fd/200/secret.txt')));`;
  const argv = [outside, process.execPath, '--input-type=module', '-e', source, workspace];
  const { stdout } = await promisify(execFile)('bash', ['-c', 'exec "$@" 200<"$0"', ...argv], {
    env: { ...process.env, ...model.env },
  });
  expect(stdout).toBe(`original ${SECRET}\n`);
});

test('an overlay does not show the target of a symlink that replaces its source for a moment', async () => {
  const fixture = await createFixture();
  fixture.files({ 'workspace/node_modules/index.js': 'module', 'workspace/cache/entry': 'warm' });
  // As another agent could: bubblewrap resolves the source, and the directory is back before the mount.
  const swap = `for index in "\${!args[@]}"; do
    path=\${args[index + 1]}
    [[ \${args[index]} == --overlay-src && $path == '${fixture.workspace}'/* ]] || continue
    mv "$path" "$path.moved"; ln -s ../outside "$path"
    args[index + 1]=$(realpath "$path")
    rm "$path"; mv "$path.moved" "$path"
  done`;
  const codex = fixture.model.codex({ codexPath: createMockBubblewrap(fixture.root, swap) });
  const thread = await codex.startThread({ cwd: fixture.workspace });
  expect(await runShell(thread, 'cat node_modules/*')).toBe('module');

  const options = { cwd: fixture.workspace, grant: { cache: ['cache'] } };
  const error = await failure(runShell(await codex.startThread(options), 'cat cache/*'));
  expect(error.message).toContain('cache was replaced while the sandbox started');
  expect(await runShell(await fixture.start(options), 'cat cache/*')).toBe('warm');
});

test('what a command leaves in a private directory is removed only where the plan needs the name', () => {
  const stateDirectory = createTempDirectory();
  const plan = new Map([
    ['/tmp', { type: 'private' }],
    ['/tmp/mount-point', { type: 'empty' }],
    ['/tmp/symlink', { type: 'symlink', target: '/usr' }],
  ]);
  using mounts = new MountArguments(stateDirectory, 7);
  mounts.addPlan(plan, new Map());
  const directory = join(stateDirectory, readdirSync(stateDirectory)[0]);
  symlinkSync('/oldroot/missing', join(directory, 'mount-point'));
  for (const name of ['symlink', 'other']) writeFileSync(join(directory, name), '');
  mounts.addPlan(plan, new Map());
  expect(readdirSync(directory)).toEqual(['other']);
});

test('a file is not copied into a layer through a symlink that has replaced its directory', () => {
  const root = createTempDirectory();
  writeFiles(root, { 'workspace/src/a': 'granted', 'outside/a': SECRET, 'upper/.keep': '' });
  const [workspace, upper] = [join(root, 'workspace'), join(root, 'upper')];
  symlinkSync('../outside', join(workspace, 'lib'));
  const copyRoot = (path) =>
    redirectWrites(new Map(), {
      workspace,
      deny: [],
      layer: { upper, roots: [join(workspace, path)] },
    });
  copyRoot('src/a');
  expect(() => copyRoot('lib/a')).toThrow('has become a symlink');
  expect(readdirSync(upper, { recursive: true }).sort()).toEqual(['.keep', 'lib', 'src', 'src/a']);
});

describe('Sandbox.workspaceWrite without grant.write', () => {
  const PLANT = 'mkdir -p .git .codex src; echo x | tee .git/config .codex/config.toml src/a';

  test('leaves no new top-level .git or .codex, and keeps those of the user', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ sandbox: 'workspace-write' });
    const { notices } = await fixture.instruct(thread, PLANT);
    expect(notices.map(({ code }) => code)).toEqual(['path_quarantined']);
    expect(fixture.list()).toEqual(['.codex.quarantined', '.git.quarantined', 'notes.txt', 'src']);

    fixture.files({ 'workspace/.codex/notes.md': 'by the user' });
    expect((await fixture.instruct(thread, 'true')).notices).toEqual([]);
    expect(fixture.read('workspace/.codex/notes.md')).toBe('by the user');
  });

  test('keeps the one that an approved command creates', async () => {
    const fixture = await createFixture();
    const onApproval = () => 'accept';
    const thread = await fixture.start({ sandbox: 'workspace-write', onApproval });
    await fixture.instruct(
      thread,
      'mkdir .git; touch .git/config',
      runCommand('mkdir .codex; touch .codex/a', ESCALATE),
    );
    expect(fixture.list()).toEqual(['.codex', '.git.quarantined', 'notes.txt']);
  });
});
