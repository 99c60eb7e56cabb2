import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { findBinary } from '../../src/runtime/binary.ts';
import { CHATGPT_ROUTES } from '../../src/testing/credentials.ts';
import { scripted } from '../support/index.ts';
import { editHomeFile } from './support.ts';

const startChatGptModel = () => scripted({ provider: 'openai', login: 'chatgpt', codeMode: true });
const getRequestsTo = (model, path) =>
  model.serviceRequests.filter(({ url }) => url.startsWith(path));

/** Makes the ChatGPT account's catalog differ from the bundled one, by its default model. */
function serveAccountCatalog(model) {
  const args = ['debug', 'models', '--bundled'];
  const { models } = JSON.parse(
    execFileSync(findBinary().path, args, { env: model.env, maxBuffer: 2 ** 26 }),
  );
  model.route('/v1/models', () =>
    Response.json({
      models: [{ ...models[0], slug: 'account-model', priority: -1, visibility: 'list' }],
    }),
  );
}

test('an expired ChatGPT token is refreshed once', async () => {
  const model = await startChatGptModel();
  editHomeFile(model, 'auth.json', (text) => {
    const auth = JSON.parse(text);
    const [header, payload, signature] = auth.tokens.access_token.split('.');
    const claims = { ...JSON.parse(Buffer.from(payload, 'base64url')), exp: 1 };
    auth.tokens.access_token = [
      header,
      Buffer.from(JSON.stringify(claims)).toString('base64url'),
      signature,
    ].join('.');
    return JSON.stringify(auth);
  });
  // The delay lets a second process read the same refresh token.
  model.route('/oauth/token', () => sleep(700).then(CHATGPT_ROUTES['/oauth/token']));
  serveAccountCatalog(model);
  await model.codex().ask('Hi.', []);
  expect(getRequestsTo(model, '/oauth/token')).toHaveLength(1);
  expect(model.lastRequest.body.model).toBe('account-model');
  expect(model.lastRequest.toolNames).toEqual([]);
});

test('a client with option apiKey does not use the stored login or its catalog', async () => {
  const model = await startChatGptModel();
  serveAccountCatalog(model);
  await model.codex({ apiKey: 'sk-canary' }).ask('Hi.', []);
  const tokens = [...model.serviceRequests, ...model.requests].map(
    ({ headers }) => headers.authorization,
  );
  expect(new Set(tokens.filter(Boolean))).toEqual(new Set(['Bearer sk-canary']));
  expect(model.lastRequest.body.model).not.toBe('account-model');
  expect(model.lastRequest.toolNames).toEqual([]);
});

test('the catalog follows a change of login', async () => {
  const model = await startChatGptModel();
  serveAccountCatalog(model);
  const codex = model.codex();
  await codex.ask('Hi.', []);
  await codex.loginApiKey('sk-canary');
  await codex.ask('Hi.', []);
  expect(model.requests.map(({ body }) => body.model === 'account-model')).toEqual([true, false]);
});

test.each(['scripted', 'openai'])(
  'baseInstructions are sent once to provider %s',
  async (provider) => {
    const model = await scripted({ provider, codeMode: true });
    const codex = model.codex();
    const options = { baseInstructions: 'CANARY' };
    const tools = { ping: { description: 'Pings.', schema: z.object({}), run: () => 'pong' } };
    await codex.ask('Hi.', [], options);
    for (const access of [{ grant: 'none' }, { grant: 'none', tools }, {}]) {
      const thread = await codex.startThread({ cwd: model.workspace, ...options, ...access });
      await thread.run('First.');
      await thread.run('Second.');
    }
    const counts = model.requests.map(
      ({ body }) => JSON.stringify(body).split('CANARY').length - 1,
    );
    expect(counts).toEqual(Array(7).fill(1));
  },
);
