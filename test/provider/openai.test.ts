import { callTool, drop, runCommand, say } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { failure, message, scripted, scriptedThread } from '../support/index.ts';

describe.each([
  { login: 'apiKey', codeMode: false, delivery: 'native', token: /^Bearer sk-scripted$/ },
  { login: 'chatgpt', codeMode: true, delivery: 'native', token: /^Bearer ey/ },
  { login: 'apiKey', codeMode: true, delivery: 'paired', token: /^Bearer sk-scripted$/ },
])('provider openai ($login, $delivery, code mode $codeMode)', (variant) => {
  const { login, codeMode, delivery, token } = variant;
  const startThread = (options = {}) =>
    scriptedThread({
      model: { provider: 'openai', login, codeMode },
      client: { delivery },
      ...options,
    });
  const getFeedTexts = (request) =>
    request.toolOutputs.filter(({ name }) => name === 'feed').map(({ text }) => text);

  test('delivers each message once, as a tool output, in incremental requests', async () => {
    const { model, thread } = await startThread({ grant: 'none' });
    model.script('First answer.', 'Second answer.');
    await thread.run(['Read.', message('CANARY-1')]);
    const result = await thread.run(message('CANARY-2'));

    expect(result).toMatchObject({ finalResponse: 'Second answer.', delivered: 'yes' });
    expect(model.requests).toHaveLength(2);
    const request = model.lastRequest;
    expect(request.headers).toMatchObject({
      upgrade: 'websocket',
      authorization: expect.stringMatching(token),
    });
    expect(request.body.previous_response_id).toMatch(/^resp_/);
    expect(getFeedTexts(request)).toEqual(['CANARY-1', 'CANARY-2']);
    expect(request.texts('assistant')).toEqual(['First answer.']);
    expect(request.texts('user', 'developer', 'system').join()).not.toContain('CANARY');
  });

  test("runs the caller's tools, and commands under the grant", async () => {
    const lookUp = {
      description: 'Looks up.',
      schema: z.object({ id: z.number() }),
      run: ({ id }) => `row ${id}`,
    };
    const { model, thread } = await startThread({ tools: { lookUp } });
    model.script(callTool('lookUp', { id: 7 }), runCommand('touch file || echo denied-$((6*7))'));
    await thread.run(message('x'));
    expect(model.lastRequest.toolOutputs.map(({ text }) => text)).toEqual([
      'x',
      'row 7',
      expect.stringContaining('denied-42'),
    ]);
  });

  test('delivers a message once when its turn starts with a remote compaction', async () => {
    const { model, thread } = await startThread({
      grant: 'none',
      config: { model_auto_compact_token_limit: 50_000 },
    });
    model.script(say('Long.', { inputTokens: 60_000 }));
    model.otherwise(({ isCompaction }) => (isCompaction ? 'SUMMARY' : 'Done.'));
    await thread.run(message('CANARY-1'));
    const result = await thread.run(message('CANARY-2'));

    expect(result).toMatchObject({ finalResponse: 'Done.', delivered: 'yes' });
    const request = model.lastRequest;
    expect(request.input).toContainEqual(
      expect.objectContaining({ type: 'compaction', encrypted_content: 'SUMMARY' }),
    );
    expect(getFeedTexts(request).filter((text) => text === 'CANARY-2')).toHaveLength(1);
    expect(request.texts('user', 'developer').join()).not.toMatch(/CANARY|SUMMARY/);
  });

  test('sends the message once on the connection that replaces a dropped one', async () => {
    const { model, thread } = await startThread({ grant: 'none' });
    model.script(drop(), say('Recovered.', { outputTokens: 9 }));
    const result = await thread.run(message('CANARY'));
    expect(result).toMatchObject({
      finalResponse: 'Recovered.',
      usage: { last: { outputTokens: 9 } },
    });
    expect(getFeedTexts(model.lastRequest)).toEqual(['CANARY']);
  });
});

test.each([{ provider: 'opnai' }, { login: 'key' }])(
  'startScriptedModel rejects %j',
  async (options) => {
    const [parameter] = Object.keys(options);
    expect(await failure(() => scripted(options))).toMatchObject({
      code: 'invalid_option',
      parameter,
    });
  },
);
