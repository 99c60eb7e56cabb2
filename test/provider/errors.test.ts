import { fail, refuse } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { failure, message, PNG_URL, scripted, scriptedThread } from '../support/index.ts';

const TOKEN_LIMIT = {
  message:
    'Request too large for gpt in organization org-1 on tokens per min (TPM): Limit 30000, Requested 50000.',
};
const CONTENT_FILTER = { incompleteReason: 'content_filter' };

async function getAskError(provider, step) {
  const model = await scripted({ provider });
  model.otherwise(step);
  return { model, error: await failure(model.codex().ask('Read.', message('x'))) };
}

describe.each(['scripted', 'openai'])('provider %s', (provider) => {
  test.each([
    ['content_refused', false, CONTENT_FILTER],
    ['content_refused', false, fail(400, 'content_filter')],
    ['content_refused', false, fail(200, 'cyber_policy')],
    ['content_refused', false, refuse()],
    ['input_too_large', false, fail(200, 'rate_limit_exceeded', TOKEN_LIMIT)],
    ['input_too_large', false, fail(413, 'rate_limit_exceeded', TOKEN_LIMIT)],
    ['context_full', false, fail(400, 'exceed_context_size_error')],
    ['context_full', false, fail(200, 'context_length_exceeded')],
    ['usage_limit', false, fail(429, 'insufficient_quota')],
    ['rate_limited', true, fail(429, 'rate_limit_exceeded')],
    ['turn_failed', false, { incompleteReason: 'max_output_tokens' }],
  ])('reports %s, with no long series of retries (%#)', async (code, retryable, step) => {
    const { model, error } = await getAskError(provider, step);
    expect(error, error.message).toMatchObject({ code, retryable, retryAfterMs: undefined });
    // The runtime does not report its first retry on a WebSocket, and would send 12 requests.
    expect(model.requests.length).toBeLessThanOrEqual(6);
  });
});

test.each([
  [fail(429, 'rate_limit_exceeded', { headers: { 'retry-after': '600' } }), 500_000, 602_000],
  [fail(200, 'rate_limit_exceeded', { message: 'Please try again in 6.5s.' }), 6500, 6500],
  [fail(200, 'rate_limit_exceeded', { message: 'Please try again in 1m12s.' }), 72_000, 72_000],
  [fail(200, 'rate_limit_exceeded', { message: 'Please try again in 20ms.' }), 20, 20],
])("retryAfterMs is the provider's delay (%#)", async (step, minMs, maxMs) => {
  const { error } = await getAskError('scripted', step);
  expect(error.code).toBe('rate_limited');
  expect(error.retryAfterMs).toBeGreaterThanOrEqual(minMs);
  expect(error.retryAfterMs).toBeLessThanOrEqual(maxMs);
});

test('a thread is usable after its content filter retries were stopped', async () => {
  const { model, thread } = await scriptedThread({ model: { provider: 'openai' }, grant: 'none' });
  model.otherwise(CONTENT_FILTER);
  expect((await failure(thread.run(message('x')))).code).toBe('content_refused');
  model.otherwise('Recovered.');
  expect((await thread.run('Again.')).finalResponse).toBe('Recovered.');
});

test.each([
  'The image data you provided does not represent a valid image.',
  "Image URLs are only allowed for messages with role 'user'.",
  'scripted is not a multimodal model',
])('a rejected image (%s) advises another thread, on every later turn', async (reason) => {
  const { model, thread } = await scriptedThread({ grant: 'none' });
  model.otherwise(({ input }) =>
    JSON.stringify(input).includes('input_image')
      ? fail(400, 'invalid_request_error', { message: reason })
      : 'OK',
  );
  for (const input of [message([{ type: 'input_image', image_url: PNG_URL }]), 'Continue.']) {
    expect(await failure(thread.run(input))).toMatchObject({
      retryable: false,
      message: expect.stringContaining('start another thread'),
    });
  }
});

test('a refusal on a thread with tools is a notice, or an error if the turn has a schema', async () => {
  const { model, thread } = await scriptedThread();
  model.otherwise(refuse());
  expect(await thread.run(message('x'))).toMatchObject({
    finalResponse: null,
    notices: [{ code: 'answer_missing', message: expect.stringContaining('refusal') }],
  });
  expect(
    await failure(thread.run('Label it.', { schema: z.object({ label: z.string() }) })),
  ).toMatchObject({
    code: 'content_refused',
    message: expect.stringContaining('refusal'),
    delivered: 'yes',
  });
});

test.each([
  [503, 'provider_unavailable', true],
  [401, 'login_required', false],
])('status %i from the ChatGPT account check is %s', async (status, code, retryable) => {
  const model = await scripted({ provider: 'openai', login: 'chatgpt' });
  model.route('/api/codex/accounts/check', () => new Response(null, { status }));
  const codex = model.codex();
  expect(await failure(codex.ask('Hi.', []))).toMatchObject({ code, retryable, delivered: 'no' });
  expect(await failure(codex.account())).toMatchObject({ code, retryable });
});
