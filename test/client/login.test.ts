import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeProvider } from '../../src/runtime/provider.ts';
import { failure, message, scripted } from '../support/index.ts';

const startModelRequiringLogin = () =>
  scripted({ config: { 'model_providers.scripted.requires_openai_auth': true } });
const getAuthPath = (model) => join(model.home, 'auth.json');

async function getAuthorizationHeader(model, options) {
  await model.codex(options).ask('Hi.', []);
  return model.lastRequest.headers.authorization;
}

test('with no login, the error says how to log in, and nothing is sent', async () => {
  const model = await startModelRequiringLogin();
  const error = await failure(model.codex().ask('Hi.', []));
  expect(error).toMatchObject({
    code: 'login_required',
    delivered: 'no',
    message: expect.stringContaining('hearsay login'),
  });
  expect(model.requests).toEqual([]);
});

test.each([
  { apiKey: 'sk-canary', env: { CODEX_API_KEY: 'sk-other' } },
  { env: { CODEX_API_KEY: 'sk-canary', OPENAI_API_KEY: 'sk-other' } },
  { env: { OPENAI_API_KEY: 'sk-canary' } },
])('the key from %j is used, and not stored', async (options) => {
  const model = await startModelRequiringLogin();
  expect(await getAuthorizationHeader(model, options)).toBe('Bearer sk-canary');
  expect(existsSync(getAuthPath(model))).toBe(false);
});

test('calls that come while the runtime restarts for OPENAI_API_KEY all get the key', async () => {
  const codex = (await startModelRequiringLogin()).codex({ env: { OPENAI_API_KEY: 'sk-canary' } });
  const calls = [];
  const timer = setInterval(() => calls.push(codex.account()), 1);
  await codex.metadata().finally(() => clearInterval(timer));
  expect(new Set((await Promise.all(calls)).map(({ account }) => account?.type))).toEqual(
    new Set(['apiKey']),
  );
});

test('a stored login overrides OPENAI_API_KEY, yields to CODEX_API_KEY, and changes only when told to', async () => {
  const model = await startModelRequiringLogin();
  const codex = model.codex();
  await codex.loginApiKey('sk-stored');
  const stored = readFileSync(getAuthPath(model));
  expect((await codex.account()).account).toEqual({ type: 'apiKey' });

  expect(await getAuthorizationHeader(model, { env: { OPENAI_API_KEY: 'sk-env' } })).toBe(
    'Bearer sk-stored',
  );
  expect(await getAuthorizationHeader(model, { env: { CODEX_API_KEY: 'sk-env' } })).toBe(
    'Bearer sk-env',
  );
  expect((await failure(model.codex({ apiKey: 'sk-option' }).logout())).message).toContain(
    'the apiKey option',
  );
  expect(readFileSync(getAuthPath(model))).toEqual(stored);

  await codex.ask('Hi.', []);
  await codex.logout();
  expect((await failure(codex.ask('Hi.', []))).code).toBe('login_required');
});

test('a browser login gives a page to open, and can be cancelled', async () => {
  const login = await (await startModelRequiringLogin()).codex().loginChatGpt();
  expect(login.authUrl).toMatch(/^https:/);
  expect((await failure(login.wait({ timeoutMs: 1 }))).code).toBe('timeout');
  await login.cancel();
  expect((await failure(login.wait())).code).toBe('login_required');
});

test("a device login that cannot reach OpenAI fails with the runtime's reason", async () => {
  const model = await startModelRequiringLogin();
  const error = await failure(model.codex().loginDeviceCode());
  expect(error.code).toBe('request_refused');
  expect(error.message).toMatch(/device code.*auth\.openai\.com/s);
  // The scripted model is the runtime's proxy, and forwards nothing.
  expect(model.serviceRequests.map(({ url }) => url)).toContain('auth.openai.com:443');
  expect(existsSync(getAuthPath(model))).toBe(false);
});

test.each([
  ['openai', undefined, 'native'],
  ['openai', 'https://eu.api.openai.com/v1', 'native'],
  ['openai', 'https://api.openai.com.example.invalid/v1', 'paired'],
  ['ollama', undefined, 'paired'],
])('provider %s at %s gets %s delivery', (id, openai_base_url, delivery) => {
  expect(describeProvider(id, { openai_base_url }).delivery).toBe(delivery);
});

test("OpenAI's own provider works through a gateway", async () => {
  const model = await scripted({ requireCallId: true });
  const config = { model_provider: 'openai', openai_base_url: `${model.url}/v1` };
  const result = await model.codex({ config, apiKey: 'sk-canary' }).ask('Read.', message('x'));
  expect(result.finalResponse).toBe('OK');
  expect(model.lastRequest.headers.authorization).toBe('Bearer sk-canary');
});
