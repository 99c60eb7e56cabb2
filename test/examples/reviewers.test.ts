import { expect, test } from 'vitest';
import { scripted } from '../support/index.ts';
import { getInstructionText, runExample } from './program.ts';

test('the plan reaches three children, and their answers the parent, always as data', async () => {
  const model = await scripted();
  model.script('PLAN-1').otherwise((request) => {
    const concern = /this plan for (\w+)/.exec(request.texts('user').at(-1))?.[1];
    return concern ? `REVIEW-${concern}` : 'PLAN-2';
  });

  expect(await runExample(model, 'reviewers.ts', ['Add a flag.'])).toEqual({
    exitCode: 0,
    stdout: 'PLAN-2\n',
    stderr: '',
  });

  const [first, ...children] = model.requests;
  const last = children.pop();
  expect(last.threadId).toBe(first.threadId);
  expect(new Set(model.requests.map(({ threadId }) => threadId)).size).toBe(4);
  expect(children.map(({ toolOutputs }) => toolOutputs)).toMatchObject(
    Array(3).fill([{ name: 'planner', text: 'PLAN-1' }]),
  );
  expect(last.toolOutputs).toMatchObject([
    { name: 'correctness_reviewer', text: 'REVIEW-correctness' },
    { name: 'security_reviewer', text: 'REVIEW-security' },
    { name: 'simplicity_reviewer', text: 'REVIEW-simplicity' },
  ]);
  expect(model.requests.map(getInstructionText).join()).not.toMatch(/PLAN-|REVIEW-/);
});
