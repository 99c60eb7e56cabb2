import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failure, git, writeFiles } from '../support/index.ts';
import { applyPatch, commitAll, createCheckout, listChanges, runScript } from './fixture.ts';
import { readTree } from './read-tree.ts';

describe('the list of changes', () => {
  test('leaves out unchanged copies and special files, and reads entries of any mode', async () => {
    const { startThread } = await createCheckout({
      same: '1',
      replaced: '2',
      'old/kept': '3',
      'old/gone': '4',
    });
    const thread = await startThread();
    await runScript(
      thread,
      `touch same; rm -r old replaced; mkdir old empty locked; printf 3 > old/kept; mkfifo fifo replaced
       echo 5 > locked/file; chmod 0 locked/file locked; mkdir -p nested/.git; touch nested/.git/config`,
    );
    expect(await listChanges(thread)).toEqual([
      'added locked/file',
      'deleted old/gone',
      'deleted replaced',
    ]);
    expect(await runScript(thread, 'stat -c %a locked')).toBe('0\n');
  });

  test.each([true, false])(
    "follows the checkout's ignore rules and none of the agent's (repository: %s)",
    async (isRepository) => {
      const files = {
        '.gitignore': 'build/\n*.log\nout/*\n!out/keep\n',
        'src/.gitignore': '/generated\n',
        'build/old': '',
      };
      const thread = await (await createCheckout(files, { isRepository })).startThread();
      await runScript(
        thread,
        `rm -r build; mkdir -p out new/build src/generated
       touch build out/keep out/drop a.log new/build/a new/shown src/generated/a src/shown
       echo '*' | tee new/.gitignore > src/.gitignore; echo shown > .gitignore`,
      );
      expect(await listChanges(thread)).toEqual([
        ...[
          'modified .gitignore',
          'added build',
          'added new/.gitignore',
          'added new/shown',
          'added out/keep',
        ],
        ...['modified src/.gitignore', 'added src/shown'],
      ]);
    },
  );

  test("includes a tracked file that a rule matches, and follows info/exclude and a submodule's rules", async () => {
    const { workspace, startThread } = await createCheckout({ '.gitignore': 'dist\n*.log\n' });
    writeFiles(workspace, {
      'dist/tracked': '',
      'dist/untracked': '',
      '.git/info/exclude': 'notes\n',
      'library/.gitignore': '*.o\n',
    });
    git(workspace, 'add', '--force', 'dist/tracked');
    commitAll(join(workspace, 'library'));
    const thread = await startThread();
    await runScript(
      thread,
      'echo 1 | tee dist/tracked dist/untracked dist/new notes library/a.o library/a.log',
    );
    expect(await listChanges(thread)).toEqual(['modified dist/tracked', 'added library/a.log']);
  });

  test('is not empty because an enclosing repository ignores the whole workspace', async () => {
    const { workspace, startThread } = await createCheckout({
      '.gitignore': 'scratch\n',
      'scratch/app/a': '',
    });
    const thread = await startThread({ cwd: join(workspace, 'scratch/app') });
    await runScript(thread, 'echo 1 > a');
    expect(await listChanges(thread)).toEqual(['modified a']);
  });

  test('marks the paths that configure automation or instruct an agent', async () => {
    const { workspace, startThread } = await createCheckout({
      'docs/guide.md': '',
      '.gitlab-ci.yml': '',
    });
    git(workspace, 'config', 'core.hooksPath', 'tools/hooks');
    symlinkSync('docs/rules.md', join(workspace, 'CLAUDE.md'));
    writeFiles(workspace, { '.env': 'TOKEN=canary\n' });
    const thread = await startThread();
    const paths = [
      ...[
        '.github/workflows/ci.yml',
        '.GitHub./workflows/ci.yml',
        'docs/CODEOWNERS',
        '.gitattributes',
        '.gitmodules',
      ],
      ...[
        'src/AGENTS.md',
        '.vscode/tasks.json',
        '.husky/pre-commit',
        'tools/hooks/pre-push',
        'docs/rules.md',
        'bare/HEAD',
      ],
    ];
    const symlinks = {
      up: '..',
      absolute: workspace,
      chained: 'here/..',
      config: '.git/config',
      secret: '.env',
      '.circleci': 'docs',
    };
    await runScript(
      thread,
      `for path in ${paths.join(' ')} src/github.js tools/build; do mkdir -p $(dirname $path); echo 1 > $path; done
       ${Object.entries(symlinks)
         .map(([path, target]) => `ln -s ${target} ${path}`)
         .join('\n')}
       ln -s . here; ln -s ../docs/guide.md src/guide; rm .gitlab-ci.yml`,
    );
    const groups = Object.groupBy(
      (await thread.getChanges()).files,
      ({ isProtected }) => isProtected,
    );
    const getPaths = (files) => files.map(({ path }) => path);
    expect(getPaths(groups.true)).toEqual(
      [...paths, ...Object.keys(symlinks), '.gitlab-ci.yml'].sort(),
    );
    expect(getPaths(groups.false)).toEqual(['here', 'src/github.js', 'src/guide', 'tools/build']);
  });

  test.each([
    ['10000 files', 'mkdir junk; cd junk; seq 10000 | xargs touch'],
    ['100 MiB', 'truncate -s 1T junk'],
    ['2048 bytes', 'mkdir -p junk/$(seq -s / 1000 1500)'],
  ])('is an error past %s, and the thread keeps its changes', async (limit, script) => {
    const thread = await (await createCheckout()).startThread();
    await runScript(thread, `echo 1 > fix; ${script}`);
    for (const method of ['getChanges', 'applyChanges']) {
      expect(await failure(thread[method]())).toMatchObject({
        code: 'changes_too_large',
        message: expect.stringContaining(limit),
      });
    }
    await runScript(thread, 'rm -r junk');
    expect(await listChanges(thread)).toEqual(['added fix']);
  });
});

