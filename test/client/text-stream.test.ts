import { callDirectly, fail, say, stream } from 'codex-hearsay/testing';
import { expect, test } from 'vitest';
import { failure, gate, scriptedThread } from '../support/index.ts';

const command = callDirectly('exec_command', { cmd: 'true' });
const beforeCall = (reply) => ({ items: [...reply.items, ...command.items] });
const withoutPhase = (chunks) => ({ ...say(chunks.join('')), deltas: chunks });

test.each([
  [
    'deltas, after commentary',
    {},
    [beforeCall(say('Looking.', { phase: 'commentary' })), stream(['a', 'b'])],
    ['a', 'b'],
  ],
  ['deltas over a WebSocket', { model: { provider: 'openai' } }, [stream(['a', 'b'])], ['a', 'b']],
  ['no deltas', {}, [say('ab', { phase: 'final_answer' })], ['ab']],
  ['no phases, with tools', {}, [beforeCall(say('Looking.')), withoutPhase(['a', 'b'])], ['ab']],
  ['no phases and no tools', { grant: 'none' }, [withoutPhase(['a', 'b'])], ['a', 'b']],
])('textStream gives only the answer: %s', async (_, options, steps, chunks) => {
  const { model, thread } = await scriptedThread(options);
  model.script(...steps);
  const turn = await thread.turn('Go.');
  expect(await Array.fromAsync(turn.textStream())).toEqual(chunks);
  expect((await turn.run()).finalResponse).toBe('ab');
  expect(await Array.fromAsync(turn.textStream())).toEqual(['ab']);
});

test('text arrives before the turn ends, and a second answer follows an empty line', async () => {
  const { model, thread } = await scriptedThread({ grant: 'none' });
  const second = gate(stream(['Two.']));
  model.script(beforeCall(say('One.', { phase: 'final_answer' })), second.step);
  const turn = await thread.turn('Go.');
  const chunks = [];
  for await (const text of turn.textStream()) {
    chunks.push(text);
    second.release();
  }
  expect(chunks).toEqual(['One.', '\n\n', 'Two.']);
});

test('textStream throws what run would', async () => {
  const { model, thread } = await scriptedThread({ grant: 'none' });
  model.script(fail(429, 'rate_limit_exceeded'));
  const turn = await thread.turn('Go.');
  expect((await failure(Array.fromAsync(turn.textStream()))).code).toBe('rate_limited');
});
