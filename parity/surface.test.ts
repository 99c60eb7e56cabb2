import { readFileSync } from 'node:fs';
import * as ours from 'codex-hearsay';
import { expect, test } from 'vitest';
import { startBridge } from './support/bridge.ts';
import { REFERENCE_VERSION } from './support/install.ts';

const RENAMED = {
  'Codex.thread_start': 'startThread',
  'Codex.thread_resume': 'resumeThread',
  'Codex.thread_fork': 'forkThread',
  'Codex.thread_list': 'listThreads',
  'Codex.thread_archive': 'archiveThread',
  'Codex.thread_unarchive': 'unarchiveThread',
  'Codex.login_chatgpt': 'loginChatGpt',
  'Codex.login_chatgpt_device_code': 'loginDeviceCode',
  'Thread.set_name': 'setName',
  'Codex.login_api_key': 'loginApiKey',
};
const CLASSES = { Codex: ours.Codex, Thread: ours.Thread, TurnHandle: ours.Turn };

const surface = () => startBridge()('bridge', 'surface');

test('the reference is the pinned version', async () => {
  expect(await startBridge()('sdk', '__version__')).toBe(REFERENCE_VERSION);
});

test('each method of its client, thread and turn is one of ours', async () => {
  const methods = Object.keys(await surface()).filter((name) =>
    /^(Codex|Thread|TurnHandle)\./.test(name),
  );
  const missing = methods.filter((name) => {
    const [owner, member] = name.split('.');
    return typeof CLASSES[owner].prototype[RENAMED[name] ?? member] !== 'function';
  });
  expect(methods).toContain('TurnHandle.steer');
  expect(missing).toEqual([]);
});

test('the migration page accounts for each of its names, parameters and fields', async () => {
  const page = readFileSync('docs/migrating.md', 'utf8');
  const section = page.slice(page.indexOf('## From Python'), page.indexOf('## From TypeScript'));
  const documented = new Set(
    section
      .match(/`[^`\n]+`/g)
      .join()
      .match(/\w+/g),
  );
  const names = Object.entries(await surface()).flatMap(([name, parts]) => [
    ...name.split('.'),
    ...parts,
  ]);
  expect(names).toContain('turn_service_tier');
  expect([...new Set(names)].filter((name) => !documented.has(name))).toEqual([]);
});
