import { callDirectly, say } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { failure, message, scripted, scriptedThread } from '../support/index.ts';

async function createFixture(options = {}) {
  const calls = [];
  const send = { description: 'Sends.', schema: z.object({}), run: () => calls.push('sent') };
  const fixture = await scriptedThread({ grant: 'none', tools: { send }, ...options });
  fixture.model.otherwise(() => ({ ...callDirectly('send'), inputTokens: 99 }));
  return { ...fixture, calls };
}

test.each([
  ['maxSteps', 3, {}],
  ['maxSteps', 3, { provider: 'openai' }],
  ['maxTokens', 250, {}],
])('%s: %d stops a loop, with the partial result (%j)', async (parameter, value, model) => {
  const { thread, calls } = await createFixture({ model });
  const error = await failure(thread.run(message('Loop.'), { [parameter]: value }));
  expect(error).toMatchObject({
    code: 'budget_exceeded',
    retryable: false,
    delivered: 'yes',
    parameter,
    value,
  });
  expect(calls).toHaveLength(3);
  expect(error.result.usage.turn.totalTokens).toBeGreaterThanOrEqual(300);
});

test("a turn that answers in its last step is within the thread's budget, which is for each turn", async () => {
  const { model, thread, calls } = await createFixture({ maxSteps: 2 });
  model.script(callDirectly('send'), 'One.', callDirectly('send'), 'Two.');
  expect((await thread.run('Go.')).finalResponse).toBe('One.');
  expect((await thread.run('Go.')).finalResponse).toBe('Two.');
  expect((await failure(thread.run('Go.'))).code).toBe('budget_exceeded');
  await failure(thread.run('Go.', { maxSteps: 5 }));
  expect(calls).toHaveLength(2 + 2 + 5);
});

test('an answer past maxTokens is an error that keeps the answer', async () => {
  const { model, thread } = await createFixture();
  model.script(say('Long.', { inputTokens: 500 }));
  expect(await failure(thread.run('Go.', { maxTokens: 100 }))).toMatchObject({
    code: 'budget_exceeded',
    result: { finalResponse: 'Long.' },
  });
});

test.each([
  ['an unknown tool', () => callDirectly('missing')],
  [
    'an answer and an unknown tool',
    () => ({ items: [...say('Done.').items, ...callDirectly('missing').items] }),
  ],
])('ask stops a model that loops on %s', async (_, step) => {
  const model = await scripted();
  model.otherwise(step);
  expect(await failure(model.codex().ask('Label it.', message('x')))).toMatchObject({
    code: 'budget_exceeded',
    value: 4,
  });
});

test.each([0, 1.5, '3'])('maxSteps: %j is invalid_option', async (maxSteps) => {
  expect((await failure(createFixture({ maxSteps }))).parameter).toBe('maxSteps');
});
