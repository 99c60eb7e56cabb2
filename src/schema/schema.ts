import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { CodexError, getErrorMessage } from '../errors.ts';
import type { JsonSchema } from './json-schema.ts';
import { withReadBudget } from './read-budget.ts';

/** A Standard Schema (Zod, Valibot, ArkType and others), or a plain JSON Schema. */
export type Schema = StandardSchemaV1 | JsonSchema;

/** The output type of a schema: `unknown` for JSON Schema, `undefined` for no schema. */
export type Infer<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : S extends undefined
    ? undefined
    : unknown;

/** The common interface of all kinds of schema. */
export interface Validator {
  readonly json: JsonSchema;
  validate(value: unknown): Promise<{ value: unknown } | { problems: string }>;
}

const TARGET = 'draft-2020-12';

export async function toValidator(schema: Schema, parameter = 'schema'): Promise<Validator> {
  if (!schema || !['object', 'function'].includes(typeof schema) || Array.isArray(schema)) {
    throw new CodexError(
      'invalid_schema',
      'A schema must be a Standard Schema or a JSON Schema object.',
      { parameter },
    );
  }
  try {
    return '~standard' in schema
      ? await createStandardValidator(schema as StandardSchemaV1)
      : await createJsonValidator(schema);
  } catch (cause) {
    const message = `The schema cannot be used: ${getErrorMessage(cause)}`;
    throw new CodexError('invalid_schema', message, { cause, parameter });
  }
}

async function createStandardValidator(schema: StandardSchemaV1): Promise<Validator> {
  const json = await getInputJsonSchema(schema);
  const standard = schema['~standard'];
  const needsBudget = standard.vendor === 'valibot' && '$defs' in json;
  return {
    json,
    async validate(value) {
      const result = await (needsBudget
        ? withReadBudget(value, standard.validate)
        : standard.validate(value));
      if (!result.issues) return { value: result.value };
      const problems = Array.from(result.issues, ({ path = [], message }) => {
        const keys = Array.from(path, (part) => String(typeof part === 'object' ? part.key : part));
        return `${keys.join('.') || 'the value'}: ${message}`;
      });
      return { problems: problems.join('; ') };
    },
  };
}

/**
 * The model writes the input type of `schema`. A type with no JSON form becomes `{}`, which the strict
 * conversion rejects by field name. Refinements that JSON Schema cannot express still run on the answer.
 */
async function getInputJsonSchema(schema: StandardSchemaV1): Promise<JsonSchema> {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> =
    schema['~standard'];
  if (standard.vendor === 'valibot') {
    const { toJsonSchema } = await import('@valibot/to-json-schema');
    const config = { target: TARGET, typeMode: 'input', errorMode: 'ignore' } as const;
    return { ...toJsonSchema(schema as Parameters<typeof toJsonSchema>[0], config) };
  }
  if (!standard.jsonSchema) {
    throw new Error(
      `this ${standard.vendor} schema lacks Standard JSON Schema. Update ${standard.vendor}, or pass a JSON Schema.`,
    );
  }
  const libraryOptions = {
    zod: { unrepresentable: 'any' },
    arktype: { fallback: ({ base }: { base: JsonSchema }): JsonSchema => base },
  }[standard.vendor];
  return standard.jsonSchema.input({ target: TARGET, libraryOptions });
}

async function createJsonValidator(json: JsonSchema): Promise<Validator> {
  const { compileJsonSchema } = await import('./json-validator.ts');
  const findViolation = compileJsonSchema(json);
  return {
    json,
    async validate(value) {
      const violation = findViolation(value);
      return violation ? { problems: `#${violation.pointer}: ${violation.message}` } : { value };
    },
  };
}
