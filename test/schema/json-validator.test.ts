import { Validator } from '@cfworker/json-schema';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileJsonSchema } from '../../src/schema/json-validator.ts';

const key = fc.constantFrom('a', 'items', 'length');
const { value, schema } = fc.letrec((tie) => {
  const child = fc.oneof(tie('schema'), fc.constant({ $ref: '#' }));
  const withKeyword = (keywords, argument) =>
    fc.tuple(fc.constantFrom(...keywords), argument).map(([name, item]) => ({ [name]: item }));
  const keyword = fc.oneof(
    { maxDepth: 3 },
    withKeyword(['type'], fc.constantFrom('object', 'array', 'number', 'null')),
    withKeyword(['const'], tie('value')),
    withKeyword(['required'], fc.uniqueArray(key)),
    fc.constant({ uniqueItems: true }),
    withKeyword(
      ['anyOf', 'oneOf', 'allOf'],
      fc.array(tie('schema'), { minLength: 1, maxLength: 2 }),
    ),
    withKeyword(['not', 'if', 'then', 'else', 'propertyNames'], tie('schema')),
    withKeyword(['properties', 'patternProperties'], fc.dictionary(key, child)),
    withKeyword(['prefixItems'], fc.array(child, { minLength: 1, maxLength: 2 })),
    withKeyword(['items', 'contains', 'unevaluatedItems'], child),
    withKeyword(['additionalProperties', 'unevaluatedProperties'], fc.oneof(fc.boolean(), child)),
  );
  return {
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(0, 1, null, 'a'),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value'), { noNullPrototype: true }),
    ),
    schema: fc.array(keyword, { maxLength: 3 }).map((keywords) => Object.assign({}, ...keywords)),
  };
});

test('memoization changes neither the verdict nor the reported violation', async () => {
  const property = fc.property(schema, fc.array(value), (json, values) => {
    const findViolation = compileJsonSchema(json);
    const reference = new Validator(structuredClone(json));
    for (const item of values) {
      const error = reference.validate(item).errors.at(-1);
      expect(findViolation(item)).toEqual(
        error && { pointer: error.instanceLocation.slice(1), message: error.error },
      );
    }
  });
  await fc.assert(property, { numRuns: 500, seed: 1 });
});

test('a recursive union of arrays under unevaluatedItems is validated in linear time', () => {
  const branch = (minItems) => ({ type: 'array', prefixItems: [{ $ref: '#' }], minItems });
  const findViolation = compileJsonSchema({
    anyOf: [3, 2, 0].map(branch),
    unevaluatedItems: false,
  });
  const nest = (leaf) => JSON.parse(`${'['.repeat(100)}${leaf}${']'.repeat(100)}`);
  expect(findViolation(nest(''))).toBeUndefined();
  expect(findViolation(nest('1'))).toBeDefined();
});