describe('the patch', () => {
  test.each(['sha1', 'sha256'])(
    'applies at the root and in cwd, when cwd is a subdirectory (%s)',
    async (format) => {
      const files = { '.gitignore': '/packages/app/dist\n', 'packages/app/a.bin': '\0old' };
      const { model, workspace, startThread } = await createCheckout(files, {
        isRepository: false,
      });
      commitAll(workspace, `--object-format=${format}`);
      const thread = await startThread({ cwd: join(workspace, 'packages/app') });
      await runScript(thread, 'printf new >> a.bin; touch dist');
      expect(await listChanges(thread)).toEqual(['modified a.bin']);

      for (const [name, cwd] of [
        ['first', '.'],
        ['second', 'packages/app'],
      ]) {
        git(model.root, 'clone', workspace, name);
        applyPatch(join(model.root, name, cwd), (await thread.getChanges()).patch);
        expect(readTree(join(model.root, name))['packages/app/a.bin']).toBe('- \0oldnew');
      }
    },
  );

  test("is made and applied without running a filter or a diff driver that the agent's attributes select", async () => {
    const { model, workspace, startThread } = await createCheckout({ a: 'old\n' });
    const canary = join(model.root, 'canary');
    for (const key of ['filter.x.clean', 'filter.x.smudge', 'diff.x.textconv', 'diff.x.command']) {
      git(workspace, 'config', key, `touch ${canary}; cat`);
    }
    const thread = await startThread();
    await runScript(thread, "echo '* filter=x diff=x eol=crlf' > .gitattributes; echo new > a");
    expect(Buffer.from((await thread.getChanges()).patch).toString()).toContain('\n-old\n+new\n');
    await thread.applyChanges({ allowProtected: ['.gitattributes'] });
    expect(readTree(workspace).a).toBe('- new\n');
    expect(existsSync(canary)).toBe(false);

    // The control: git in the checkout now runs the filter.
    git(workspace, 'add', 'a');
    expect(existsSync(canary)).toBe(true);
  });

  test("stays relative to the original, so it never undoes the host's later edits", async () => {
    const { workspace, startThread } = await createCheckout({
      edited: 'old\n',
      touched: 'old\n',
      'removed/a': 'old\n',
      'rebuilt/a': 'old\n',
    });
    const thread = await startThread();
    await runScript(
      thread,
      'echo agent > edited; touch touched; rm -r removed rebuilt; mkdir rebuilt; touch rebuilt/a',
    );
    const { patch } = await thread.getChanges();
    writeFiles(workspace, {
      edited: 'host\n',
      touched: 'host\n',
      'removed/b': 'host\n',
      'rebuilt/b': 'host\n',
    });
    await runScript(thread, 'true');
    expect((await thread.getChanges()).patch).toEqual(patch);
  });
});
