import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Sandbox } from 'codex-hearsay';
import { applyPatch as editWithPatch, runCommand } from 'codex-hearsay/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ESCALATE } from '../access/fixture.ts';
import { createTempDirectory, failure, message, runtimesOf, writeFiles } from '../support/index.ts';
import { createCheckout, listChanges, runScript } from './fixture.ts';
import { readTree } from './read-tree.ts';

const FILES = { 'README.md': 'old\n', 'src/a.js': 'old\n', 'test/a.test.js': 'old\n' };

describe('copyOnWrite', () => {
  test.each([false, true])(
    "keeps the agent's commands and patches out of the checkout (code mode: %s)",
    async (codeMode) => {
      const { model, workspace, startThread } = await createCheckout(FILES, { codeMode });
      const steps = [
        runCommand('echo new > src/a.js; rm README.md'),
        editWithPatch('*** Begin Patch\n*** Add File: src/b.js\n+new\n*** End Patch'),
        'Done.',
      ];
      model.script(...steps, ...steps);
      const before = readTree(workspace);
      const thread = await startThread();
      await thread.run(['Fix it.', message('log')]);

      expect(readTree(workspace)).toEqual(before);
      expect(await listChanges(thread)).toEqual([
        'deleted README.md',
        'modified src/a.js',
        'added src/b.js',
      ]);
      expect(await runScript(thread, 'pwd; cat src/*; git status --short')).toBe(
        `${workspace}\nnew\nnew\n D README.md\n M src/a.js\n?? src/b.js\n`,
      );

      // The control: without the option, the same steps write in place.
      await (await startThread({ copyOnWrite: false })).run(['Fix it.', message('log')]);
      expect(readTree(workspace)).toMatchObject({ 'src/a.js': '- new\n', 'src/b.js': '- new\n' });
    },
  );

  test('keeps the layer across a crash of the runtime, and removes it at close', async () => {
    const temp = createTempDirectory();
    const { model, startThread } = await createCheckout(FILES);
    vi.stubEnv('TMPDIR', temp);
    onTestFinished(() => void vi.unstubAllEnvs());
    model.script(
      runCommand('echo first > src/a.js'),
      'Done.',
      runCommand('echo second >> src/a.js'),
      'Done.',
    );
    const thread = await startThread();
    await thread.run('Write.');
    for (const pid of runtimesOf(model)) process.kill(pid, 'SIGKILL');
    await expect
      .poll(() =>
        thread.read().then(
          () => true,
          () => false,
        ),
      )
      .toBe(true);
    await thread.run('Append.');
    expect(await runScript(thread, 'cat src/a.js')).toBe('first\nsecond\n');

    const listCopies = () =>
      readdirSync(temp, { recursive: true }).filter((path) => path.endsWith('a.js'));
    expect(listCopies()).toHaveLength(1);
    await thread.close();
    expect(listCopies()).toEqual([]);
    expect((await failure(thread.getChanges())).code).toBe('closed');
  });

  test('lets several threads work on one checkout, each seeing only its own changes', async () => {
    const { workspace, startThread } = await createCheckout(FILES);
    const names = ['one', 'two', 'three'];
    const threads = await Promise.all(names.map(() => startThread()));
    await Promise.all(
      threads.map((thread, index) =>
        runScript(thread, `echo ${names[index]} | tee src/a.js > ${names[index]}`),
      ),
    );
    for (const [index, thread] of threads.entries()) {
      expect(await runScript(thread, 'cat src/a.js; ls -d [ot]*[eo]')).toBe(
        `${names[index]}\n`.repeat(2),
      );
    }
    await threads[1].applyChanges();
    expect(readTree(workspace)).toMatchObject({ 'src/a.js': '- two\n', two: '- two\n' });
    expect((await failure(threads[0].applyChanges())).code).toBe('changes_conflict');
    expect(existsSync(join(workspace, 'one'))).toBe(false);
  });

  test('holds the grant: its directories, its files, a missing directory and the hidden paths', async () => {
    const { workspace, startThread } = await createCheckout(FILES);
    writeFiles(workspace, { 'src/.env': 'TOKEN=canary\n' });
    const before = readTree(workspace);
    const thread = await startThread({ grant: { write: ['src', 'README.md', 'out/reports'] } });
    await runScript(
      thread,
      'for path in src/a.js README.md out/reports/1; do echo new >> $path; done',
    );
    for (const script of [
      'echo > test/a.test.js',
      'echo > out/2',
      'echo > new',
      'cat src/.env',
      'rm src/.env',
    ]) {
      expect((await thread.exec(['sh', '-c', script])).exitCode, script).not.toBe(0);
    }
    expect(await listChanges(thread)).toEqual([
      'modified README.md',
      'added out/reports/1',
      'modified src/a.js',
    ]);
    expect(readTree(workspace)).toEqual(before);
    expect(existsSync(join(workspace, 'out'))).toBe(false);
  });

  test('writes to the layer when elevated or approved, and keeps those writes after exposure', async () => {
    const { model, workspace, startThread } = await createCheckout(FILES);
    const before = readTree(workspace);
    const onApproval = vi.fn(() => 'accept');
    const thread = await startThread({
      grant: { write: ['src'] },
      sandbox: Sandbox.workspaceWrite,
      onApproval,
    });
    model.script(
      runCommand('echo elevated | tee README.md > src/a.js'),
      runCommand('echo approved > added', ESCALATE),
      'Done.',
      runCommand('cat README.md added >> src/a.js'),
      'Done.',
    );
    await thread.run('Write.');
    await thread.run(['Go on.', message('log')]);

    expect(onApproval).toHaveBeenCalledOnce();
    expect(readTree(workspace)).toEqual(before);
    expect(await runScript(thread, 'cat src/a.js')).toBe('elevated\nelevated\napproved\n');
    expect(await listChanges(thread)).toEqual([
      'modified README.md',
      'added added',
      'modified src/a.js',
    ]);
  });

  test("does not quarantine the host's new files, which the agent cannot have written", async () => {
    const { model, workspace, startThread } = await createCheckout(FILES);
    model.script(() => {
      writeFiles(workspace, { 'AGENTS.md': 'Rules.\n' });
      return runCommand('echo new > src/a.js');
    }, 'Done.');
    expect((await (await startThread()).run('Write.')).notices).toEqual([]);
    expect(existsSync(join(workspace, 'AGENTS.md'))).toBe(true);
  });

  test('mounts nothing through a symlink that the agent left where the host has since put a secret', async () => {
    const { model, workspace, startThread } = await createCheckout(FILES);
    const thread = await startThread();
    await runScript(thread, `rm -r src; ln -s ${model.root} src`);
    writeFiles(workspace, { 'src/.env': 'TOKEN=canary\n' });
    await runScript(thread, 'test ! -e src/.env');
    expect(existsSync(join(model.root, '.env'))).toBe(false);
    expect(Buffer.from((await thread.getChanges()).patch).toString()).not.toContain('canary');
  });

  test('is refused before any request if the layer would be inside the checkout', async () => {
    const { model, workspace, startThread } = await createCheckout(FILES);
    await startThread();
    vi.stubEnv('TMPDIR', join(workspace, 'src'));
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await failure(startThread({ grant: {} }))).toMatchObject({
      code: 'invalid_grant',
      parameter: 'cwd',
      message: expect.stringContaining('TMPDIR'),
    });
    expect(model.requests).toEqual([]);
  });

  test.each([['unrestricted'], ['none'], [{ write: ['../outside'] }]])(
    'is refused with the grant %j',
    async (grant) => {
      const { model, startThread } = await createCheckout();
      expect((await failure(startThread({ grant }))).message).toContain('copyOnWrite');
      expect(existsSync(join(model.root, 'outside'))).toBe(false);
    },
  );

  test('is required by getChanges and applyChanges', async () => {
    const thread = await (await createCheckout()).startThread({ copyOnWrite: false });
    for (const method of ['getChanges', 'applyChanges']) {
      expect(await failure(thread[method]())).toMatchObject({
        code: 'invalid_option',
        parameter: 'copyOnWrite',
      });
    }
  });
});

