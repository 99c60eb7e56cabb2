import { callTool, fail } from 'codex-hearsay/testing';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { failure, scripted } from '../support/index.ts';

const TEXT = { type: 'string' };
const createObject = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
});
const createNested = (depth) => (depth === 0 ? TEXT : createObject({ a: createNested(depth - 1) }));
const createNames = (count, length = 1) =>
  Array.from({ length: count }, (_, index) => String(index).padStart(length, 'x'));
const createEnum = (values) => createObject({ a: { enum: values } });
const createWide = (names) => createObject(Object.fromEntries(names.map((name) => [name, TEXT])));
const createTools = (schema, run = () => 'ran') => ({ check: { description: '', schema, run } });

/** The tag comes last, so each branch descends before it can fail. */
const TERM = { $ref: '#/$defs/term' };
const RECURSIVE_UNION = {
  ...createObject({ term: TERM }),
  $defs: {
    term: {
      anyOf: ['a', 'b', 'c', 'd'].map((op) =>
        createObject({ args: { type: 'array', items: TERM }, op: { const: op } }),
      ),
    },
  },
};
const createTerm = (depth, op) =>
  depth === 0 ? { args: [], op } : { args: [createTerm(depth - 1, op)], op: 'd' };

// An exponential validator needs 4^DEPTH steps.
const DEPTH = 40;

test('a deep answer in a recursive union is validated', async () => {
  const model = await scripted();
  const ask = () => model.codex().ask('Answer.', [], { schema: RECURSIVE_UNION });
  const [valid, invalid] = ['d', 'x'].map((op) => ({ term: createTerm(DEPTH, op) }));
  model.script(JSON.stringify(valid), JSON.stringify(invalid));
  expect((await ask()).output).toEqual(valid);
  expect(await failure(ask)).toMatchObject({
    code: 'invalid_output',
    message: expect.stringContaining(`#/term${'/args/0'.repeat(DEPTH)}/op:`),
  });
});

test('deep tool arguments in a recursive union are validated', async () => {
  const model = await scripted();
  const calls = [];
  const tools = createTools(RECURSIVE_UNION, (args) => calls.push(args));
  const [valid, invalid] = ['d', 'x'].map((op) => ({ term: createTerm(DEPTH, op) }));
  model.script(callTool('check', invalid), callTool('check', valid), 'Done.');
  await (await model.codex().startThread({ grant: 'none', tools })).run('Call.');
  expect(calls).toEqual([valid]);
});

test("a schema library's recursive union does not block the event loop", async () => {
  const model = await scripted();
  const ask = (schema) => model.codex().ask('Answer.', [], { schema });
  const createUnion = (library, combine) => {
    const args = library.array(library.lazy(() => union));
    const branches = ['a', 'b', 'c', 'd'].map((op) =>
      library.object({ args, op: library.literal(op) }),
    );
    const union = combine(branches);
    return union;
  };
  const term = createTerm(DEPTH, 'd');
  model.otherwise(JSON.stringify({ value: term }));
  expect((await ask(createUnion(z, z.union))).output).toEqual(term);
  expect((await ask(createUnion(v, (all) => v.variant('op', all)))).output).toEqual(term);
  expect((await failure(ask(createUnion(v, v.union)))).message).toContain('use v.variant');
});

test('a schema that Codex cannot parse is refused, and the deepest accepted one works', async () => {
  const model = await scripted();
  const codex = model.codex();
  const startThread = (depth) =>
    codex.startThread({ grant: 'none', tools: createTools(createNested(depth)) });
  expect(await failure(codex.ask('Answer.', [], { schema: createNested(64) }))).toMatchObject({
    code: 'invalid_schema',
    parameter: 'schema',
  });
  expect(await failure(startThread(64))).toMatchObject({
    code: 'invalid_schema',
    parameter: 'tools.check.schema',
  });

  model.script(`${'{"a":'.repeat(59)}""${'}'.repeat(59)}`);
  const thread = await startThread(59);
  expect((await thread.run('Answer.', { schema: createNested(59) })).output).toHaveProperty('a.a');
});

test.each([
  ['10 levels', createNested(10), createNested(11)],
  ['5000 properties', createWide(createNames(5000)), createWide(createNames(5001))],
  ['1000 enum values', createEnum(createNames(1000)), createEnum(createNames(1001))],
  ['15000 characters', createEnum(createNames(300, 50)), createEnum(createNames(301, 50))],
  ['120000 characters', createWide(createNames(120, 1000)), createWide(createNames(121, 1000))],
  ['double quote', createEnum(["15'"]), createEnum(['15"'])],
  ['newline', createEnum(['a b']), createEnum(['a\nb'])],
])("OpenAI's limit is checked before any request: %s", async (limit, accepted, refused) => {
  const model = await scripted();
  const ask = (delivery, schema) => failure(model.codex({ delivery }).ask('Go.', [], { schema }));
  model.otherwise('Not JSON.');
  expect(await ask('native', refused)).toMatchObject({
    code: 'invalid_schema',
    delivered: 'no',
    message: expect.stringContaining(limit),
  });
  expect(model.requests).toEqual([]);
  expect((await ask('native', accepted)).code).toBe('invalid_output');
  expect((await ask('paired', refused)).code).toBe('invalid_output');
});

test('a large number is accepted by a float branch, and refused by an integer branch', async () => {
  const model = await scripted();
  const codex = model.codex();
  const ask = (...types) =>
    codex.ask('Count.', [], {
      schema: createObject({ n: { anyOf: types.map((type) => ({ type })) } }),
    });
  model.otherwise('{"n":6.02e23}');
  expect((await ask('integer', 'number')).output).toEqual({ n: 6.02e23 });
  expect((await failure(ask('integer', 'null'))).message).toContain('too large');
});

test.each(['scripted', 'openai'])(
  'provider %s rejecting a schema is invalid_schema',
  async (provider) => {
    const model = await scripted({ provider });
    model.otherwise(fail(400, 'invalid_json_schema'));
    const error = await failure(model.codex().ask('Go.', [], { schema: createNested(1) }));
    expect(error).toMatchObject({ code: 'invalid_schema', retryable: false });
  },
);
