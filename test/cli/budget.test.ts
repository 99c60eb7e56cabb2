import { callDirectly, say } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { scripted } from '../support/index.ts';
import { hearsay } from './hearsay.ts';

test.each([
  [['run', '--max-steps', '2'], /maxSteps is 2\. \(--max-steps\)/],
  [['ask', '--max-tokens', '150'], /maxTokens is 150\. \(--max-tokens\)/],
  [['ask'], /maxSteps is 4\. \(--max-steps\)/],
])('%j stops a model that loops', async (args, expected) => {
  const model = await scripted();
  model.otherwise(() => ({ ...callDirectly('missing'), inputTokens: 100 }));
  const { code, stdout, stderr } = await hearsay(model, [...args, 'Go.', '--json']);
  expect(code).toBe(1);
  expect(stderr).toMatch(expected);
  const { error, usage } = JSON.parse(stdout);
  expect(error.code).toBe('budget_exceeded');
  expect(usage.turn.inputTokens).toBeGreaterThanOrEqual(200);
});

test('a turn within its budget succeeds, and --json has its usage', async () => {
  const model = await scripted();
  model.script(say('Done.', { inputTokens: 100 }));
  const { code, stdout } = await hearsay(model, ['ask', 'Go.', '--max-steps', '1', '--json']);
  expect([code, JSON.parse(stdout).usage.turn.inputTokens]).toEqual([0, 100]);
});
