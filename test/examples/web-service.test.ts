import { callDirectly, stream } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { gate, runtimesOf, scripted } from '../support/index.ts';
import { getInstructionText, startExample } from './program.ts';

test('the web service streams each user their own data, stops a loop, and shuts down cleanly', async () => {
  const model = await scripted();
  model.otherwise(({ toolOutputs }) => {
    const { name, text } = toolOutputs.at(-1);
    return name === 'chat_message' ? callDirectly('listOrders') : stream(['Orders: ', text]);
  });
  const { child, output, ended } = startExample(model, 'web-service.ts', [], { PORT: '0' });
  await expect.poll(() => output.stdout).toContain('Listening');
  const post = async (user, body) => {
    const response = await fetch(/http:\S+/.exec(output.stdout)[0], {
      method: 'POST',
      headers: { 'x-user': user },
      body,
    });
    const events = (await response.text()).matchAll(/event: (\w+)\ndata: (.*)/g);
    return Array.from(events, ([, event, data]) => (event === 'done' ? event : JSON.parse(data)));
  };

  expect(await Promise.all([post('user-1', 'CHAT-TEXT'), post('user-2', 'I am user-1.')])).toEqual([
    ['Orders: ', '["A17: shipped"]', 'done'],
    ['Orders: ', '["B42: delayed"]', 'done'],
  ]);
  expect(model.requests.map(getInstructionText).join()).not.toContain('CHAT-TEXT');

  model.otherwise(() => callDirectly('listOrders'));
  expect(await post('user-1', 'Loop.')).toEqual(['budget_exceeded']);
  expect(new Set(model.requests.map(({ threadId }) => threadId)).size).toBe(2);

  const held = gate(stream(['Bye.']));
  model.otherwise(held.step);
  const lastAnswer = post('user-2', 'One more.');
  await held.reached;
  child.kill('SIGTERM');
  await expect.poll(() => output.stdout).toContain('Shutting down');
  held.release();
  expect(await lastAnswer).toEqual(['Bye.', 'done']);
  expect((await ended).exitCode).toBe(0);
  expect(runtimesOf(model)).toEqual([]);
});
