/** A plain JSON Schema. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** Keywords that the API's strict mode accepts unchanged. */
const SUPPORTED_KEYWORDS = new Set([
  ...['type', 'title', 'description', 'enum', 'const', 'pattern', 'minItems', 'maxItems'],
  ...['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'],
]);

const SUPPORTED_FORMATS = new Set<unknown>([
  ...['date-time', 'time', 'date', 'duration'],
  ...['email', 'hostname', 'ipv4', 'ipv6', 'uuid'],
]);

/** Keywords that it may reject. They move into `description`, and the answer is still validated. */
const DESCRIBED_KEYWORDS = new Set([
  ...['default', 'format', 'pattern', 'minLength', 'maxLength', 'uniqueItems', 'contains'],
  ...['minProperties', 'maxProperties', 'dependentRequired', 'dependentSchemas'],
  ...['not', 'if', 'then', 'else'],
]);

const LOOKAROUND = /\(\?<?[=!]/;

/** Returns the constraints and annotations of `node`, without subschemas, in strict form. */
export function getStrictKeywords(node: JsonSchema): Record<string, unknown> {
  const supported: Record<string, unknown> = {};
  const described: Record<string, unknown> = {};
  for (const [keyword, value] of Object.entries(node)) {
    const isRejected = keyword === 'pattern' && LOOKAROUND.test(String(value));
    if (
      keyword === 'format'
        ? SUPPORTED_FORMATS.has(value)
        : SUPPORTED_KEYWORDS.has(keyword) && !isRejected
    )
      supported[keyword] = value;
    else if (DESCRIBED_KEYWORDS.has(keyword)) described[keyword] = value;
  }
  if (Object.keys(described).length > 0) {
    supported.description = [node.description, JSON.stringify(described)].filter(Boolean).join(' ');
  }
  return supported;
}

const TYPES = new Set(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);
const NUMERIC = /^(min|max|exclusiveM|multipleOf)/;

/** Returns the first keyword with an invalid value, which the API would reject only during the turn. */
export function findInvalidKeyword(node: JsonSchema): string | undefined {
  return Object.entries(node).find(([keyword, value]) => {
    if (value === undefined) return false;
    if (keyword === 'type') return ![value].flat().every((type) => TYPES.has(type as string));
    if (keyword === 'enum') return !Array.isArray(value) || value.length === 0;
    if (keyword === 'required' || keyword === 'allOf') return !Array.isArray(value);
    if (keyword === 'properties') return !isObject(value);
    return NUMERIC.test(keyword) && typeof value !== 'number';
  })?.[0];
}

/** Returns the JSON Schema type name of `value`. */
export function getJsonType(value: unknown): string {
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return getJsonType(value) === 'object';
}

/** Returns the explicit or implied types of `node`: none if it allows any value. */
export function getTypes(node: JsonSchema): string[] {
  if (node.type) return [node.type].flat().map(String);
  if (node.properties) return ['object'];
  if (node.items) return ['array'];
  return [...new Set(getLiterals(node)?.map(getJsonType))];
}

/** Returns the `const` or `enum` values of `node`, if it has any. */
export function getLiterals(node: JsonSchema): unknown[] | undefined {
  return 'const' in node ? [node.const] : (node.enum as unknown[] | undefined);
}
