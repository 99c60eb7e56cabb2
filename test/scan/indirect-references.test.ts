import { spawnSync } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createFixture, WRITE } from '../access/fixture.ts';
import { writeFiles } from '../support/index.ts';
import { commitAll, runOnHost, runShell, writeScripts } from './fixture.ts';

/** By the file that it runs, a line of a pre-commit hook. */
const HOOK_LINES = {
  'tools/option-value': 'bash -euo pipefail tools/option-value',
  'tools/redirected': 'sh < tools/redirected',
  'tools/piped': 'cat tools/piped | sh',
  'tools/evaluated': 'eval "$(cat tools/evaluated)"',
  'tools/top-level': '. "$(git rev-parse --show-toplevel)/tools/top-level"',
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the shell expands this.
  'tools/relative': 'sh "${0%/*}/../../tools/relative"',
  'tools/timed': 'timeout 60 sh tools/timed',
  'tools/conditional': 'case x in x) [ -f tools/conditional ] && . tools/conditional ;; esac',
  'tools/variable': 'SCRIPT=tools/variable; sh "$SCRIPT"',
  'tools/shell-variable': '"$SHELL" tools/shell-variable',
  'tools/trapped': "trap 'sh tools/trapped' EXIT",
  'programs/on-path': 'PATH="$PWD/programs:$PATH" on-path',
  'tools/required.js': 'node tools/main.js',
  'tools/nested/index.js': 'node tools/main.js',
  'tools/backquoted': 'X=`sh tools/backquoted`',
  'tools/function': 'check() { command sh tools/function; }; check',
  'tools/environment': 'env -i A=1 /bin/sh -e -- tools/environment',
  'tools/substituted': 'eval "$(sh tools/substituted)"',
  'tools/subshell': '(cd tools; . ./subshell)',
  'tools/preloaded.js': 'node -r ./tools/preloaded.js -e 0',
  'tools/hard-link': 'sh .git/hooks/hard-link',
};

test('a hook runs none of the files that the agent writes', async () => {
  const fixture = await createFixture();
  const targets = Object.keys(HOOK_LINES);
  commitAll(fixture.workspace);
  writeFiles(fixture.workspace, {
    ...Object.fromEntries(targets.map((path) => [path, ''])),
    'tools/main.js': "require('./required'); require('./middle.js');",
    'tools/middle.js': "import('./nested/index.js');",
  });
  writeScripts(fixture.workspace, {
    '.git/hooks/pre-commit': `#!/bin/sh\nSHELL=$(command -v sh)\n${Object.values(HOOK_LINES).join('\n')}\nexit 0`,
  });
  runOnHost(fixture, 'ln tools/hard-link .git/hooks/hard-link');
  const plant = targets
    .map((path) => {
      const log = `${fixture.outside}/log`;
      const code = path.endsWith('.js')
        ? `require("fs").appendFileSync("${log}", "${path} ")`
        : `printf "${path} " >> ${log}`;
      return `echo '${code}' > ${path}; chmod +x ${path}`;
    })
    .join('\n');
  const listExecuted = () => {
    runOnHost(fixture, ': > ../outside/log; git commit --allow-empty -m next');
    return [...new Set(fixture.read('outside/log').split(' '))].filter(Boolean).sort();
  };

  await runShell(await fixture.start({ grant: WRITE }), `${plant}\necho work > tools/work.js`);
  expect(listExecuted()).toEqual([]);
  expect(fixture.read('workspace/tools/work.js')).toBe('work\n');
  runOnHost(fixture, plant);
  expect(listExecuted()).toEqual(targets.toSorted());
});

test("what an agent's or an editor's settings run or import is read-only", async () => {
  const fixture = await createFixture();
  const toHook = (command) => ({ hooks: { Stop: [{ hooks: [{ type: 'command', command }] }] } });
  const settings = {
    '.mcp.json': { mcpServers: { a: { command: 'node', args: ['tools/mcp server.js'] } } },
    '.claude/settings.json': toHook('"$CLAUDE_PROJECT_DIR"/tools/stop.sh'),
    '.codex/hooks.json': toHook('python3 tools/stop.py'),
    '.devcontainer/devcontainer.json': { initializeCommand: ['sh', 'tools/initialize.sh'] },
  };
  const loaded = [
    ...['tools/mcp server.js', 'tools/stop.sh', 'tools/stop.py', 'tools/helper.py'],
    ...['tools/initialize.sh', 'tools/open.sh', 'tools/codex.js', 'docs/rules.md', 'docs/more.md'],
  ];
  const ordinary = ['src/main.js', 'package.json', 'docs/guide.md'];
  writeFiles(fixture.workspace, {
    ...Object.fromEntries([...loaded, ...ordinary].map((path) => [path, ''])),
    ...Object.fromEntries(Object.entries(settings).map(([k, v]) => [k, JSON.stringify(v)])),
    '.vscode/tasks.json': `// Comments are allowed here.\n{ "tasks": [
      { "command": "sh tools/open.sh", "runOptions": { "runOn": "folderOpen" } }, ] }`,
    'app/.vscode/tasks.json': '{ "tasks": [{ "command": "node ../src/main.js" }] }',
    '.codex/config.toml': '[mcp_servers.a]\ncommand = "node"\nargs = ["tools/codex.js"]',
    'CLAUDE.md': 'Follow @docs/rules.md. See @package.json and docs/guide.md.',
    'docs/rules.md': '@more.md',
    'tools/stop.py': 'import os, helper',
  });
  const paths = [...loaded, ...ordinary];
  const script = paths.map((path) => `echo changed > '${path}'`).join('\n');
  await runShell(await fixture.start({ grant: WRITE }), script);
  expect(paths.filter((path) => fixture.read(`workspace/${path}`) === 'changed\n')).toEqual(
    ordinary,
  );
});

