import { CodexError, getErrorMessage } from '../errors.ts';
import type { JsonSchema } from './json-schema.ts';
import { assertRuntimeLimits } from './limits.ts';
import { type Schema, toValidator, type Validator } from './schema.ts';
import { toStrictCodec } from './strict.ts';

/** A turn's compiled schema: its strict form, and the parser for the answer. */
export interface OutputFormat {
  readonly strict: JsonSchema;
  /** The strict schema as an instruction, for providers that do not enforce it. */
  readonly schemaPrompt: string;
  parse(answer: string): Promise<unknown>;
}

const formatCache = new WeakMap<Schema, OutputFormat>();

export async function toOutputFormat(schema: Schema): Promise<OutputFormat> {
  const cached = formatCache.get(schema);
  if (cached) return cached;

  const validator = await toValidator(schema);
  const strict = toStrictCodec(validator.json);
  assertRuntimeLimits(strict.schema, 'schema');
  const isPlain = !('~standard' in schema);
  const text = JSON.stringify(strict.schema, isPlain ? checkPattern : undefined);
  const validate: Validator['validate'] = async (value) => validator.validate(strict.decode(value));
  const format: OutputFormat = {
    strict: strict.schema,
    schemaPrompt: `\n\nAnswer with JSON alone, in the shape of this JSON Schema: ${text}`,
    async parse(answer) {
      const result = await validate(parseJson(answer)).catch((cause) => {
        throw createOutputError(`does not fit the schema (${getErrorMessage(cause)})`, cause);
      });
      if ('value' in result) return result.value;
      throw createOutputError(`does not fit the schema (${result.problems})`);
    },
  };
  // A plain JSON Schema may be edited between calls; the libraries' schemas are immutable.
  if (!isPlain) formatCache.set(schema, format);
  return format;
}

/** A replacer that compiles each `pattern`. The validator would do so only after the turn. */
function checkPattern(keyword: string, value: unknown): unknown {
  try {
    if (keyword === 'pattern' && typeof value === 'string') new RegExp(value, 'u');
    return value;
  } catch (cause) {
    const message = `A pattern in the schema is not valid JavaScript. ${getErrorMessage(cause)}.`;
    throw new CodexError('invalid_schema', message, { cause, parameter: 'schema' });
  }
}

function parseJson(answer: string): unknown {
  try {
    // Without constrained decoding, a model often wraps JSON in a code fence.
    return JSON.parse(/^```(?:json)?\n(.*)```$/s.exec(answer.trim())?.[1] ?? answer);
  } catch (cause) {
    throw createOutputError(
      'is not JSON: the model refused, or its provider does not enforce schemas',
      cause,
    );
  }
}

function createOutputError(problem: string, cause?: unknown): CodexError {
  return new CodexError('invalid_output', `The answer ${problem}.`, { cause });
}
