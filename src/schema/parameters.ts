import { CodexError } from '../errors.ts';
import type { JsonSchema } from './json-schema.ts';
import { assertRuntimeLimits } from './limits.ts';
import { flatten } from './references.ts';
import { guardRecursion } from './schema-error.ts';

/** Keywords that the runtime strips from a tool's schema. A property of that name matches harmlessly. */
const DROPPED_KEYWORDS =
  /"(default|format|pattern\w*|min\w+|max\w+|exclusiveM\w+|multipleOf|prefixItems|uniqueItems|propertyNames|contains|dependent\w+|not|if)":/;
/** From about 5,000 bytes, it also strips descriptions, and then nested properties. */
const MAX_INTACT_BYTES = 4000;

/** Returns a tool's parameters, and a description suffix that restates what the runtime strips. */
export function toParameters(
  name: string,
  json: JsonSchema,
): { parameters: JsonSchema; schemaPrompt: string } {
  const parameter = `tools.${name}.schema`;
  const { $schema, ...complete } = json;
  // A union beside `properties` only constrains them, so it goes into the description.
  const { anyOf, oneOf, ...parameters } = guardRecursion(
    () => flatten(complete, json, []),
    parameter,
  );
  const isUnion = Boolean(anyOf ?? oneOf);
  if (parameters.type !== 'object' || (isUnion && !parameters.properties)) {
    throw new CodexError(
      'invalid_schema',
      `The schema of the tool ${name} must describe one object. Put a union, a list or a scalar in a field.`,
      { parameter },
    );
  }
  assertRuntimeLimits(parameters, parameter);
  const text = JSON.stringify(complete);
  const isIntact =
    !isUnion && Buffer.byteLength(text) <= MAX_INTACT_BYTES && !DROPPED_KEYWORDS.test(text);
  const schemaPrompt = isIntact ? '' : `\n\nIts arguments must fit this JSON Schema: ${text}`;
  return { parameters, schemaPrompt };
}
