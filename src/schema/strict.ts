import { isDeepStrictEqual } from 'node:util';
import type { Codec } from './codecs.ts';
import * as codecs from './codecs.ts';
import type { JsonSchema } from './json-schema.ts';
import {
  findInvalidKeyword,
  getLiterals,
  getStrictKeywords,
  getTypes,
  isObject,
} from './json-schema.ts';
import { findReference, flatten } from './references.ts';
import { createSchemaError, guardRecursion, type Path } from './schema-error.ts';

/**
 * Rewrites a schema for the API's strict mode, which requires an object at the root, every field
 * required and every object closed. `decode` converts an answer back to the shape of `root`.
 */
export function toStrictCodec(root: JsonSchema): Pick<Codec, 'schema' | 'decode'> {
  const converter = new StrictConverter(root);
  // Flatten first, so that a root `$ref` to an object is not wrapped.
  const body = guardRecursion(() => converter.convert(flatten(root, root, []), []));
  const isWrapped = body.schema.type !== 'object';
  const schema = isWrapped
    ? codecs.createObject({}, [{ key: 'value', codec: body, omitNull: false }]).schema
    : body.schema;
  return {
    schema: { ...schema, ...converter.getDefinitions() },
    decode: (value) => body.decode(isWrapped && isObject(value) ? value.value : value),
  };
}

const ANNOTATION = /^(description|title|default|examples|readOnly|writeOnly|deprecated)$/;

interface Definition {
  readonly name: string;
  readonly reference: Codec;
  /** Absent while it is being converted. */
  codec?: Codec;
}

class StrictConverter {
  readonly #root: JsonSchema;
  readonly #definitions = new Map<string, Definition>();

  constructor(root: JsonSchema) {
    this.#root = root;
  }

  getDefinitions(): JsonSchema {
    const entries = [...this.#definitions.values()].map(({ name, codec }) => [name, codec?.schema]);
    return entries.length > 0 ? { $defs: Object.fromEntries(entries) } : {};
  }

  convert(node: unknown, path: Path): Codec {
    if (!isObject(node)) throw createSchemaError(path, 'allows any value', 'Give it a type');
    const invalidKeyword = findInvalidKeyword(node);
    if (invalidKeyword) {
      const problem = `has "${invalidKeyword}": ${JSON.stringify(node[invalidKeyword])}`;
      throw createSchemaError(path, problem, 'Correct it to valid JSON Schema');
    }
    const pointer = findReference(node);
    if (pointer !== undefined) {
      const reference = this.#addDefinition(omitAnnotations(node), pointer, path);
      // Strict mode allows nothing beside a reference.
      const { description } = getStrictKeywords(node);
      return description ? codecs.createUnion({ description }, [reference]) : reference;
    }
    if (node.allOf) return this.convert(flatten(node, this.#root, path), path);

    const branches = node.anyOf ?? node.oneOf;
    if (Array.isArray(branches)) {
      const { anyOf, oneOf, description, ...shared } = node;
      const hasShared = 'properties' in shared || 'type' in shared;
      const options = branches.map((branch) =>
        this.convert(hasShared ? { allOf: [shared, branch] } : branch, path),
      );
      return codecs.createUnion(getStrictKeywords({ description }), options);
    }

    const types = getTypes(node);
    if (types.length === 0) {
      const example = path.length === 0 ? ', as in {"type":"object","properties":{…}}' : '';
      const fix = `Give it a JSON type${example}`;
      throw createSchemaError(path, 'allows any value, or one that JSON cannot hold', fix);
    }
    if (!types.includes('object') && !types.includes('array')) {
      return codecs.createScalar(
        { type: types.length > 1 ? types : types[0], ...getStrictKeywords(node) },
        types,
        getLiterals(node),
      );
    }
    if (types.length > 1) {
      return codecs.createUnion(
        {},
        types.map((type) => this.convert(type === 'null' ? { type } : { ...node, type }, path)),
      );
    }
    return types[0] === 'array' ? this.#convertArray(node, path) : this.#convertObject(node, path);
  }

  #convertArray(node: JsonSchema, path: Path): Codec {
    if (node.prefixItems || Array.isArray(node.items))
      throw createSchemaError(path, 'is a tuple', 'Use an object with named fields');
    return codecs.createArray(getStrictKeywords(node), this.convert(node.items, [...path, '[]']));
  }

  #convertObject(node: JsonSchema, path: Path): Codec {
    const properties = Object.entries(node.properties ?? {});
    const isOpen = node.properties
      ? node.additionalProperties
      : node.additionalProperties !== false;
    if (properties.length === 0 && (isOpen || node.patternProperties)) {
      return this.#convertRecord(node, path);
    }

    const required = new Set(Array.isArray(node.required) ? node.required : []);
    const unlisted = [...required].find((key) => !Object.hasOwn(node.properties ?? {}, key));
    if (unlisted !== undefined) {
      throw createSchemaError(
        [...path, unlisted],
        'is required and not listed',
        'Add it to properties',
      );
    }
    const fields = properties.map(([key, property]) => {
      const codec = this.convert(property, [...path, key]);
      const omitNull = !required.has(key) && !codec.matches(null);
      return { key, codec: omitNull ? codecs.createNullable(codec) : codec, omitNull };
    });
    return codecs.createObject(getStrictKeywords(node), fields);
  }

  #convertRecord(node: JsonSchema, path: Path): Codec {
    const { additionalProperties: additional } = node;
    const patterns = isObject(additional) ? [] : Object.entries(node.patternProperties ?? {});
    const values = patterns[0]?.[1] ?? additional;
    if (patterns.some(([, own]) => !isDeepStrictEqual(own, values))) {
      throw createSchemaError(
        path,
        'is a record with several kinds of value',
        'Use a field for each kind',
      );
    }
    if (!isObject(values)) {
      const fix = 'List its fields, or give its values a type';
      throw createSchemaError(path, 'is an object with no fields', fix);
    }
    const pattern = patterns.map(([source]) => source).join('|');
    const keys = { type: 'string', ...(pattern && { pattern }), ...Object(node.propertyNames) };
    return codecs.createRecord(
      getStrictKeywords(node),
      this.convert(keys, path),
      this.convert(values, [...path, '*']),
    );
  }

  /** Each node with a reference becomes a definition, so that recursive schemas terminate. */
  #addDefinition(node: JsonSchema, pointer: string, path: Path): Codec {
    const key = JSON.stringify(node);
    const existing = this.#definitions.get(key);
    if (existing) return existing.reference;

    const last = pointer.split('/').at(-1)?.replace(/\W/g, '_') ?? '';
    const isTaken = [...this.#definitions.values()].some(({ name }) => name === last);
    const name = isTaken ? `${last}_${this.#definitions.size}` : last;
    const entry: Definition = { name, reference: codecs.createReference(name, () => entry.codec) };
    this.#definitions.set(key, entry);
    entry.codec = this.convert(flatten(node, this.#root, path), path);
    return entry.reference;
  }
}

/** Lets references that differ only in their annotations share one definition. */
function omitAnnotations(node: JsonSchema): JsonSchema {
  const rest = Object.fromEntries(Object.entries(node).filter(([key]) => !ANNOTATION.test(key)));
  const { allOf, ...own } = rest;
  const isWrapper = Array.isArray(allOf) && allOf.length === 1 && Object.keys(own).length === 0;
  return isWrapper ? omitAnnotations(allOf[0]) : rest;
}
