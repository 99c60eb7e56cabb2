import {
  chmodSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { failure, writeFiles } from '../support/index.ts';
import { createCheckout, listChanges, runScript } from './fixture.ts';
import { readTree } from './read-tree.ts';

const FILES = { '.gitignore': '*.o\n', modified: 'old\n', deleted: 'old\n', 'src/a': 'old\n' };
const EDITS = 'echo new | tee modified added src/a; rm deleted';

test('applies the changes, keeps permissions, and then counts only later changes', async () => {
  const { workspace, startThread } = await createCheckout({ ...FILES, 'emptied/deep/a': '' });
  chmodSync(join(workspace, 'modified'), 0o640);
  const thread = await startThread();
  await runScript(thread, `${EDITS}; chmod +x modified; rm -r emptied; touch a.o`);
  await thread.applyChanges();
  expect(readdirSync(workspace)).toEqual(['.git', '.gitignore', 'added', 'modified', 'src']);
  expect(statSync(join(workspace, 'modified')).mode & 0o777).toBe(0o750);

  await runScript(thread, 'echo newer > modified');
  expect(await listChanges(thread)).toEqual(['modified modified']);
  await thread.applyChanges();
  expect(readTree(workspace).modified).toBe('x newer\n');
});

test('applies nothing until allowProtected lists each protected path', async () => {
  const { workspace, startThread } = await createCheckout(FILES);
  const before = readTree(workspace);
  const thread = await startThread();
  await runScript(thread, `${EDITS}; mkdir .github; touch .github/CODEOWNERS AGENTS.md`);
  expect(
    await failure(thread.applyChanges({ allowProtected: ['AGENTS.md', '.github', '.'] })),
  ).toMatchObject({
    code: 'protected_path',
    value: ['.github/CODEOWNERS'],
  });
  expect(readTree(workspace)).toEqual(before);
  await thread.applyChanges({ allowProtected: ['./AGENTS.md', '.github/CODEOWNERS'] });
  expect(readTree(workspace)).toHaveProperty(['AGENTS.md']);
});

test.each([
  ['edits a modified file', (path) => writeFileSync(path('modified'), 'own\n')],
  ['edits a deleted file', (path) => writeFileSync(path('deleted'), 'own\n')],
  ['deletes a modified file', (path) => rmSync(path('modified'))],
  ['changes the mode of one', (path) => chmodSync(path('modified'), 0o755)],
  ['creates an added file', (path) => writeFileSync(path('added'), 'own\n')],
  ['creates a directory in its place', (path) => writeFiles(path('added'), { a: '' })],
])('applies nothing if the host %s', async (_, changeOnHost) => {
  const { workspace, startThread } = await createCheckout(FILES);
  const thread = await startThread();
  await runScript(thread, EDITS);
  changeOnHost((name) => join(workspace, name));
  const before = readTree(workspace);
  // A later command does not make the host's version the base.
  await runScript(thread, 'sed -i s/new/newer/ modified added');
  expect((await failure(thread.applyChanges())).code).toBe('changes_conflict');
  expect(readTree(workspace)).toEqual(before);
});

test('applies nothing if the host edits a file during the turn that changes it', async () => {
  const { model, workspace, startThread } = await createCheckout(FILES);
  model.script(runCommand(EDITS), () => {
    writeFiles(workspace, { modified: 'own\n' });
    return 'Done.';
  });
  const thread = await startThread();
  await thread.run('Edit.');
  expect((await failure(thread.applyChanges())).message).toContain('"modified"');
});

test('sees no conflict in an edit that the agent saw, in a rewrite with equal content, or in other files', async () => {
  const { workspace, startThread } = await createCheckout(FILES);
  const thread = await startThread();
  await runScript(thread, 'echo agent >> src/a');
  writeFiles(workspace, { modified: 'host\n', 'src/a': 'old\n', 'src/b': 'host\n' });
  await runScript(thread, 'echo agent >> modified');
  await thread.applyChanges();
  expect(readTree(workspace)).toMatchObject({
    modified: '- host\nagent\n',
    'src/a': '- old\nagent\n',
    'src/b': '- host\n',
  });
});

test('writes nothing through a symlink that has replaced a directory', async () => {
  const { model, workspace, startThread } = await createCheckout(FILES);
  const thread = await startThread();
  await runScript(thread, 'echo new > src/b');
  const outside = join(model.root, 'outside');
  renameSync(join(workspace, 'src'), outside);
  symlinkSync(outside, join(workspace, 'src'));
  expect((await failure(thread.applyChanges())).code).toBe('changes_conflict');
  expect(readdirSync(outside)).toEqual(['a']);
});

test('restores the checkout when a write fails halfway, and can be repeated', async () => {
  const { workspace, startThread } = await createCheckout(FILES);
  // The last write replaces this directory, and must not delete the ignored file in it.
  writeFiles(workspace, { 'zone/b/a.o': 'built', 'zone/tracked': '' });
  mkdirSync(join(workspace, 'zone/a'));
  const listEntries = () => readdirSync(workspace, { recursive: true }).sort();
  const [before, entries, { ino }] = [
    readTree(workspace),
    listEntries(),
    statSync(join(workspace, 'modified')),
  ];
  const thread = await startThread();
  await runScript(
    thread,
    `${EDITS}; mkdir -p new/deep; touch new/deep/a; rm -r zone; echo new > zone`,
  );

  expect((await failure(thread.applyChanges())).message).toContain('"zone"');
  expect([readTree(workspace), listEntries()]).toEqual([before, entries]);
  expect(statSync(join(workspace, 'modified')).ino).toBe(ino);
  rmSync(join(workspace, 'zone/b/a.o'));
  await thread.applyChanges();
  expect(readTree(workspace)).toMatchObject({ zone: '- new\n', modified: '- new\n' });
});
