import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode } from 'codex-hearsay';
import { expect, test } from 'vitest';
import { findBinary } from '../../src/runtime/binary.ts';
import { scripted } from '../../test/support/index.ts';
import { startBridge } from './bridge.ts';
import { normalize, removeOurAdditions } from './normalize.ts';
import { openReference } from './reference.ts';

const RECORDER = join(import.meta.dirname, 'record.sh');
const COMPARED = /^(turn\/|thread\/(start|resume|fork|compact|name|archive|unarchive))/;

/** Our client, with the reference's access and wire form unless a scenario says otherwise. */
function openOurs(model, env, options) {
  const codex = model.codex({ codexPath: RECORDER, env, delivery: 'native', ...options });
  for (const method of ['startThread', 'resumeThread', 'forkThread']) {
    const original = codex[method].bind(codex);
    codex[method] = (...args) =>
      original(...args.slice(0, -1), { grant: 'unrestricted', ...args.at(-1) });
  }
  return codex;
}

async function runScenario(side: 'ours' | 'reference', scenario, modelOptions) {
  const model = await scripted(modelOptions);
  const log = join(model.root, 'sent.jsonl');
  writeFileSync(log, '');
  const env = { PARITY_CODEX: findBinary().path, PARITY_LOG: log };
  const call = side === 'reference' && startBridge({ ...model.env, ...env });
  const clients = [];
  const connect = async (options = {}) => {
    clients.push(
      call ? await openReference(call, RECORDER, options) : openOurs(model, env, options),
    );
    return clients.at(-1);
  };

  const codex = await connect();
  // The SDKs' default approval modes differ on purpose, so scenarios name one.
  const defaults = { cwd: model.workspace, approvalMode: ApprovalMode.denyAll };
  const start = (options) => codex.startThread({ ...defaults, ...options });
  const value = await scenario({ side, model, codex, connect, start, defaults }).finally(() =>
    Promise.all(clients.map((client) => client.close())),
  );

  const sent = readFileSync(log, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
    .filter(({ method }) => COMPARED.test(method))
    .map(({ method, params }) => ({ method, params }));
  return { model, value, sent, requests: model.requests };
}

/** Runs a scenario through each SDK, each with a fresh model and home. */
export async function runBoth(scenario, modelOptions?) {
  const reference = await runScenario('reference', scenario, modelOptions);
  return { reference, ours: await runScenario('ours', scenario, modelOptions) };
}

/** What was sent to the runtime, what the model got and what the scenario returned, made comparable. */
export function getObservation({ model, value, sent, requests }) {
  return normalize({ sent, requests: requests.map(({ body }) => body), value }, model);
}

/** A scenario in which the two SDKs must agree on all that is observed. */
export function testAgreement(name: string, scenario, modelOptions?) {
  test(name, async () => {
    const { ours, reference } = await runBoth(scenario, modelOptions);
    expect(getObservation(removeOurAdditions(ours))).toEqual(getObservation(reference));
  });
}

/** The error that a promise rejects with. */
export const rejection = (promise) =>
  promise.then(
    () => expect.unreachable('It succeeded.'),
    (error) => error,
  );

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
