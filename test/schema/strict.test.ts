import { Validator } from '@cfworker/json-schema';
import { type } from 'arktype';
import * as fc from 'fast-check';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { toOutputFormat } from '../../src/schema/output.ts';
import { failure } from '../support/index.ts';

/** The API's documented rules for strict mode. */
function expectStrict(node, isRoot = true) {
  if (isRoot) expect(node.type).toBe('object');
  for (const keyword of [
    'oneOf',
    'allOf',
    'not',
    'default',
    'minLength',
    '$schema',
    'propertyNames',
  ]) {
    expect(node).not.toHaveProperty([keyword]);
  }
  expect(node.type ?? node.anyOf ?? node.$ref).toBeDefined();
  if (node.type === 'object') {
    expect(node.additionalProperties).toBe(false);
    expect(node.required).toEqual(Object.keys(node.properties));
  }
  const children = [node.properties, node.$defs, node.anyOf, node.items && [node.items]];
  for (const child of children.flatMap((group) => Object.values(group ?? {})))
    expectStrict(child, false);
}

async function roundTrip(schema, answer) {
  const format = await toOutputFormat(schema);
  expectStrict(format.strict);
  expect(
    new Validator(structuredClone(format.strict), { defaultDraft: '2020-12' }).validate(answer)
      .errors,
  ).toEqual([]);
  return format.parse(JSON.stringify(answer));
}

test.each([
  ['Zod', z.object({ label: z.enum(['bug', 'idea']), note: z.string().min(1).optional() })],
  ['Valibot', v.object({ label: v.picklist(['bug', 'idea']), note: v.optional(v.string()) })],
  ['ArkType', type({ label: "'bug' | 'idea'", 'note?': 'string' })],
  [
    'JSON Schema',
    {
      type: 'object',
      properties: { label: { enum: ['bug', 'idea'] }, note: { type: 'string' } },
      required: ['label'],
    },
  ],
])(
  '%s: an optional field is encoded as null, and an invalid field is reported by name',
  async (_, schema) => {
    expect(await roundTrip(schema, { label: 'bug', note: null })).toStrictEqual({ label: 'bug' });
    expect(await roundTrip(schema, { label: 'bug', note: 'a' })).toEqual({
      label: 'bug',
      note: 'a',
    });
    const error = await failure(
      (await toOutputFormat(schema)).parse('{"label":"other","note":null}'),
    );
    expect(error).toMatchObject({
      code: 'invalid_output',
      message: expect.stringContaining('label'),
    });
  },
);

const TEXT = { type: 'string' };
const Tree = z.object({
  name: z.string(),
  get left() {
    return Tree.optional();
  },
});

