import { unescape as percentDecode } from 'node:querystring';
import { isDeepStrictEqual } from 'node:util';
import type { JsonSchema } from './json-schema.ts';
import { getTypes, isObject } from './json-schema.ts';
import { createSchemaError, type Path } from './schema-error.ts';

/** Returns the first `$ref` of `node` or of its `allOf` parts. */
export function findReference(node: JsonSchema): string | undefined {
  return typeof node.$ref === 'string'
    ? node.$ref
    : getAllOf(node).map(findReference).find(Boolean);
}

/** Inlines the `$ref` and `allOf` of `node`. Validation still uses the original schema. */
export function flatten(node: JsonSchema, root: JsonSchema, path: Path): JsonSchema {
  const parts = getParts(node, root, path);
  if (parts.filter(isUnion).length > 1) {
    throw createSchemaError(path, 'is an intersection of unions', 'Write it as one union');
  }
  const merged = Object.assign({}, ...parts);
  if (!merged.properties) return merged;

  const properties = new Map<string, unknown>();
  for (const [key, own] of parts.flatMap((part) => Object.entries(part.properties ?? {}))) {
    properties.set(key, properties.has(key) ? mergeProperty(properties.get(key), own) : own);
  }
  const required = [...new Set(parts.flatMap((part) => part.required ?? []))];
  return { ...merged, properties: Object.fromEntries(properties), required };
}

/** Merges two schemas of one property. If either is a union, `later` restates or narrows `earlier`. */
function mergeProperty(earlier: unknown, later: unknown): unknown {
  if (!isObject(earlier) || !isObject(later) || isDeepStrictEqual(earlier, later)) return later;
  const isRestated = isUnion(later) || (isUnion(earlier) && getTypes(later).length > 0);
  return isRestated ? later : { allOf: [earlier, later] };
}

function isUnion(node: JsonSchema): boolean {
  return Boolean(node.anyOf ?? node.oneOf);
}

function getParts(node: JsonSchema, root: JsonSchema, path: Path): JsonSchema[] {
  const { $ref, allOf: _, ...own } = node;
  const referenced = typeof $ref === 'string' ? [resolvePointer($ref, root, path)] : [];
  return [...[...referenced, ...getAllOf(node)].flatMap((part) => getParts(part, root, path)), own];
}

function getAllOf(node: JsonSchema): JsonSchema[] {
  return Array.isArray(node.allOf) ? node.allOf.filter(isObject) : [];
}

function resolvePointer(pointer: string, root: JsonSchema, path: Path): JsonSchema {
  const [start, ...segments] = percentDecode(pointer).split('/');
  const target = segments.reduce<unknown>(
    (node, segment) => Object(node)[segment.replaceAll('~1', '/').replaceAll('~0', '~')],
    start === '#' ? root : undefined,
  );
  if (isObject(target)) return target;
  throw createSchemaError(
    path,
    `refers to ${pointer}, not to a path in the schema`,
    'Put the definition under $defs, and refer to it as #/$defs/NAME',
  );
}
