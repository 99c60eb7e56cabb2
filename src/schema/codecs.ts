import type { JsonSchema } from './json-schema.ts';
import { getJsonType, isObject } from './json-schema.ts';

/** A strict schema, and the decoder from its values to those of the caller's schema. */
export interface Codec {
  readonly schema: JsonSchema;
  /** Whether a value has this strict form. It selects a union's branch; it is not validation. */
  matches(value: unknown): boolean;
  /** Returns a mismatched value unchanged, for validation to report. Throws if data would be lost. */
  decode(value: unknown): unknown;
}

export interface Field {
  readonly key: string;
  readonly codec: Codec;
  /** Whether `null` encodes an absent field. */
  readonly omitNull: boolean;
}

export function createScalar(schema: JsonSchema, types: string[], values?: unknown[]): Codec {
  const maximum = types.includes('number') ? Number.MAX_VALUE : Number.MAX_SAFE_INTEGER;
  return {
    schema,
    matches: (value) =>
      (types.includes(getJsonType(value)) ||
        (types.includes('integer') && Number.isSafeInteger(value))) &&
      (values?.includes(value) ?? true),
    decode: (value) => checkMagnitude(value, maximum),
  };
}

/** Returns `value`, unless it contains a number past `maximum`, which parsing may have rounded. */
function checkMagnitude(value: unknown, maximum = Number.MAX_SAFE_INTEGER): unknown {
  if (typeof value === 'number' && Math.abs(value) > maximum) {
    throw new Error('a number is too large to be read exactly; ask for it as a string');
  }
  if (value instanceof Object)
    for (const item of Object.values(value)) checkMagnitude(item, maximum);
  return value;
}

/** Refers to the definition `name`, whose codec may not exist yet. */
export function createReference(name: string, target: () => Codec | undefined): Codec {
  // Without memoization, matching a recursive union takes exponential time.
  const cache = new WeakMap<object, boolean>();
  const matches = (value: unknown): boolean => target()?.matches(value) ?? false;
  return {
    schema: { $ref: `#/$defs/${name}` },
    matches: (value) =>
      value instanceof Object ? cache.getOrInsertComputed(value, matches) : matches(value),
    decode: (value) => target()?.decode(value),
  };
}

export function createUnion(keywords: JsonSchema, branches: Codec[]): Codec {
  return {
    schema: { ...keywords, anyOf: branches.map((branch) => branch.schema) },
    matches: (value) => branches.some((branch) => branch.matches(value)),
    decode: (value) =>
      branches.find((branch) => branch.matches(value))?.decode(value) ?? checkMagnitude(value),
  };
}

export function createNullable(codec: Codec): Codec {
  const union = createUnion({}, [codec, createScalar({ type: 'null' }, ['null'])]);
  return { ...union, decode: (value) => (value === null ? null : codec.decode(value)) };
}

export function createArray(keywords: JsonSchema, item: Codec): Codec {
  return {
    schema: { ...keywords, type: 'array', items: item.schema },
    matches: (value) => Array.isArray(value) && value.every(item.matches),
    decode: (value) => (Array.isArray(value) ? value.map(item.decode) : value),
  };
}

export function createObject(keywords: JsonSchema, fields: Field[]): Codec {
  const fieldsByKey = new Map(fields.map((field) => [field.key, field]));
  return {
    schema: {
      ...keywords,
      type: 'object',
      properties: Object.fromEntries(fields.map(({ key, codec }) => [key, codec.schema])),
      required: [...fieldsByKey.keys()],
      additionalProperties: false,
    },
    matches: (value) =>
      isObject(value) &&
      Object.keys(value).every((key) => fieldsByKey.has(key)) &&
      fields.every(({ key, codec }) => codec.matches(value[key] ?? null)),
    decode: (value) => {
      if (!isObject(value)) return value;
      const present = Object.entries(value).filter(
        ([key, item]) => item !== null || !fieldsByKey.get(key)?.omitNull,
      );
      return Object.fromEntries(
        present.map(([key, item]) => [key, fieldsByKey.get(key)?.codec.decode(item) ?? item]),
      );
    },
  };
}

/** Strict mode allows no additional properties, so a record is encoded as an array of entries. */
export function createRecord({ type, ...keywords }: JsonSchema, key: Codec, value: Codec): Codec {
  const entries = createArray(
    keywords,
    createObject({}, [
      { key: 'key', codec: key, omitNull: false },
      { key: 'value', codec: value, omitNull: false },
    ]),
  );
  return {
    ...entries,
    decode: (list) => {
      if (!Array.isArray(list) || !list.every(isObject)) return list;
      const record = new Map(list.map((entry) => [entry.key, value.decode(entry.value)]));
      if (record.size < list.length) throw new Error('a record has the same key twice');
      return Object.fromEntries(record);
    },
  };
}
