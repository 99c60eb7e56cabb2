import { EventEmitter } from 'node:events';
import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Executor } from '../../src/sandbox/executor.ts';
import { parseExecutorMessage } from '../../src/sandbox/executor-protocol.ts';

/** An executor whose output the test writes, as a command that has taken it over would. */
async function createForgedExecutor() {
  const reference = {
    ref() {
      return this;
    },
    unref() {},
  };
  const stdio = Array.from({ length: 3 }, () => Object.assign(new PassThrough(), reference));
  const child = Object.assign(new EventEmitter(), reference, { stdio, stdin: stdio[0] });
  const executor = new Executor({ child, kill: () => child.emit('close') });
  const write = async (...messages) => {
    const toLine = (message) => (typeof message === 'string' ? message : JSON.stringify(message));
    stdio[1].write(messages.map((message) => `${toLine(message)}\n`).join(''));
    await setImmediate();
  };
  await write({ id: 1, result: {} });
  await executor.ready;
  const events = [];
  const started = executor.startProcess({ processId: 'p' }, (event) => void events.push(event));
  await write({ id: 2, result: {} });
  await started;
  return { executor, write, events };
}

const createEvent = (name, seq, fields = {}) => ({
  method: `process/${name}`,
  params: { processId: 'p', seq, ...fields },
});
const OUTPUT = { stream: 'stdout', chunk: 'aGk=' };

const orJunk = (...values) =>
  fc.oneof({ weight: 6, arbitrary: fc.constantFrom(...values) }, fc.jsonValue({ maxDepth: 2 }));
const message = fc.record(
  {
    id: orJunk(undefined, undefined, undefined, 1, 3, 99),
    method: orJunk(undefined, 'process/output', 'process/exited', 'process/closed', 'http/request'),
    params: fc.record({
      ...{ processId: orJunk('p', 'other'), seq: orJunk(1, 2, 3), exitCode: orJunk(0, 1) },
      ...{
        stream: orJunk('stdout', 'pty'),
        chunk: orJunk('aGk=', '\ud800'),
        extra: fc.jsonValue(),
      },
    }),
    result: fc.jsonValue(),
    error: orJunk(undefined, { code: -1, message: 'm' }),
  },
  { requiredKeys: ['method', 'params'] },
);
const line = fc.oneof(
  { weight: 8, arbitrary: message.map((value) => JSON.stringify(value)) },
  fc.tuple(message, fc.nat(200)).map(([value, end]) => JSON.stringify(value).slice(0, end)),
  fc.string({ unit: 'binary' }),
  fc.json(),
);

describe('parseExecutorMessage', () => {
  test('returns only replies and process events, with no field that it has not checked', async () => {
    const allowedKeys = {
      'process/output': ['processId', 'seq', 'stream', 'chunk'],
      'process/exited': ['processId', 'seq', 'exitCode', 'sandboxDenied'],
      'process/closed': ['processId', 'seq'],
    };
    const kinds = new Set();
    const property = fc.property(line, (text) => {
      const parsed = parseExecutorMessage(text);
      kinds.add(parsed && (parsed.method ?? Object.keys(parsed.reply).join()));
      if (parsed?.method) expect(Object.keys(parsed.params)).toEqual(allowedKeys[parsed.method]);
      else if (parsed) expect(Number.isInteger(parsed.id)).toBe(true);
    });
    await fc.assert(property, { numRuns: 5000 });
    expect(kinds).toEqual(new Set([undefined, 'result', 'error', ...Object.keys(allowedKeys)]));
  });

  test.each([
    ['deep nesting', `${'['.repeat(100_000)}${']'.repeat(100_000)}`],
    ['a lone surrogate', '"\\ud800"'],
  ])('drops a reply with %s, which would break the connection to the runtime', (_, result) => {
    expect(parseExecutorMessage('{"id":1,"result":[["ok"]]}')).toBeDefined();
    expect(parseExecutorMessage(`{"id":1,"result":${result}}`)).toBeUndefined();
  });
});

describe('a compromised executor', () => {
  test('cannot make a listener see a gap, another process, or an event after the last', async () => {
    let forwardedCount = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(line, { maxLength: 60, size: 'max' }), async (lines) => {
        const { executor, write, events } = await createForgedExecutor();
        await write(...lines);
        forwardedCount += events.length;
        await executor.stop();
        expect(events.map(({ params }) => [params.processId, params.seq])).toEqual(
          events.map((_, index) => ['p', index + 1]),
        );
        const closeIndex = events.findIndex(({ method }) => method === 'process/closed');
        expect(closeIndex).toBe(events.length - 1);
      }),
    );
    expect(forwardedCount).toBeGreaterThan(20);
  });

  test('cannot answer a request before it is made, or twice', async () => {
    const { executor, write } = await createForgedExecutor();
    await write({ id: 3, result: 'early' });
    const reply = executor.request('fs/readFile', {});
    await write({ id: 3, result: 'first' }, { id: 3, result: 'second' });
    expect(await reply).toEqual({ result: 'first' });
  });

  test('is stopped if it makes the relay buffer events without end', async () => {
    const { executor, write } = await createForgedExecutor();
    await write(
      ...Array.from({ length: 300 }, (_, index) => createEvent('output', index + 2, OUTPUT)),
    );
    expect(executor.isRunning).toBe(false);
  });

  test('cannot multiply that buffer by the number of processes', async () => {
    const { executor, write } = await createForgedExecutor();
    void executor.startProcess({ processId: 'q' }, () => {});
    const createEarlyEvents = (processId) =>
      Array.from({ length: 200 }, (_, index) =>
        createEvent('output', index + 2, { ...OUTPUT, processId }),
      );
    await write(...createEarlyEvents('p'));
    expect(executor.isRunning).toBe(true);
    await write(...createEarlyEvents('q'));
    expect(executor.isRunning).toBe(false);
  });

  test('is stopped before a reply with more values than the runtime accepts is parsed', async () => {
    const { executor, write } = await createForgedExecutor();
    const replies = [executor.request('fs/readFile', {}), executor.request('fs/readFile', {})];
    const content = 'A'.repeat(600_000);
    await write({ id: 3, result: content }, { id: 4, result: Array(300_000).fill(0) });
    const [first, second] = await Promise.all(replies);
    expect(first.result).toBe(content);
    expect(second.error?.message).toContain('too many JSON values');
  });
});

test('events that the executor sends out of order arrive in order', async () => {
  const { write, events } = await createForgedExecutor();
  await write(
    createEvent('closed', 3),
    createEvent('output', 1, OUTPUT),
    createEvent('exited', 2, { exitCode: 0 }),
  );
  expect(events.map(({ method }) => method.slice('process/'.length))).toEqual([
    'output',
    'exited',
    'closed',
  ]);
});
