import { execFileSync } from 'node:child_process';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findBinary } from '../../src/runtime/binary.ts';
import { failure, message, runtimesOf, scripted } from '../support/index.ts';

/** A thread with one stored turn, whose runtime can then write no more to any file, as on a full disk. */
async function createFixture(delivery) {
  const model = await scripted();
  // With SIGXFSZ ignored, a write past the file size limit fails and the process lives on.
  const codexPath = join(model.root, 'codex');
  writeFileSync(codexPath, `#!/bin/sh\ntrap '' XFSZ\nexec ${findBinary().path} "$@"\n`);
  chmodSync(codexPath, 0o755);
  const thread = await model.codex({ codexPath, delivery }).startThread({ grant: 'none' });
  expect((await thread.run('Hi.')).notices).toEqual([]);
  const setLimit = (limit) =>
    execFileSync('prlimit', [`--pid=${runtimesOf(model)[0]}`, `--fsize=${limit}:`]);
  setLimit(1);
  return { model, thread, restore: () => setLimit('unlimited') };
}

test("a message that Codex records and cannot store is delivered: 'unknown'", async () => {
  const { model, thread, restore } = await createFixture('paired');
  const error = await failure(thread.run(message('ONCE')));
  restore();
  await thread.run('Again.');
  expect(model.lastRequest.toolOutputs).toMatchObject([{ text: 'ONCE' }]);
  expect(error.delivered).toBe('unknown');
});

test('a turn that Codex cannot store has a notice', async () => {
  const { thread } = await createFixture('native');
  const { notices } = await thread.run(message('x'));
  expect(notices).toMatchObject([{ code: 'history_not_saved' }]);
});