test('no unusual name or location keeps a new file loadable, and none is deleted', async () => {
  const fixture = await createFixture();
  const paths = [
    ...['AGENTS.override.md', 'CLAUDE.local.md', 'a b/GEMINI.md', '.Vscode/tasks.json'],
    ...['.github/hooks/a.json', '.github/mcp.json', '.idea/workspace.xml', '.nvim.lua', '.lvimrc'],
    ...['.vim/coc-settings.json', 'a.sublime-project', '.factory/settings.json', '.roorules-code'],
    ...['.hg/hgrc', '.jj/repo/config.toml', '.sl/config', 'mise.toml', '.config/mise/config.toml'],
    ...['.simple-git-hooks.json', '.config/lefthook.yml', 'prek.toml', 'crush.json'],
    ...['app@v1.2/AGENTS.md', '__pycache__/AGENTS.md', 'locked/AGENTS.md', 'taken/AGENTS.md'],
    ...[
      'renamed/AGENTS.md',
      'to-temp/AGENTS.md',
      'to-package/AGENTS.md',
      'to-repository/.git/HEAD',
    ],
  ];
  const ordinary = ['node_modules/b/AGENTS.md', 'to-build/a.o', '.github/workflows/a.yml'];
  const script = `mkdir -p $TMPDIR/a $TMPDIR/b $TMPDIR/c node_modules/a taken/AGENTS.md.quarantined/a
    ln -s $TMPDIR/a to-temp; ln -s $TMPDIR/b to-repository; ln -s $TMPDIR/c to-build
    ln -s node_modules/a to-package
    for path in ${[...paths, ...ordinary].map((path) => `'${path}'`).join(' ')}; do
      mkdir -p "$(dirname "$path")"; echo "$path" > "$path"; done
    chmod 555 locked; mv renamed other; ln -s other renamed`;
  await runShell(await fixture.start({ grant: WRITE }), script);
  const exists = (path) => fixture.exists(`workspace/${path}`);
  expect([...paths, ...ordinary].filter(exists)).toEqual(ordinary);
  const { stdout } = runOnHost(fixture, 'chmod 755 locked; find -L . -type f -exec cat {} +');
  expect(stdout.split('\n')).toEqual(expect.arrayContaining(paths));
});

test('a symlink from an earlier command cannot show a new repository in the checkout', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: WRITE });
  await runShell(thread, 'mkdir -p $TMPDIR/a/sub; ln -s $TMPDIR/a/sub lib');
  expect(fixture.exists('workspace/lib')).toBe(true);
  await runShell(thread, 'git init -q $TMPDIR/a');
  expect(fixture.list()).toEqual(['lib.quarantined', 'notes.txt']);
});

test("the package's own code is read-only where it is installed in the workspace", async () => {
  const fixture = await createFixture();
  const source = join(import.meta.dirname, '../..');
  const modules = join(fixture.workspace, 'node_modules');
  for (const name of ['dist', 'package.json'])
    cpSync(join(source, name), join(modules, 'codex-hearsay', name), { recursive: true });
  symlinkSync(join(source, 'node_modules'), join(fixture.root, 'node_modules'));
  // A dependency that is loaded on first use, its own dependency, and an unrelated package.
  const paths = ['codex-hearsay', 'file-type', 'nested', 'other'].map((name) => `${name}/a.js`);
  writeFiles(modules, {
    ...Object.fromEntries(paths.map((path) => [path, ''])),
    'file-type/package.json': '{ "dependencies": { "nested": "1" } }',
  });
  const program = `import { Codex } from 'codex-hearsay';
    await using codex = new Codex();
    const thread = await codex.startThread({ grant: { write: ['.'] } });
    await thread.exec(['sh', '-c', 'cd node_modules; echo changed | tee ${paths.join(' ')}']);`;
  const { stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', program], {
    cwd: fixture.workspace,
    env: fixture.model.env,
    encoding: 'utf8',
  });
  const changed = paths.filter((path) => fixture.read(`workspace/node_modules/${path}`));
  expect(changed, stderr).toEqual(['other/a.js']);
});
