import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { runCommand, stall } from 'codex-hearsay/testing';
import { expect, onTestFinished, test } from 'vitest';
import { createFixture } from '../access/fixture.ts';
import { writeFiles } from '../support/index.ts';

const PROGRAM = `import { Codex } from 'codex-hearsay';
  process.on('SIGUSR2', () => process.exit());
  const grant = { write: ['.', 'GEMINI.md'] };
  const thread = await new Codex().startThread({ cwd: process.argv[1], grant });
  await thread.run('Work.');
  console.log('done');
  setInterval(() => {}, 1000);`;
const PLANT = runCommand('git init -q lib; touch AGENTS.md; echo new > GEMINI.md');

async function startProgram(...steps) {
  const fixture = await createFixture();
  writeFiles(fixture.workspace, { 'CLAUDE.md': 'original', 'GEMINI.md': 'original' });
  fixture.model.script(...steps);
  const args = ['--input-type=module', '-e', PROGRAM, fixture.workspace];
  const env = { ...fixture.model.env, TMPDIR: fixture.outside };
  const child = spawn(process.execPath, args, { env, detached: true });
  onTestFinished(() => void child.kill('SIGKILL'));
  /** Signals the program's process group. The watchdog holds stderr open until it is done. */
  const endProgram = (signal) => {
    process.kill(signal === 'SIGUSR2' ? child.pid : -child.pid, signal);
    return text(child.stderr);
  };
  return { fixture, child, endProgram };
}

test.each([
  ['calls process.exit', 'SIGUSR2'],
  ['gets Ctrl+C', 'SIGINT'],
  ['is killed', 'SIGKILL'],
])('the quarantine runs when the program %s during a turn', async (_, signal) => {
  const { fixture, endProgram } = await startProgram(PLANT, stall());
  await expect.poll(() => fixture.model.requests.length, { timeout: 30_000 }).toBe(2);
  expect(fixture.exists('workspace/AGENTS.md')).toBe(true);
  const stderr = await endProgram(signal);
  expect(fixture.list().filter((name) => name.includes('.md'))).toEqual([
    'AGENTS.md.quarantined',
    'CLAUDE.md',
    'GEMINI.md',
  ]);
  expect(fixture.list('workspace/lib')).toEqual(['.git.quarantined']);
  expect(stderr).toContain('path_quarantined');
});

test("a program that dies between turns leaves the user's new files alone", async () => {
  const { fixture, child, endProgram } = await startProgram(runCommand('true'), 'OK');
  await once(child.stdout, 'data');
  writeFiles(fixture.workspace, { 'AGENTS.md': 'mine' });
  await endProgram('SIGKILL');
  expect(fixture.read('workspace/AGENTS.md')).toBe('mine');
});
