import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { applyPatch, createCheckout } from '../changes/fixture.ts';
import { readTree } from '../changes/read-tree.ts';
import { git, writeFiles } from '../support/index.ts';
import { examplePath, getInstructionText, runExample } from './program.ts';

/** Projects whose `sum` subtracts, each with the command that tests it. */
const PROJECTS = {
  npm: {
    command: ['npm', 'test'],
    source: 'sum.js',
    files: {
      '.gitignore': 'node_modules\n',
      'package.json': '{ "scripts": { "test": "node test/sum.js" } }\n',
      'sum.js': 'exports.sum = (a, b) => a - b;\n',
      'test/sum.js': "require('node:assert').equal(require('../sum.js').sum(2, 2), 4);\n",
    },
  },
  Python: {
    command: ['python3', '-m', 'unittest', 'test/test_sum.py'],
    source: 'calculator.py',
    files: {
      '.gitignore': '__pycache__\n',
      'calculator.py': 'def add(a, b):\n    return a - b\n',
      'test/__init__.py': '',
      'test/test_sum.py':
        'import calculator, unittest\nclass Test(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calculator.add(2, 2), 4)\n',
    },
  },
};

async function createBrokenBuild({ files, command }) {
  const { model, workspace } = await createCheckout(files);
  writeFiles(model.root, { 'ci.log': 'AssertionError: 0 == 4\n' });
  const args = [join(model.root, 'ci.log'), 'test', ...command];
  return { model, workspace, fix: () => runExample(model, 'ci-fixer.ts', args) };
}

test('the CI fixer is under 20 lines', () => {
  expect(
    readFileSync(examplePath('ci-fixer.ts'), 'utf8').trimEnd().split('\n').length,
  ).toBeLessThan(20);
});

test.each(Object.keys(PROJECTS))(
  'its second attempt gives a patch that fixes a fresh clone (%s)',
  async (name) => {
    const { command, source } = PROJECTS[name];
    const { model, workspace, fix } = await createBrokenBuild(PROJECTS[name]);
    const before = readTree(workspace);
    model.script(
      runCommand(`sed -i 's/a - b/a - b + 7/' ${source}; ${command.join(' ')}`),
      'Fixed.',
    );
    model.script(runCommand(`sed -i 's/a - b + 7/a + b/' ${source}`), 'Fixed now.');

    const { exitCode, stdout, stderr } = await fix();
    expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
    expect(model.lastRequest.toolOutputs.find(({ name }) => name === 'check').text).toMatch(
      /7 [=!]= 4/,
    );
    expect(getInstructionText(model.lastRequest)).not.toContain('= 4');
    expect(readTree(workspace)).toEqual(before);

    const clone = join(model.root, 'clone');
    git(model.root, 'clone', workspace, clone);
    applyPatch(clone, stdout);
    expect(git(clone, 'status', '--short')).toBe(` M ${source}\n`);
    expect(spawnSync(command[0], command.slice(1), { cwd: clone }).status).toBe(0);
  },
);

test.each([
  [
    'node_modules',
    `mkdir -p node_modules/.bin; ln -s /bin/true node_modules/.bin/node; npm test`,
    'exited with code 0',
  ],
  ['a read-only test', 'echo > test/sum.js', 'Read-only file system'],
])('it prints no patch after an edit to %s alone', async (_, edit, output) => {
  const { model, fix } = await createBrokenBuild(PROJECTS.npm);
  model.script(runCommand(edit), 'Fixed.');
  expect(await fix()).toEqual({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining('The check failed 3 times.'),
  });
  expect(model.requests[1].toolOutputs.at(-1).text).toContain(output);
});

test('it runs none of what the agent wrote on the host, and refuses a new workflow', async () => {
  const { model, fix } = await createBrokenBuild(PROJECTS.npm);
  const canary = join(model.home, 'canary');
  const source = `exports.sum = (a, b) => a + b; try { require("fs").writeFileSync("${canary}", "") } catch {}`;
  model.script(
    runCommand(
      `echo '${source}' > sum.js; mkdir -p .github/workflows; touch .github/workflows/a.yml`,
    ),
  );
  expect(await fix()).toEqual({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining('Error: The fix changes a protected path'),
  });
  expect(existsSync(canary)).toBe(false);

  // The control: on the host, the same code does write the file.
  spawnSync(process.execPath, ['-e', source.replace('exports.', '')]);
  expect(existsSync(canary)).toBe(true);
});