test.each([
  ['a list at the root', z.array(z.int()), { value: [1] }, [1]],
  ['a default', z.object({ n: z.number().default(3) }), { n: null }, { n: 3 }],
  ['an explicit null', z.object({ n: z.number().nullish() }), { n: null }, { n: null }],
  ['a transform', z.object({ n: z.string().transform(Number) }), { n: '4' }, { n: 4 }],
  [
    'an open object',
    z.object({ a: z.looseObject({ b: z.string() }) }),
    { a: { b: 'c' } },
    { a: { b: 'c' } },
  ],
  [
    'a record',
    z.object({ r: z.record(z.string(), z.int()) }),
    { r: [{ key: 'a', value: 1 }] },
    { r: { a: 1 } },
  ],
  [
    'an object with only additional properties',
    z.object({ r: z.object({}).catchall(z.int()) }),
    { r: [{ key: 'a', value: 1 }] },
    { r: { a: 1 } },
  ],
  ['an empty object', z.object({ r: z.object({}) }), { r: {} }, { r: {} }],
  [
    'recursion',
    Tree,
    { name: 'a', left: { name: 'b', left: null } },
    { name: 'a', left: { name: 'b' } },
  ],
  [
    'an intersection',
    z.object({ a: z.int() }).and(z.object({ b: z.int().optional() })),
    { a: 1, b: null },
    { a: 1 },
  ],
  [
    'a union, by its branch',
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('a'), n: z.int().nullable() }),
      z.object({ kind: z.literal('b'), n: z.int().optional() }),
    ]),
    { value: { kind: 'b', n: null } },
    { kind: 'b' },
  ],
  [
    'definitions, as Pydantic writes them',
    {
      $ref: '#/definitions/A',
      definitions: {
        A: { properties: { b: { $ref: '#/definitions/B' } } },
        B: { type: ['string', 'null'] },
      },
    },
    { b: null },
    { b: null },
  ],
  [
    'a closed record with a pattern for its keys',
    { type: 'object', patternProperties: { '^a': TEXT }, additionalProperties: false },
    { value: [{ key: 'ab', value: 'c' }] },
    { ab: 'c' },
  ],
  [
    'recursion through allOf, as draft 7 describes a reference',
    { properties: { next: { allOf: [{ $ref: '#' }], description: 'More.' } } },
    { next: { next: null } },
    { next: {} },
  ],
  [
    'recursion through a typed oneOf, as OpenAPI writes it',
    { properties: { next: { type: 'object', oneOf: [{ $ref: '#' }] } } },
    { next: { next: null } },
    { next: {} },
  ],
  [
    'fields beside a reference',
    {
      properties: { p: { $ref: '#/$defs/A', properties: { b: TEXT }, required: ['b'] } },
      $defs: { A: { properties: { a: TEXT } } },
    },
    { p: { a: 'a', b: 'b' } },
    { p: { a: 'a', b: 'b' } },
  ],
  [
    'a nullable field in both parts of an intersection',
    v.intersect([
      v.object({ a: v.nullable(v.string()) }),
      v.object({ a: v.nullable(v.string()), b: v.number() }),
    ]),
    { a: null, b: 1 },
    { a: null, b: 1 },
  ],
  [
    'a field named pattern, with an example that is none',
    { properties: { pattern: TEXT }, examples: [{ pattern: '**/*.ts' }] },
    { pattern: '*' },
    { pattern: '*' },
  ],
  [
    'a field that two parts describe',
    { allOf: [{ properties: { a: TEXT } }, { properties: { a: { maxLength: 3 } } }] },
    { a: 'abc' },
    { a: 'abc' },
  ],
])('%s', async (_, schema, answer, output) => {
  expect(await roundTrip(schema, answer)).toStrictEqual(output);
});

test.each([
  [z.object({ a: z.object({ when: z.date() }) }), 'a.when'],
  [z.object({ list: z.array(z.object({ any: z.unknown() })) }), 'list[].any'],
  [z.object({ pair: z.tuple([z.int(), z.string()]) }), 'pair'],
  [z.object({ free: z.looseObject({}) }), 'free.*'],
  [v.object({ big: v.bigint() }), 'big'],
  [type({ when: 'Date' }), 'when'],
  [{ type: 'object', properties: { typo: { type: 'Integer' } } }, 'typo'],
  [{ type: 'object', properties: { n: { type: 'number', maximum: null } } }, 'n'],
  [{ type: 'object', properties: { meta: { type: 'object' } } }, 'meta'],
  [{ type: 'object', properties: { far: { $ref: 'https://example.invalid/s' } } }, 'far'],
  [{ properties: { label: TEXT }, required: ['lable'] }, 'lable'],
  [{ properties: { none: { type: 'string', enum: [] } } }, 'none'],
  [
    {
      properties: { r: { type: 'object', patternProperties: { a: TEXT, b: { type: 'number' } } } },
    },
    'r',
  ],
])('schema %# cannot be expressed, and the error names the field', async (schema, field) => {
  expect(await failure(toOutputFormat(schema))).toMatchObject({
    code: 'invalid_schema',
    parameter: 'schema',
    message: expect.stringContaining(`field ${field} `),
  });
});

test.each([
  [{ properties: { a: { type: 'string', pattern: '^a\\-b$' } } }, '^a\\-b$'],
  [{ allOf: [{ $ref: '#' }] }, 'is circular'],
  [{ name: 'wrapper', schema: TEXT }, '{"type":"object"'],
])('schema %# is unsatisfiable, and is refused before the turn', async (schema, expected) => {
  expect(await failure(toOutputFormat(schema))).toMatchObject({
    code: 'invalid_schema',
    message: expect.stringContaining(expected),
  });
});

test.each([
  [{ type: 'integer' }, '1234567890123456789'],
  [{ type: 'number' }, '1e999'],
  [z.record(z.string(), z.int()), '[{"key":"a","value":1},{"key":"a","value":2}]'],
])('answer %# cannot be decoded losslessly, and is invalid', async (schema, value) => {
  const format = await toOutputFormat(schema);
  expect((await failure(format.parse(`{"value":${value}}`))).code).toBe('invalid_output');
});

