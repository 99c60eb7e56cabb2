import { Validator } from '@cfworker/json-schema';
import type { JsonSchema } from './json-schema.ts';
import { isObject } from './json-schema.ts';

/** The keywords whose subschemas apply to the members of an object or array. */
const MAP_KEYWORDS = ['properties', 'patternProperties'];
const OTHER_KEYWORDS = [
  ...['additionalProperties', 'unevaluatedProperties', 'contains'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems'],
];

/** The first JSON Pointer at which a value is invalid, and the reason. */
export interface Violation {
  readonly pointer: string;
  readonly message: string;
}

/**
 * Compiles a plain JSON Schema into a function that takes time linear in the size of its argument.
 *
 * The library validates a member again for each branch of each union above it, which is exponential
 * in a recursive schema. So it gets one object or array at a time, and the subschemas of members are
 * replaced by stubs that return a memoized result for the member that the library has just read.
 */
export function compileJsonSchema(schema: JsonSchema): (value: unknown) => Violation | undefined {
  const root = structuredClone(schema);
  const validator = new Validator(root, { defaultDraft: '2020-12' });
  let cache = new WeakMap<object, Map<JsonSchema, Violation | undefined>>();
  let member: unknown;
  let memberViolation: Violation | undefined;

  const tracker: ProxyHandler<object> = {
    get(container, key) {
      member = Reflect.get(container, key);
      return member;
    },
  };

  function validate(node: JsonSchema, value: unknown): Violation | undefined {
    if (typeof value !== 'object' || value === null) return evaluate(node, value);
    return cache
      .getOrInsert(value, new Map())
      .getOrInsertComputed(node, () => evaluate(node, new Proxy(value, tracker)));
  }

  function evaluate(node: JsonSchema, value: unknown): Violation | undefined {
    const outerViolation = memberViolation;
    memberViolation = undefined as Violation | undefined;
    const error = validator.validateAt(value, node).errors.at(-1);
    const pointer = error?.instanceLocation.slice(1) ?? '';
    const cause = pointer && error?.keyword === 'not' ? memberViolation : undefined;
    memberViolation = outerViolation;
    if (cause) return { pointer: pointer + cause.pointer, message: cause.message };
    return error && { pointer, message: error.error };
  }

  function createStub(node: unknown): unknown {
    if (Array.isArray(node)) return node.map(createStub);
    if (!isObject(node)) return node;
    return {
      get not(): boolean {
        const violation = validate(node, member);
        memberViolation = violation ?? memberViolation;
        return violation !== undefined;
      },
    };
  }

  // biome-ignore lint/complexity/useLiteralKeys: the library's index of subschemas is private
  for (const node of new Set<unknown>(Object.values(validator['lookup']))) {
    if (!isObject(node)) continue;
    for (const key of OTHER_KEYWORDS) if (node[key]) node[key] = createStub(node[key]);
    for (const key of MAP_KEYWORDS.filter((key) => isObject(node[key]))) {
      const entries = Object.entries(node[key] as JsonSchema);
      node[key] = Object.fromEntries(entries.map(([name, child]) => [name, createStub(child)]));
    }
  }

  return (value) => {
    cache = new WeakMap();
    return validate(root, value);
  };
}
