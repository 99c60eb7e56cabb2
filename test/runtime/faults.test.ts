import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Codex } from 'codex-hearsay';
import { expect, onTestFinished, test } from 'vitest';
import { createTempDirectory, failure, processesWith } from '../support/index.ts';

function createFaultyClient(FAULT) {
  const codexPath = join(createTempDirectory(), 'codex');
  const script = join(import.meta.dirname, 'fake-runtime.ts');
  writeFileSync(codexPath, `#!/bin/sh\nexec '${process.execPath}' '${script}' "$@"\n`, {
    mode: 0o755,
  });
  const codex = new Codex({ codexPath, env: { FAULT } });
  onTestFinished(() => codex.close());
  return codex;
}

const run = async (codex) =>
  (await codex.startThread({ grant: 'none', ephemeral: true })).run('Hi.');

test('a runtime that is too old is refused, naming the version needed', async () => {
  const error = await failure(run(createFaultyClient('old')));
  expect(error.code).toBe('runtime_too_old');
  expect(error.message).toMatch(/0\.150\.0 is too old: \d+\.\d+\.\d+ or later/);
});

test('a runtime that applies different permissions than requested gets no turn', async () => {
  expect((await failure(run(createFaultyClient('wrong-profile')))).code).toBe(
    'sandbox_unavailable',
  );
});

test('a completion before the start reply is kept, and those of other turns are ignored', async () => {
  expect((await run(createFaultyClient('early'))).finalResponse).toBe('ours');
});

test("a newer runtime's unclassified feature is disabled", async () => {
  const { finalResponse } = await run(createFaultyClient('new-feature'));
  expect(JSON.parse(finalResponse).future_feature).toBe(false);
});

test('an elicitation and an unknown request are each answered', async () => {
  const { finalResponse, notices } = await run(createFaultyClient('requests'));
  expect(JSON.parse(finalResponse)).toEqual([
    [0, 'decline'],
    [1, -32601],
  ]);
  expect(notices).toMatchObject([{ code: 'request_declined' }]);
});

test('a megabyte of stderr does not block the client, and the error quotes its end', async () => {
  const error = await failure(run(createFaultyClient('stderr')));
  expect(error).toMatchObject({ code: 'runtime_exited', delivered: 'unknown', retryable: true });
  expect(error.message).toMatch(/code 3.*the last line$/s);
  expect(error.message.length).toBeLessThan(5000);
});

test('a runtime that closes its stdin fails the call, with no uncaught EPIPE', async () => {
  const error = await failure(createFaultyClient('closed-stdin').account());
  expect(error).toMatchObject({
    code: 'runtime_exited',
    message: expect.stringContaining('not listening'),
  });
});

test('an invalid JSON line ends the runtime, since it may have been the end of a turn', async () => {
  expect((await failure(run(createFaultyClient('invalid-json')))).code).toBe(
    'runtime_unresponsive',
  );
});

test('a request to an overloaded runtime is retried', async () => {
  expect(await createFaultyClient('overloaded').account()).toEqual({ refusals: 4 });
});

test('a runtime that ignores stdin and SIGTERM is killed', async () => {
  const codex = createFaultyClient('ignores-sigterm');
  await codex.account();
  expect(processesWith('FAULT=ignores-sigterm', 'environ')).toHaveLength(1);
  await codex.close();
  expect(processesWith('FAULT=ignores-sigterm', 'environ')).toEqual([]);
});

test.each(['/no/such/codex', 'C:\\npm\\codex.cmd', import.meta.filename])(
  'codexPath %s says what to set',
  async (codexPath) => {
    await using codex = new Codex({ codexPath });
    expect(await failure(codex.metadata())).toMatchObject({
      code: 'runtime_not_found',
      message: expect.stringContaining('codexPath'),
    });
  },
);
