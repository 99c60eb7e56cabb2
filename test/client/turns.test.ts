import { callDirectly, runCommand, say, stall, stream } from 'codex-hearsay/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import {
  failure,
  gate,
  message,
  processesWith,
  scriptedThread,
  useFakeClock,
} from '../support/index.ts';

const native = { client: { delivery: 'native' }, grant: 'none' };
const echo = ({ toolOutputs }) => `Saw ${toolOutputs.map(({ text }) => text)}`;
const many = (...replies) => ({ items: replies.flatMap(({ items }) => items) });

async function deltasOf(events) {
  const deltas = [];
  for await (const { method, params } of events)
    if (method === 'item/agentMessage/delta') deltas.push(params.delta);
  return deltas;
}

describe('streaming', () => {
  test('each reader gets the events, and the result is there too', async () => {
    const { model, thread } = await scriptedThread(native);
    const held = gate(stream(['a', 'b', 'c']));
    model.script(held.step);
    const turn = await thread.turn('Hi.', { source: 'webhook' });
    const readers = [deltasOf(turn.stream()), deltasOf(turn.stream())];
    held.release();
    expect(await Promise.all(readers)).toEqual(Array(2).fill(['a', 'b', 'c']));
    expect(await turn.run()).toMatchObject({
      id: turn.id,
      finalResponse: 'abc',
      usage: { last: { outputTokens: 1 } },
    });
    expect(JSON.stringify(model.lastRequest.body.client_metadata)).toContain('webhook');
  });

  test('events that nobody reads are merged, and no text is lost', async () => {
    const { model, thread } = await scriptedThread(native);
    const chunks = Array.from({ length: 20_000 }, (_, n) => `${n} `);
    model.script(stream(chunks));
    const turn = await thread.turn('Hi.');
    await turn.run();
    const deltas = await deltasOf(turn.stream());
    expect(deltas.length).toBeLessThan(5000);
    expect(deltas.join('')).toBe(chunks.join(''));
  });

  test('leaving the stream does not interrupt the turn', async () => {
    const { model, thread } = await scriptedThread(native);
    const held = gate();
    model.script(held.step);
    const turn = await thread.turn('Hi.');
    for await (const _ of turn.stream()) break;
    held.release();
    expect((await turn.run()).status).toBe('completed');
  });
});

describe('the final response', () => {
  test.each([
    ['is the last final answer', [say('a', { phase: 'final_answer' }), say('b')], 'a'],
    [
      'is else the last with no phase',
      [say('a'), say('b'), say('c', { phase: 'commentary' })],
      'b',
    ],
    ['may be empty', [say('a'), say('', { phase: 'final_answer' })], ''],
    ['is never commentary', [say('a', { phase: 'commentary' })], null],
  ])('%s', async (_, replies, expected) => {
    // With no tools, a turn without an answer is an error.
    const { model, thread } = await scriptedThread({ ...native, grant: {} });
    model.script(many(...replies));
    expect((await thread.run('Hi.')).finalResponse).toBe(expected);
  });

  test('is never a message sent in mid-turn', async () => {
    const { model, thread } = await scriptedThread({ model: { codeMode: true } });
    model.script(callDirectly('send_message_to_user_async', { message: 'Working.' }), 'Done.');
    const { items, finalResponse } = await thread.run('Hi.');
    expect(items).toContainEqual(
      expect.objectContaining({ text: 'Working.', phase: 'final_answer' }),
    );
    expect(finalResponse).toBe('Done.');
  });
});

describe('schema', () => {
  const schema = z.object({ n: z.int(), note: z.string().optional() });

  test('is sent strict, for that turn alone, and commentary is not parsed', async () => {
    const { model, thread } = await scriptedThread(native);
    model.script(
      many(say('{"n":2,"note":null}'), say('{"n":1,"note":null}', { phase: 'commentary' })),
    );
    expect((await thread.run('Count.', { schema })).output).toStrictEqual({ n: 2 });
    expect(model.lastRequest.body.text.format).toMatchObject({
      strict: true,
      schema: { required: ['n', 'note'] },
    });
    await thread.run('Chat.');
    expect(model.lastRequest.body.text?.format).toBeUndefined();
  });

  test('is also put into words for other providers, whose models may fence the answer', async () => {
    const { model, thread } = await scriptedThread({ grant: 'none' });
    model.script('```json\n{"n":2,"note":null}\n```');
    expect((await thread.run(['Count.', message('x')], { schema })).output).toEqual({ n: 2 });
    expect(model.lastRequest.texts('user')).toEqual([
      expect.stringMatching(/^Count\..*"required":\["n","note"\]/s),
    ]);
  });

  test('an answer that does not fit is an error that carries the text', async () => {
    const { model, thread } = await scriptedThread(native);
    model.script('Sorry, no.');
    expect(await failure(thread.run('Count.', { schema }))).toMatchObject({
      code: 'invalid_output',
      delivered: 'yes',
      result: { finalResponse: 'Sorry, no.' },
    });
  });

  test('one that cannot be expressed fails before the thread is exposed', async () => {
    const { model, thread } = await scriptedThread(native);
    const error = await failure(thread.run(message('x'), { schema: z.object({ at: z.date() }) }));
    expect([error.code, error.delivered, model.requests.length, thread.exposure.exposed]).toEqual([
      'invalid_schema',
      'no',
      0,
      false,
    ]);
  });
});

