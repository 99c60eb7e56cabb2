import { callTool } from 'codex-hearsay/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { failure, message, PNG_URL, scriptedThread } from '../support/index.ts';

const tool = (run, more = {}) => ({
  lookup: { description: 'Looks up.', schema: z.object({ id: z.int() }), run, ...more },
});
const resultOf = (model) => model.lastRequest.toolOutputs.at(-1);

describe.each([
  { codeMode: false, grant: 'none' },
  { codeMode: true, grant: 'none' },
  { codeMode: false, grant: {} },
  { codeMode: true, grant: {} },
])('code mode $codeMode, grant $grant', ({ codeMode, grant }) => {
  async function call(tools, args = { id: 1 }) {
    const { model, thread } = await scriptedThread({ model: { codeMode }, grant, tools });
    model.script(callTool('lookup', args));
    expect((await thread.run('Go.')).status).toBe('completed');
    return resultOf(model);
  }

  test('a tool gets its arguments and the exposure, and its result arrives whole', async () => {
    const text = `<${'é'.repeat(150_000)}>`;
    const run = vi.fn(() => text);
    expect((await call(tool(run))).text.includes(text)).toBe(true);
    expect(run).toHaveBeenCalledExactlyOnceWith(
      { id: 1 },
      expect.objectContaining({
        signal: expect.any(AbortSignal),
        exposure: { exposed: true, sources: ['tools'] },
      }),
    );
  });

  test('an image from a tool arrives as an image', async () => {
    const { item } = await call(tool(() => message([{ type: 'input_image', image_url: PNG_URL }])));
    expect(item.output).toContainEqual(expect.objectContaining({ type: 'input_image' }));
  });

  test('bad arguments never reach it', async () => {
    const run = vi.fn();
    expect((await call(tool(run), { id: 'x' })).text).toContain('do not fit the schema: id');
    expect(run).not.toHaveBeenCalled();
  });
});

test.each([
  ['a value', () => ({ a: 1 }), '{"a":1}'],
  ['a throw', () => Promise.reject(new Error('no such order')), 'The call failed: no such order'],
  ['a timeout', () => new Promise(() => {}), 'did not finish within 200 ms'],
])('%s reaches the model', async (_, run, expected) => {
  const { model, thread } = await scriptedThread({
    grant: 'none',
    tools: tool(run, { timeoutMs: 200 }),
  });
  model.script(callTool('lookup', { id: 1 }));
  await thread.run('Go.');
  expect(resultOf(model).text).toContain(expected);
});

test('a result that cannot be sent is reported to both, and not as a call that failed', async () => {
  const { model, thread } = await scriptedThread({
    grant: 'none',
    tools: tool(() => 'x'.repeat(500_000)),
  });
  model.script(callTool('lookup', { id: 1 }));
  expect((await thread.run('Go.')).notices).toMatchObject([{ code: 'result_dropped' }]);
  expect(resultOf(model).text).toContain('lookup ran, but');
});

test('forking a thread that has had no turn is an error', async () => {
  const options = { grant: 'none', tools: tool(() => '') };
  const { codex, thread } = await scriptedThread(options);
  expect((await failure(codex.forkThread(thread.id, options))).code).toBe('request_refused');
});

test('an interrupt aborts a waiting tool', async () => {
  const run = vi.fn(() => new Promise(() => {}));
  const { model, thread } = await scriptedThread({ grant: 'none', tools: tool(run) });
  model.script(callTool('lookup', { id: 1 }));
  const turn = await thread.turn('Go.');
  await expect.poll(() => run.mock.calls).toHaveLength(1);
  await turn.interrupt();
  expect(run.mock.calls[0][1].signal.aborted).toBe(true);
});

test('a resumed thread has only the tools that are passed again, and cannot gain one', async () => {
  const { model, codex, thread } = await scriptedThread({
    grant: 'none',
    tools: tool(() => 'old'),
  });
  await thread.run('Hi.');
  const callAfter = async (open, tools) => {
    model.script(callTool('lookup', { id: 1 }));
    await (await codex[open](thread.id, { grant: 'none', tools })).run('Go.');
    return resultOf(model).text;
  };
  expect(
    await callAfter(
      'resumeThread',
      tool(() => 'new'),
    ),
  ).toBe('new');
  expect(
    await callAfter(
      'forkThread',
      tool(() => 'forked'),
    ),
  ).toBe('forked');
  expect(await callAfter('resumeThread', {})).toContain('not available');
  expect(
    (await failure(codex.resumeThread(thread.id, { tools: { other: tool(() => '').lookup } })))
      .message,
  ).toContain('tool other');
});

test('a tool that cannot be offered is refused at the start', async () => {
  const { codex } = await scriptedThread({ grant: 'none' });
  const start = (tools) => failure(codex.startThread({ grant: 'none', tools }));
  expect((await start({ 'a b': tool(() => '').lookup })).code).toBe('invalid_option');
  expect((await start(tool(() => '', { schema: z.string() }))).code).toBe('invalid_schema');
});

test.each([false, true])(
  'no tool can have the name of one of the runtime (code mode: %s)',
  async (codeMode) => {
    const { model, codex, thread } = await scriptedThread({
      model: { codeMode },
      grant: 'unrestricted',
      tools: tool(() => ''),
    });
    await thread.run('Hi.');
    const names = model.lastRequest.toolNames.filter((name) =>
      /^(?!lookup$|web_search$)\w+$/.test(name),
    );
    expect(names).toContain('exec_command');
    for (const name of names) {
      const tools = { [name]: tool(() => '').lookup };
      expect((await failure(codex.startThread({ tools }))).message).toContain(`named ${name},`);
    }
  },
);

test("a tool may be named web_search, since the provider's own is no function", async () => {
  const { model, thread } = await scriptedThread({
    grant: { webSearch: true },
    tools: { web_search: tool(() => 'mine').lookup },
  });
  model.script(callTool('web_search', { id: 1 }));
  await thread.run('Go.');
  expect(resultOf(model).text).toBe('mine');
});

const described = (_, n) => [`f${n}`, z.string().describe(`Field ${n}. ${'x'.repeat(80)}`)];

test.each([
  ['a constraint', z.object({ id: z.string().regex(/^SKU-/) }), '^SKU-'],
  [
    'a large schema',
    z.object(Object.fromEntries(Array.from({ length: 50 }, described))),
    'Field 7',
  ],
  [
    'a rule across fields',
    { type: 'object', properties: { id: {}, email: {} }, anyOf: [{ required: ['id'] }] },
    'anyOf',
  ],
  ['a named object', z.object({ sku: z.string() }).meta({ id: 'Order' }), '"sku"'],
])('the model is told of %s', async (_, schema, told) => {
  const { model, thread } = await scriptedThread({ tools: tool(() => '', { schema }) });
  await thread.run('Hi.');
  expect(JSON.stringify(model.lastRequest.body)).toContain(told);
});
