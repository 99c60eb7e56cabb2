import { CodexError } from '../errors.ts';
import type { JsonSchema } from './json-schema.ts';
import { getLiterals } from './json-schema.ts';

/** The runtime never replies to a request nested 128 levels deep. The envelope needs a few levels. */
const MAX_JSON_DEPTH = 120;

/** Throws if the runtime could not parse a request that contains `schema`. */
export function assertRuntimeLimits(schema: JsonSchema, parameter: string): void {
  let level: object[] = [schema];
  for (let depth = 1; level.length > 0; depth++) {
    if (depth > MAX_JSON_DEPTH) {
      const message = `Option \`${parameter}\` is nested more than ${MAX_JSON_DEPTH} levels deep as JSON, which Codex cannot parse. Flatten it, or move nested parts to $defs.`;
      throw new CodexError('invalid_schema', message, { parameter });
    }
    level = level.flatMap(Object.values).filter((value) => value && typeof value === 'object');
  }
}

/** Throws if a strict schema exceeds a limit in OpenAI's Structured Outputs guide. */
export function assertOpenAiLimits(schema: JsonSchema): void {
  const total = { properties: 0, enumValues: 0, characters: 0 };

  const visit = (node: JsonSchema, depth: number): void => {
    const properties = Object.entries(node.properties ?? {});
    const definitions = Object.entries(node.$defs ?? {});
    const literals = (getLiterals(node) ?? []).filter((value) => typeof value === 'string');
    const names = [...properties, ...definitions].map(([name]) => name);
    const invalid = literals.find((literal) => /["\n]/.test(literal));
    if (invalid !== undefined) {
      const message = `Option \`schema\` has the literal ${JSON.stringify(invalid)}. OpenAI allows no double quote or newline in an enum or const.`;
      throw new CodexError('invalid_schema', message, { parameter: 'schema', value: invalid });
    }
    if (node.properties) assertAtMost(depth, 10, 'levels of nested objects');
    if (literals.length > 250) {
      assertAtMost(literals.join('').length, 15_000, 'characters in an enum of over 250 values');
    }
    total.properties += properties.length;
    total.enumValues += Array.isArray(node.enum) ? node.enum.length : 0;
    total.characters += [...names, ...literals].join('').length;

    for (const [, child] of properties) visit(child, depth + 1);
    for (const [, child] of definitions) visit(child, 1);
    for (const child of [node.items ?? node.anyOf ?? []].flat()) visit(child as JsonSchema, depth);
  };

  visit(schema, 1);
  assertAtMost(total.properties, 5000, 'properties');
  assertAtMost(total.enumValues, 1000, 'enum values');
  assertAtMost(total.characters, 120_000, 'characters in names and literals');
}

function assertAtMost(count: number, limit: number, unit: string): void {
  if (count <= limit) return;
  const message = `Option \`schema\` exceeds OpenAI's limit of ${limit} ${unit}.`;
  throw new CodexError('invalid_schema', message, { parameter: 'schema' });
}