describe.each([false, true])('the grant, with copyOnWrite: %s', (copyOnWrite) => {
  test('readOnly keeps a path readable and unchangeable inside a write path', async () => {
    const { startThread } = await createCheckout({ ...FILES, 'src/deep/fixed.js': 'old\n' });
    const readOnly = ['test', 'src/deep/fixed.js'];
    const thread = await startThread({ copyOnWrite, grant: { write: ['.'], readOnly } });
    const control = await startThread({ copyOnWrite: true });
    const scripts = [
      'echo > test/a.test.js',
      'echo > test/new',
      'rm -r test',
      'echo > src/deep/fixed.js',
      'mv src moved',
    ];
    for (const script of scripts) await runScript(control, script);
    for (const script of scripts)
      expect((await thread.exec(['sh', '-c', script])).exitCode, script).not.toBe(0);
    expect(await runScript(thread, 'echo new > README.md; cat test/* src/deep/*')).toBe(
      'old\nold\n',
    );
  });

  test('write takes a file, and opens nothing beside it', async () => {
    const { model, startThread } = await createCheckout(FILES);
    const thread = await startThread({ copyOnWrite, grant: { write: ['src/a.js'] } });
    model.script(
      editWithPatch('*** Begin Patch\n*** Update File: src/a.js\n@@\n-old\n+new\n*** End Patch'),
      'Done.',
    );
    await thread.run(['Fix it.', message('log')]);
    expect(await runScript(thread, 'cat src/a.js')).toBe('new\n');
    expect((await thread.exec(['touch', 'src/b.js'])).exitCode).not.toBe(0);
  });
});

test.each([
  [{ readOnly: ['tests'] }, 'does not exist'],
  [{ readOnly: ['linked'] }, 'symlink'],
  [{ write: ['test/a.test.js'], readOnly: ['test'] }, 'grant.write'],
])('the grant %j is refused', async (grant, cause) => {
  const { workspace, startThread } = await createCheckout(FILES);
  symlinkSync('test', join(workspace, 'linked'));
  expect(await failure(startThread({ grant }))).toMatchObject({
    code: 'invalid_grant',
    parameter: 'grant.readOnly',
    message: expect.stringContaining(cause),
  });
});
