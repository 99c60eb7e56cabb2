import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { CodexError, ExternalMessage } from 'codex-hearsay';
import { type ScriptedModelOptions, startScriptedModel } from 'codex-hearsay/testing';
import { expect, onTestFinished, vi } from 'vitest';

export { processesWith, runtimesOf } from './processes.ts';

/** A scripted model that is closed, with its clients, when the test ends. */
export async function scripted(options?: ScriptedModelOptions) {
  const model = await startScriptedModel(options);
  onTestFinished(() => model.close());
  return model;
}

/** A model, a client and a thread in the model's workspace. */
export async function scriptedThread({ model: modelOptions, client, ...options } = {}) {
  const model = await scripted(modelOptions);
  const codex = model.codex(client);
  return { model, codex, thread: await codex.startThread({ cwd: model.workspace, ...options }) };
}

/** Each form of delivery, on each kind of model. */
export const DELIVERIES_AND_MODELS = [false, true].flatMap((codeMode) =>
  ['native', 'paired'].map((delivery) => ({ delivery, codeMode })),
);

export const message = (content, toolName = 'feed') => new ExternalMessage({ toolName, content });

/** The CodexError that a promise rejects with, or that a function throws. */
export async function failure(action) {
  const error = await Promise.resolve()
    .then(() => (typeof action === 'function' ? action() : action))
    .then(
      () => 'it succeeded',
      (thrown) => thrown,
    );
  expect(error).toBeInstanceOf(CodexError);
  return error as CodexError;
}

/** An empty directory that is removed when the test ends. */
export function createTempDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'test-')));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function writeFiles(directory: string, files: Record<string, string | Uint8Array>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
}

export function git(cwd: string, ...args: string[]) {
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid'];
  return execFileSync('git', [...identity, ...args], { cwd, encoding: 'utf8', stdio: 'pipe' });
}

/** A step that holds the model's response until `release` is called. */
export function gate(step = 'released') {
  let release: () => void;
  let arrive: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const reached = new Promise<void>((resolve) => {
    arrive = resolve;
  });
  const hold = async () => {
    arrive();
    await released;
    return step;
  };
  return { step: hold, reached, release };
}

/** Timers that keep real time, and that a test can also move ahead. */
export function useFakeClock() {
  vi.useFakeTimers({
    toFake: ['setTimeout', 'setInterval', 'clearTimeout', 'clearInterval'],
    shouldAdvanceTime: true,
  });
  onTestFinished(() => void vi.useRealTimers());
}

export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);
export const PNG_URL = `data:image/png;base64,${PNG.toString('base64')}`;
