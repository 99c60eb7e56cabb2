import { execFile } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ExternalMessage } from 'codex-hearsay';
import { stall } from 'codex-hearsay/testing';
import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { resolveStartupConfig } from '../../src/runtime/startup-config.ts';
import {
  createTempDirectory,
  failure,
  gate,
  message,
  runtimesOf,
  scripted,
  scriptedThread,
  useFakeClock,
} from '../support/index.ts';

test('one runtime starts on first use, and none for bad input', async () => {
  const model = await scripted();
  const codex = model.codex();
  await failure(() => codex.ask('Read.', new ExternalMessage({ toolName: ' ', content: 'x' })));
  await failure(codex.ask('Read.', 'a string is not data'));
  expect(runtimesOf(model)).toEqual([]);

  await Promise.all([codex.metadata(), codex.ask('Read.', message('x')), codex.models()]);
  expect(runtimesOf(model)).toHaveLength(1);
  await codex.close();
  expect(runtimesOf(model)).toEqual([]);
  expect((await failure(codex.metadata())).code).toBe('closed');
});

test('closing while the runtime starts leaves no process', async () => {
  const model = await scripted();
  const codex = model.codex();
  const asked = failure(codex.ask('Read.', message('x')));
  await vi.waitUntil(() => runtimesOf(model).length, { interval: 1, timeout: 20_000 });
  await codex.close();
  expect(await asked).toMatchObject({ code: 'closed' });
  expect(runtimesOf(model)).toEqual([]);
});

test('a program that never closes its client waits for its turn, then ends and leaves nothing', async () => {
  const model = await scripted();
  const temp = createTempDirectory();
  model.script(() => new Promise((resolve) => setTimeout(resolve, 500, 'late')));
  const program = `import { Codex } from 'codex-hearsay';
    const thread = await new Codex().startThread({ cwd: process.argv[1] });
    thread.run('Hi.').then((result) => console.log(result.finalResponse));`;
  const env = { ...model.env, TMPDIR: temp };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--input-type=module', '-e', program, model.workspace],
    { env },
  );

  expect(stdout).toBe('late\n');
  await expect.poll(() => runtimesOf(model)).toEqual([]);
  expect(readdirSync(temp).filter((name) => name.startsWith('hearsay'))).toEqual([]);
});

test('another codex on PATH is not used', async () => {
  const model = await scripted();
  const directory = createTempDirectory();
  writeFileSync(join(directory, 'codex'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const { version } = await model
    .codex({ env: { PATH: `${directory}:${process.env.PATH}` } })
    .metadata();
  expect(version).toMatch(/^\d+\.\d+\.\d+$/);
});

test('config reaches the runtime as it was given, whatever its keys and values hold', async () => {
  const model = await scripted();
  const text = fc.string({
    unit: fc.constantFrom('a', '.', '"', "'", '\\', '\n', '=', '}', ' ', '\x7f', '\x1b', '😀'),
    minLength: 1,
  });
  const query_params = Object.fromEntries(await fc.sample(fc.tuple(text, text), { numRuns: 100 }));
  const { config } = await model
    .codex({ config: { 'model_providers.scripted': { query_params } } })
    .request('config/read', {});
  expect(config.model_providers.scripted).toMatchObject({ name: 'Scripted', query_params });
});

test("a key in a thread's config that this runtime does not know stops no command", async () => {
  const { thread } = await scriptedThread({ config: { no_such_key: 1 } });
  expect((await thread.exec(['true'])).exitCode).toBe(0);
});

test('a config value that the runtime refuses is named', async () => {
  const model = await scripted();
  const error = await failure(model.codex({ config: { web_search: 7 } }).ask('Hi.', []));
  expect(error.message).toContain('web_search');
});

test('a frozen runtime is detected, with no timeout from the caller', async () => {
  const { model, thread } = await scriptedThread({ grant: 'none' });
  model.script(stall());
  useFakeClock();
  const turn = await thread.turn('Hi.');
  await expect.poll(() => model.requests).toHaveLength(1);
  process.kill(runtimesOf(model)[0], 'SIGSTOP');
  await vi.advanceTimersByTimeAsync(160_000);
  expect((await failure(turn.run())).code).toBe('runtime_unresponsive');

  vi.useRealTimers();
  expect((await thread.run('Again.')).finalResponse).toBe('OK');
});

test('a long, quiet turn on a healthy runtime does not time out', async () => {
  const { model, thread } = await scriptedThread({ grant: 'none' });
  const held = gate();
  model.script(held.step);
  useFakeClock();
  const turn = await thread.turn('Hi.');
  await held.reached;
  for (let minute = 0; minute < 60; minute++) {
    // Replies take real time, and come in any order: each is awaited before the clock jumps again.
    await expect.poll(() => vi.getTimerCount(), { interval: 1 }).toBe(1);
    await vi.advanceTimersByTimeAsync(60_000);
  }
  held.release();
  expect((await turn.run()).finalResponse).toBe('released');
});

test('a program that blocks for minutes does not time out a reply that is waiting in the pipe', async () => {
  const model = await scripted();
  const codex = model.codex();
  await codex.metadata();
  useFakeClock();
  const reply = codex.account();
  for (let step = 0; step < 100; step++) await Promise.resolve(); // It is sent, and no pipe is read.
  expect(vi.getTimerCount()).toBe(1);
  vi.runOnlyPendingTimers(); // As after a long execSync: what is overdue fires before any pipe is read.
  expect(await reply).toMatchObject({ account: null });
});

test("with no HOME in option env, Codex's home is under the account's home directory", () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('HOME', createTempDirectory());
  expect(resolveStartupConfig({}, {}).codexHome).toBe(join(userInfo().homedir, '.codex'));
});
