import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { findBinary } from '../../src/runtime/binary.ts';
import { scripted } from '../support/index.ts';
import { hearsay } from './hearsay.ts';

async function getFailedChecks(model, ...flags) {
  const { code, stdout } = await hearsay(model, ['doctor', '--json', ...flags]);
  expect(code).toBe(3);
  const failed = JSON.parse(stdout).findings.filter(({ ok }) => !ok);
  return Object.fromEntries(failed.map(({ name, detail }) => [name, detail]));
}

test('a valid setup passes, with no call to the model and no new directory', async () => {
  const model = await scripted();
  const { code, stdout } = await hearsay(model, ['doctor', '--write', 'out']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/ok +runtime.*ok +provider.*ok +log-in.*ok +sandbox.*ok +grant/s);
  expect(stdout).toContain(model.workspace);
  expect([model.requests, readdirSync(model.workspace)]).toEqual([[], []]);
});

test('each failure comes with its fix', async () => {
  const startWithProvider = (more) => scripted({ config: { model_providers: { scripted: more } } });
  expect(await getFailedChecks(await startWithProvider({ requires_openai_auth: true }))).toEqual({
    'log-in': expect.stringContaining('hearsay login'),
  });
  expect(await getFailedChecks(await startWithProvider({ env_key: 'UNSET_KEY' }))).toEqual({
    'log-in': expect.stringContaining('UNSET_KEY'),
  });
  const model = (await scripted()).otherwise(fail(401));
  expect(await getFailedChecks(model, '--live')).toEqual({
    model: expect.stringContaining('API key'),
  });
  expect(Object.keys(await getFailedChecks(model, '--codex-path', 'missing'))).toEqual(['runtime']);
  const wrapper = join(model.root, 'codex-without-sandbox');
  const script = `case " $* " in *" sandbox "* | *" exec-server "*) exit 1;; esac; exec '${findBinary().path}' "$@"`;
  writeFileSync(wrapper, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  expect(await getFailedChecks(model, '--codex-path', wrapper)).toEqual({
    sandbox: expect.stringContaining('The sandbox does not work'),
  });
});

test('doctor -- COMMAND tries it under the grant', async () => {
  const model = await scripted();
  const command = ['--', 'sh', '-c', 'echo > made && echo done'];
  const refused = await hearsay(model, ['doctor', ...command]);
  expect(refused.code).not.toBe(0);
  expect(refused.stderr).toContain('--write');
  expect(readdirSync(model.workspace)).toEqual([]);
  const granted = await hearsay(model, ['doctor', '--write', '.', ...command]);
  expect(granted).toEqual({ code: 0, stdout: 'done\n', stderr: '' });
});