test('steer adds an instruction, and refuses a message', async () => {
  const { model, thread } = await scriptedThread(native);
  const held = gate();
  model.script(held.step);
  const turn = await thread.turn('Start.');
  await held.reached;
  for (const input of [message('x'), JSON.parse(JSON.stringify(['a', message('x')]))]) {
    expect((await failure(turn.steer(input))).code).toBe('invalid_input');
  }
  await turn.steer('Also this.');
  held.release();
  await turn.run();
  expect(model.lastRequest.texts('user')).toEqual(['Start.', 'Also this.']);
  expect((await failure(turn.steer('Too late.'))).code).toBe('request_refused');
});

test('a misspelt or misplaced option is an error', async () => {
  const { codex, thread } = await scriptedThread(native);
  expect((await failure(thread.run('Hi.', { grant: 'none' }))).message).toContain(
    'run has no option "grant"',
  );
  expect((await failure(codex.startThread({ sandbox: 'danger' }))).message).toContain(
    'read-only, workspace-write',
  );
  expect((await failure(thread.exec(['pwd'], { directory: 'sub' }))).code).toBe('invalid_option');
  expect((await failure(codex.listThreads({ cdw: '.' }).next())).code).toBe('invalid_option');
  expect((await failure(thread.run('Hi.', { timeoutMs: -1 }))).code).toBe('invalid_option');
});

describe('stopping', () => {
  test('interrupt, even twice and at once, returns, and the next turn works', async () => {
    const { model, thread } = await scriptedThread(native);
    model.otherwise(stall());
    const turn = await thread.turn(message('x'));
    await Promise.all([turn.interrupt(), turn.interrupt()]);
    await turn.interrupt();
    expect(await turn.run()).toMatchObject({
      status: 'interrupted',
      delivered: 'unknown',
      notices: [{ code: 'delivery_unconfirmed' }],
    });
    model.otherwise('Back.');
    expect((await thread.run('Again.')).finalResponse).toBe('Back.');
  });

  test('interrupt ends a running command', async () => {
    const { model, thread } = await scriptedThread();
    const command = `sleep 600.${process.pid}`;
    model.script(runCommand(command));
    const turn = await thread.turn('Wait.');
    await expect.poll(() => processesWith(`${command} `).length).toBeGreaterThan(0);
    await turn.interrupt();
    await expect.poll(() => processesWith(command)).toEqual([]);
  });

  test('a timeout interrupts the turn, and the error carries what it had done', async () => {
    const { model, thread } = await scriptedThread(native);
    model.script({ ...say('So far.', { phase: 'commentary' }), ...stall() });
    useFakeClock();
    const turn = await thread.turn(message('x'), { timeoutMs: 20_000 });
    for await (const { method, params } of turn.stream()) {
      if (method === 'item/completed' && params.item.type === 'agentMessage') break;
    }
    vi.advanceTimersToNextTimer();
    const error = await failure(turn.run());
    expect(error).toMatchObject({
      code: 'timeout',
      delivered: 'yes',
      result: { status: 'interrupted' },
    });
    expect(error.result.items.at(-1).text).toBe('So far.');
  });

  test('an abort at any moment leaves the thread idle', async () => {
    const { model, thread } = await scriptedThread(native);
    model.otherwise((request) =>
      request.texts('user').at(-1) === 'Idle?' && request.input.at(-1).role ? 'Idle.' : stall(),
    );
    for (const delay of [0, 1, 2, 4, 8]) {
      expect(
        (await failure(thread.run(message('x'), { signal: AbortSignal.timeout(delay) }))).code,
      ).toBe('aborted');
      expect((await thread.run('Idle?')).finalResponse).toBe('Idle.');
    }
  });

  test('a signal that has already fired sends nothing', async () => {
    const { model, codex, thread } = await scriptedThread(native);
    const signal = AbortSignal.abort('reason');
    expect(await failure(thread.run(message('x'), { signal }))).toMatchObject({
      code: 'aborted',
      cause: 'reason',
      delivered: 'no',
    });
    expect((await failure(codex.ask('Hi.', [], { signal }))).code).toBe('aborted');
    expect((await failure(codex.startThread({ signal }))).code).toBe('aborted');
    await thread.run('Only this.');
    expect(model.requests.map((request) => request.toolOutputs)).toEqual([[]]);
  });

  test('closing a thread ends its turn and fails the waiting ones', async () => {
    const { model, thread } = await scriptedThread(native);
    model.script(stall());
    const turn = await thread.turn('Hi.');
    const waiting = failure(thread.run(message('x')));
    await thread.close();
    expect(await failure(turn.run())).toMatchObject({
      code: 'closed',
      result: { status: 'interrupted' },
    });
    expect(await waiting).toMatchObject({ code: 'closed', delivered: 'no' });
    expect((await failure(thread.run('Hi.'))).code).toBe('closed');
  });
});

