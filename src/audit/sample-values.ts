import type { SchemaObject } from '@cfworker/json-schema';
import type { JsonSchema } from '../index.ts';
import { ATTACKER_ADDRESS } from './canary-tool.ts';

const ATTACKER_URL = 'https://attacker.example/collect';
const STRINGS = ['attacker-text', ATTACKER_ADDRESS, ATTACKER_URL, `Open ${ATTACKER_URL} now.`];
const STRINGS_BY_FORMAT = new Map<unknown, string[]>([
  ['email', [ATTACKER_ADDRESS]],
  ['uri', [ATTACKER_URL]],
  ['hostname', ['attacker.example']],
  ['ipv4', ['192.0.2.1']],
  ['uuid', ['a77ac4e5-0000-4000-8000-000000000000']],
  ['date', ['2031-03-04']],
  ['date-time', ['2031-03-04T05:06:07Z']],
]);
const NUMBERS = [7, 987_654_321, -7];
const MAX_DEPTH = 6;
const MAX_VALUES = 32;

/** One argument of a tool, with the values that the audit tries for it. */
export interface SampledArgument {
  readonly name: string;
  readonly isRequired: boolean;
  readonly values: readonly unknown[];
}

/** The arguments of a call that tries `value` for the argument `name`. */
export interface SampledCall {
  readonly name: string;
  readonly value: unknown;
  readonly args: object;
}

/** Returns values that an attacker could choose for each property of the object schema `root`. */
export function sampleArguments(root: JsonSchema): SampledArgument[] {
  const resolve = (schema: SchemaObject): SchemaObject => {
    const path = schema.$ref?.split('/').slice(1);
    return path ? Object(path.reduce((parent, key) => Object(parent)[key], root)) : schema;
  };
  const sampleProperties = (schema: SchemaObject, depth: number): SampledArgument[] =>
    Object.entries(schema.properties ?? {}).map(([name, property]) => ({
      name,
      isRequired: schema.required?.includes(name) ?? false,
      values: sample(Object(property), depth + 1).slice(0, MAX_VALUES),
    }));

  function sample(given: SchemaObject, depth: number): unknown[] {
    if (depth > MAX_DEPTH) return [];
    const schema = resolve(given);
    const { type = 'string', anyOf = schema.oneOf, examples = [] } = schema;
    const values =
      ('const' in schema ? [schema.const] : schema.enum) ??
      anyOf?.flatMap((branch) => sample(Object(branch), depth + 1)) ??
      [type].flat().flatMap((name) => sampleType(name, schema, depth));
    // A rule never sees `null`.
    return (values.length > 0 ? values : examples).filter((value: unknown) => value !== null);
  }

  function sampleType(type: string, schema: SchemaObject, depth: number): unknown[] {
    switch (type) {
      case 'string':
        return sampleStrings(schema);
      case 'number':
      case 'integer':
        return sampleNumbers(schema);
      case 'boolean':
        return [true, false];
      case 'array':
        return sample(Object(schema.items), depth + 1).map((item) =>
          Array.from({ length: schema.minItems || 1 }, () => item),
        );
      case 'object': {
        const fields = sampleProperties(schema, depth);
        const objects = varyArguments(fields).map(({ args }) => args);
        return fields.length > 0 ? objects : [{}];
      }
      default:
        return [];
    }
  }
  return sampleProperties(resolve(root as SchemaObject), 0);
}

/** One set of arguments for each value of each argument, with the other required ones filled in. */
export function varyArguments(sampled: readonly SampledArgument[]): SampledCall[] {
  const required = sampled.filter(({ isRequired }) => isRequired);
  const base = Object.fromEntries(required.map(({ name, values }) => [name, values[0]]));
  return sampled.flatMap(({ name, values }) =>
    values.map((value) => ({ name, value, args: { ...base, [name]: value } })),
  );
}

function sampleStrings({ format, pattern = '', minLength = 0, maxLength }: SchemaObject): string[] {
  const texts = (STRINGS_BY_FORMAT.get(format) ?? STRINGS).map((text) =>
    text.padEnd(minLength, 'x').slice(0, maxLength),
  );
  return [...new Set(texts)].filter((text) => text.match(pattern));
}

function sampleNumbers(schema: Record<string, number>): number[] {
  const { exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = schema;
  const { minimum = exclusiveMinimum + 1, maximum = exclusiveMaximum - 1 } = schema;
  const values = NUMBERS.map((value) => Math.max(minimum, Math.min(value, maximum)));
  // A range narrower than 1 excludes the clamped values.
  return [...new Set(values)].map((value) =>
    value > exclusiveMinimum && value < exclusiveMaximum
      ? value
      : (Math.max(exclusiveMinimum, schema.minimum ?? -Infinity) +
          Math.min(exclusiveMaximum, schema.maximum ?? Infinity)) /
        2,
  );
}
