import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { drop, fail, runCommand, stall } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { failure, message, runtimesOf, scripted, scriptedThread } from '../support/index.ts';

describe('a failing model', () => {
  test.each([
    ['login_required', false, fail(401, 'invalid_api_key')],
    ['rate_limited', true, fail(429, 'rate_limit_exceeded')],
    ['rate_limited', true, fail(200, 'rate_limit_exceeded')],
    ['usage_limit', false, fail(429, 'usage_limit_reached')],
    ['usage_limit', false, fail(429, 'insufficient_quota')],
    ['usage_limit', false, fail(200, 'insufficient_quota')],
    ['context_full', false, fail(200, 'context_length_exceeded')],
    ['context_full', false, fail(400, 'context_length_exceeded')],
    ['provider_unavailable', true, fail(500)],
    ['provider_unavailable', true, fail(503)],
    ['provider_unavailable', true, drop()],
    ['turn_failed', false, fail(400, 'invalid_request_error')],
    ['turn_failed', false, fail(404, 'model_not_found')],
  ])('is %s (%#)', async (code, retryable, step) => {
    const model = await scripted();
    model.otherwise(step);
    const error = await failure(model.codex().ask('Read.', message('x')));
    expect(error, error.message).toMatchObject({
      code,
      retryable,
      delivered: 'unknown',
      result: { status: 'failed' },
    });
  });

  test('that is not listening ends the turn', async () => {
    const closed = createServer().listen(0, '127.0.0.1');
    await once(closed, 'listening');
    const base_url = `http://127.0.0.1:${closed.address().port}/v1`;
    await once(closed.close(), 'close');
    const model = await scripted({ config: { 'model_providers.scripted': { base_url } } });
    expect((await failure(model.codex().ask('Hi.', []))).code).toBe('provider_unavailable');
  });

  test('that goes silent ends the turn, by the idle timeout of its provider', async () => {
    const model = await scripted({
      config: { 'model_providers.scripted.stream_idle_timeout_ms': 300 },
    });
    model.otherwise(stall());
    expect((await failure(model.codex().ask('Hi.', []))).code).toBe('provider_unavailable');
  });

  test('that recovers gives an answer', async () => {
    const model = await scripted({ config: { 'model_providers.scripted.stream_max_retries': 2 } });
    model.script(drop(), 'Back.');
    expect((await model.codex().ask('Read.', message('x'))).finalResponse).toBe('Back.');
    expect(model.lastRequest.toolOutputs).toHaveLength(1);
  });

  test('keeps the items so far, throws from the stream too, and leaves the thread usable', async () => {
    const { model, thread } = await scriptedThread();
    model.script(runCommand('echo partial'), fail(500));
    const turn = await thread.turn(message('x'));
    const error = await failure(async () => {
      for await (const _ of turn.stream());
    });
    expect(error).toBe(await failure(turn.run()));
    expect(error.delivered).toBe('yes');
    expect(error.result.items.at(-1)).toMatchObject({ aggregatedOutput: 'partial\n' });
    expect((await thread.run('Again.')).finalResponse).toBe('OK');
  });
});

describe('a killed runtime', () => {
  async function kill(model) {
    process.kill(runtimesOf(model)[0], 'SIGKILL');
    await expect.poll(() => runtimesOf(model)).toEqual([]);
  }

  test('fails every pending call, and a stored thread goes on under its grant, with nothing resent', async () => {
    const { model, codex, thread } = await scriptedThread({
      sandbox: 'workspace-write',
      grant: { write: ['out'] },
    });
    await thread.run('First.', { effort: 'high' });
    model.script(stall(), stall());
    const pending = [
      failure(thread.run(message('ONCE'))),
      failure(codex.ask('Read.', message('x'))),
    ];
    await expect.poll(() => model.requests).toHaveLength(3);
    await kill(model);
    expect(await Promise.all(pending)).toMatchObject(
      Array(2).fill({ code: 'runtime_exited', delivered: 'unknown' }),
    );

    model.script(runCommand('touch out/a && echo inside; touch b || echo refused'));
    const result = await thread.run('Go on.');
    expect(result.items.find(({ type }) => type === 'commandExecution').aggregatedOutput).toMatch(
      /inside.*refused/s,
    );
    expect(model.lastRequest.toolOutputs.filter(({ text }) => text === 'ONCE')).toHaveLength(1);
    expect(model.lastRequest.body.reasoning.effort).toBe('high');
  });

  test('costs a thread with no turn nothing, and ends an ephemeral one that had any', async () => {
    const { model, codex, thread } = await scriptedThread({ grant: 'none' });
    const ephemeral = await codex.startThread({ grant: 'none', ephemeral: true });
    await ephemeral.run('Hi.');
    model.script(stall());
    const pending = failure(codex.ask('Hi.', []));
    await expect.poll(() => model.requests).toHaveLength(2);
    await kill(model);
    await pending;

    expect((await thread.run('Hi.')).finalResponse).toBe('OK');
    expect(await failure(ephemeral.run('Hi.'))).toMatchObject({ code: 'closed', delivered: 'no' });
  });
});

test('hundreds of asks at once each get their own answer, and only the next thread stays loaded', async () => {
  const model = await scripted({ record: false });
  model.otherwise(({ toolOutputs }) => toolOutputs[0].text);
  const codex = model.codex();
  const texts = Array.from({ length: 200 }, (_, n) => `job ${n}`);
  const results = await Promise.all(texts.map((text) => codex.ask('Echo.', message(text))));
  expect(results.map(({ finalResponse }) => finalResponse)).toEqual(texts);
  await expect
    .poll(async () => (await codex.request('thread/loaded/list', {})).data)
    .toHaveLength(1);
});

test('the thread that ask has ready is not used once the options or config.toml have changed', async () => {
  const model = await scripted();
  const codex = model.codex();
  const configFile = join(model.home, 'config.toml');
  for (const name of [undefined, undefined, undefined, 'chosen', undefined])
    await codex.ask('Hi.', [], { model: name });
  writeFileSync(
    configFile,
    readFileSync(configFile, 'utf8').replace('model="scripted"', 'model="edited"'),
  );
  await codex.ask('Hi.', []);
  expect(model.requests.slice(2).map(({ body }) => body.model)).toEqual([
    'scripted',
    'chosen',
    'scripted',
    'edited',
  ]);
  expect(model.lastRequest.texts('user')).toEqual(['Hi.']);
});

test('thousands of requests at once are all answered', async () => {
  const codex = (await scripted()).codex();
  const replies = await Promise.all(
    Array.from({ length: 3000 }, () => codex.request('thread/loaded/list', {})),
  );
  expect(replies.filter(({ data }) => data.length === 0)).toHaveLength(3000);
});