test('a deep answer in a recursive union is read, also where the tag comes last', async () => {
  const branch = (op) => z.object({ args: z.array(z.lazy(() => Term)), op: z.literal(op) });
  const Term = z.discriminatedUnion('op', ['a', 'b', 'c'].map(branch));
  let value = { args: [], op: 'c' };
  for (let depth = 0; depth < 100; depth++) value = { args: [value], op: 'c' };
  expect(await (await toOutputFormat(Term)).parse(JSON.stringify({ value }))).toEqual(value);
});

test('a constraint that strict mode lacks is described to the model, and still validated', async () => {
  const format = await toOutputFormat(z.object({ a: z.string().max(2) }));
  expect(format.strict.properties.a.description).toContain('"maxLength":2');
  expect((await failure(format.parse('{"a":"abc"}'))).code).toBe('invalid_output');
});

test('a description beside a reference reaches the model', async () => {
  const { strict } = await toOutputFormat({
    properties: { a: { $ref: '#/$defs/A', description: 'Told.' } },
    required: ['a'],
    $defs: { A: { type: 'string' } },
  });
  expect(strict.properties.a).toEqual({ description: 'Told.', anyOf: [{ $ref: '#/$defs/A' }] });
});

test('uses of a definition share it, and a narrowed field keeps its narrower form', async () => {
  const { strict } = await toOutputFormat({
    properties: {
      a: { $ref: '#/$defs/A', readOnly: true },
      b: { allOf: [{ $ref: '#/$defs/A' }], default: 'x' },
      kind: { anyOf: [TEXT, { type: 'null' }] },
    },
    required: ['a', 'b', 'kind'],
    oneOf: [{ properties: { kind: { const: 'one' } } }],
    $defs: { A: TEXT },
  });
  expect(Object.keys(strict.$defs)).toEqual(['A']);
  expect(strict.properties.value.anyOf[0].properties).toMatchObject({
    b: { description: '{"default":"x"}' },
    kind: { const: 'one' },
  });
});

test('a check that throws on the answer gives invalid_output', async () => {
  const format = await toOutputFormat(
    z.object({ url: z.string().transform((text) => new URL(text)) }),
  );
  expect((await failure(format.parse('{"url":"no"}'))).code).toBe('invalid_output');
});

/** A schema, a value that fits it, and how a model in strict mode would write that value. */
const { sample } = fc.letrec((tie) => ({
  sample: fc.oneof(
    { maxDepth: 4 },
    fc.string().map((value) => ({ schema: { type: 'string' }, value, answer: value })),
    fc.integer().map((value) => ({ schema: { type: 'integer' }, value, answer: value })),
    tie('sample').map(({ schema, value, answer }) => ({
      schema: { type: 'array', items: schema },
      value: [value],
      answer: [answer],
    })),
    tie('sample').map((inner) => ({
      ...inner,
      schema: { oneOf: [{ type: 'boolean' }, inner.schema] },
    })),
    fc.tuple(fc.string(), tie('sample')).map(([key, { schema, value, answer }]) => ({
      schema: { type: 'object', additionalProperties: schema },
      value: { [key]: value },
      answer: [{ key, value: answer }],
    })),
    fc
      .array(fc.tuple(tie('sample'), fc.constantFrom('required', 'present', 'absent')), {
        maxLength: 3,
      })
      .map((fields) => {
        const pick = (get) =>
          Object.fromEntries(
            fields
              .map((field, n) => [`f${n}`, get(...field)])
              .filter(([, item]) => item !== undefined),
          );
        return {
          schema: {
            type: 'object',
            properties: pick(({ schema }) => schema),
            required: Object.keys(pick((_, presence) => presence === 'required' || undefined)),
          },
          value: pick(({ value }, presence) => (presence === 'absent' ? undefined : value)),
          answer: pick(({ answer }, presence) => (presence === 'absent' ? null : answer)),
        };
      }),
  ),
}));

test('any schema becomes strict, and any answer decodes to the original value', async () => {
  await fc.assert(
    fc.property(sample, async ({ schema, value, answer }) => {
      expect(await roundTrip(schema, schema.properties ? answer : { value: answer })).toEqual(
        value,
      );
    }),
  );
});
