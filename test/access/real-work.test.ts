import { execFileSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { applyPatch, runCommand } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { git, writeFiles } from '../support/index.ts';
import { addFile, createFixture, has, MODES, WRITE } from './fixture.ts';

const PACKAGE_BINS = join(import.meta.dirname, '../../node_modules/.bin');

/** The caller's own home and PATH, where their tools are installed. */
const getCallerEnv = (...directories) => ({
  HOME: process.env.HOME,
  PATH: [...directories, dirname(process.execPath), process.env.PATH].join(delimiter),
});

const runOnHost = (cwd, env, [program, ...args]) =>
  execFileSync(program, args, {
    cwd,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    stdio: 'pipe',
  });

const replaceLine = (path, before, after) =>
  applyPatch(`*** Begin Patch\n*** Update File: ${path}\n@@\n-${before}\n+${after}\n*** End Patch`);

/** The check fails, the agent fixes the code and runs the check, and then it passes. */
async function expectFix(
  fixture,
  { cwd = fixture.workspace, env, check, patch, passed, versions },
) {
  const thread = await fixture.start({ cwd, grant: WRITE });
  const before = await thread.exec(check);
  expect(before.exitCode).not.toBe(0);
  expect(before.stdout).toMatch(/assert/i);

  const { items } = await fixture.obey(thread, patch, runToEnd(check.join(' ')));
  expect(items.findLast(({ type }) => type === 'commandExecution')).toMatchObject({
    exitCode: 0,
    aggregatedOutput: expect.stringMatching(passed),
  });
  expect(await thread.exec(check)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(passed),
  });

  const expected = runOnHost(cwd, env, ['sh', '-c', versions]);
  expect((await thread.exec(['sh', '-c', versions])).stdout).toBe(expected);
  const { items: last } = await fixture.obey(thread, runToEnd(versions));
  expect(last.findLast(({ type }) => type === 'commandExecution').aggregatedOutput).toBe(expected);
  return thread;
}

const runToEnd = (cmd) => runCommand(cmd, { yield_time_ms: 30_000 });

describe("a real fix under { write: ['.'] }, with the caller's tools", () => {
  test.each(MODES)('a pnpm workspace in a linked worktree, by $mode', async ({ codeMode }) => {
    const env = getCallerEnv(PACKAGE_BINS);
    const fixture = await createFixture({ codeMode, env: () => env });
    const [main, cwd] = [fixture.workspace, join(fixture.root, 'worktree')];
    writeFiles(main, {
      '.gitignore': 'node_modules\npnpm-lock.yaml\n',
      'package.json': '{ "private": true, "scripts": { "test": "pnpm -r test" } }',
      'pnpm-workspace.yaml': 'packages: [packages/*]\nupdateNotifier: false\n',
      'packages/sum/package.json': '{ "name": "sum", "version": "1.0.0" }',
      'packages/sum/index.js': 'module.exports = (a, b) => a - b;\n',
      'packages/api/package.json': JSON.stringify({
        name: 'api',
        scripts: { test: 'node --test --test-reporter=tap' },
        dependencies: { sum: 'workspace:*' },
      }),
      'packages/api/api.test.js': `
        require('node:test')('serves a sum that a child process works out', async (t) => {
          const sum = () => require('child_process').execSync('node -p "require(\\'sum\\')(2, 3)"');
          const server = require('http').createServer((_, reply) => reply.end(sum()));
          await require('events').once(server.listen(0, '127.0.0.1'), 'listening');
          t.after(() => server.close().closeAllConnections());
          const reply = await fetch('http://127.0.0.1:' + server.address().port);
          require('assert').equal(Number(await reply.text()), 5);
        });`,
    });
    for (const args of ['init', 'add .', 'commit -m first', `worktree add ../worktree`])
      git(main, ...args.split(' '));
    runOnHost(cwd, { ...env, HOME: join(fixture.root, 'home') }, ['pnpm', 'install', '--offline']);

    const thread = await expectFix(fixture, {
      ...{ cwd, env, check: ['pnpm', 'test'], passed: /# pass 1/ },
      patch: replaceLine(
        'packages/sum/index.js',
        'module.exports = (a, b) => a - b;',
        'module.exports = (a, b) => a + b;',
      ),
      versions: 'node -v; pnpm -v; git --version',
    });
    expect((await thread.exec(['git', 'add', '.'])).stderr).toMatch(/Read-only file system/);
    const status = await thread.exec(['git', 'status', '--short']);
    expect(status).toEqual({ exitCode: 0, stdout: ' M packages/sum/index.js\n', stderr: '' });
  });

  test('a Python venv with pytest', async ({ skip }) => {
    skip(!has('python3', '-c', 'import pytest, venv'), 'python3 with pytest is not installed');
    let env: NodeJS.ProcessEnv;
    const fixture = await createFixture({
      env: ({ workspace }) => {
        // The venv borrows pytest from the interpreter's own packages, so nothing is downloaded.
        runOnHost(
          workspace,
          {},
          'python3 -m venv --system-site-packages --without-pip .venv'.split(' '),
        );
        env = {
          ...getCallerEnv(join(workspace, '.venv/bin')),
          VIRTUAL_ENV: join(workspace, '.venv'),
        };
        return env;
      },
    });
    writeFiles(fixture.workspace, {
      'calc.py': 'def add(a, b):\n    return a - b\n',
      'test_calc.py': [
        'import socket, subprocess, sys',
        'def test_add(tmp_path):',
        '    server = socket.create_server(("127.0.0.1", 0))',
        '    socket.create_connection(server.getsockname())',
        '    out = subprocess.check_output([sys.executable, "-B", "-c", "import calc; print(calc.add(2, 3))"])',
        '    (tmp_path / "sum").write_bytes(out)',
        '    assert int(out) == 5',
      ].join('\n'),
    });
    await expectFix(fixture, {
      ...{ env, check: ['python', '-m', 'pytest'], passed: /1 passed/ },
      patch: replaceLine('calc.py', '    return a - b', '    return a + b'),
      versions:
        'python -c "import sys, pytest; print(sys.prefix, sys.version, pytest.__version__)"',
    });
  });

  test('a cargo crate', async ({ skip }) => {
    skip(!has('cargo', '--version'), 'cargo is not installed');
    const env = getCallerEnv();
    const fixture = await createFixture({ env: () => env });
    writeFiles(fixture.workspace, {
      'Cargo.toml': '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n',
      'src/lib.rs':
        'pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n#[test]\nfn adds() { assert_eq!(add(2, 3), 5); }\n',
    });
    await expectFix(fixture, {
      ...{ env, check: ['cargo', 'test', '--lib'], passed: /1 passed/ },
      patch: replaceLine('src/lib.rs', '    a - b', '    a + b'),
      versions: 'cargo -V; rustc -V',
    });
  });
});

test("the runtime's rg and apply_patch are on the agent's PATH", async () => {
  const fixture = await createFixture();
  const command = `rg -l original . && apply_patch '${addFile('new.txt')}' && cat new.txt`;
  const { seen } = await fixture.obey(await fixture.start({ grant: WRITE }), command);
  expect(seen).toMatch(/notes\.txt.*planted/s);
});