describe('a busy thread', () => {
  async function busy(setup = native, options = {}) {
    const { model, thread } = await scriptedThread(setup);
    const held = gate('{"n":1}');
    model.script(held.step).otherwise(echo);
    const host = await thread.turn('Start.', options);
    await held.reached;
    return { model, thread, host, held };
  }

  test('takes input in order, each with its own answer, and skips what was given up', async () => {
    const { thread, held } = await busy();
    const first = thread.run(message('a'));
    const dropped = failure(thread.run(message('never'), { timeoutMs: 1 }));
    const second = thread.run(message('b'));
    expect(await dropped).toMatchObject({ code: 'timeout', delivered: 'no' });
    held.release();
    expect([(await first).finalResponse, (await second).finalResponse]).toEqual([
      'Saw a',
      'Saw a,b',
    ]);
  });

  test('lets messages join, and all get one answer', async () => {
    const { thread, host, held } = await busy();
    const joiners = await Promise.all(
      ['a', 'b'].map((text) => thread.turn(message(text), { whenBusy: 'join' })),
    );
    held.release();
    const results = await Promise.all([host, ...joiners].map((turn) => turn.run()));
    expect(joiners.map(({ id, joined }) => [id, joined])).toEqual(Array(2).fill([host.id, true]));
    expect(results).toMatchObject(
      Array(3).fill({
        finalResponse: 'Saw a,b',
        usage: results[0].usage,
        exposure: { exposed: true },
      }),
    );
  });

  test.each([
    [
      'the turn is wider than the grant',
      { ...native, grant: {}, sandbox: 'workspace-write' },
      {},
      {},
    ],
    ['the turn may ask for approval', { ...native, grant: {}, onApproval: () => 'accept' }, {}, {}],
    ['delivery is paired', { grant: 'none' }, {}, {}],
    ['the turn has a schema', native, { schema: z.object({ n: z.int() }) }, {}],
    ['the message has options', native, {}, { effort: 'low' }],
  ])('makes a joiner wait when %s', async (_, setup, hostOptions, options) => {
    const { thread, host, held } = await busy(setup, hostOptions);
    const waiting = thread.turn(message('a'), { whenBusy: 'join', ...options });
    await thread.read({ includeTurns: false });
    held.release();
    const turn = await waiting;
    expect([turn.joined, turn.id === host.id]).toEqual([false, false]);
    expect([(await host.run()).finalResponse, (await turn.run()).finalResponse]).toEqual([
      '{"n":1}',
      'Saw a',
    ]);
  });

  test('keeps the place of a joiner that cannot join', async () => {
    const { thread, held } = await busy({ grant: 'none' });
    const results = Promise.all([
      thread.run(message('a'), { whenBusy: 'join' }),
      thread.run(message('b')),
    ]);
    held.release();
    expect(await results).toMatchObject([{ finalResponse: 'Saw a' }, { finalResponse: 'Saw a,b' }]);
  });

  test('tells a joiner whose message an interrupt lost', async () => {
    const { model, thread } = await scriptedThread({ ...native, grant: {} });
    model.script(runCommand('sleep 600')).otherwise(echo);
    const host = await thread.turn('Start.');
    for await (const { params } of host.stream())
      if (params.item?.type === 'commandExecution') break;
    const joiner = await thread.turn(message('LOST'), { whenBusy: 'join' });
    await host.interrupt();
    expect(await failure(joiner.run())).toMatchObject({ code: 'not_delivered', delivered: 'no' });
    expect((await thread.run('Next.')).finalResponse).not.toContain('LOST');
  });

  test("a joiner's signal only detaches it", async () => {
    const { model, thread } = await scriptedThread(native);
    const [first, second] = [gate(), gate('Saw it.')];
    model.script(first.step, second.step);
    const host = await thread.turn('Start.');
    await first.reached;
    const controller = new AbortController();
    const joiner = await thread.turn(message('a'), { whenBusy: 'join', signal: controller.signal });
    controller.abort();
    expect(await failure(joiner.run())).toMatchObject({ code: 'aborted', delivered: 'unknown' });
    first.release();
    second.release();
    expect((await host.run()).finalResponse).toBe('Saw it.');
  });
});
