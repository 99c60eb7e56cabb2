import type { Content } from '../../index.ts';
import { CliError } from '../cli-error.ts';
import type { BatchFlags } from '../flags/batch.ts';
import { type Line, MAX_LINE_CHARS } from './lines.ts';

/** One line, row, array element or file of a batch's input. */
export interface InputRecord {
  /** The 1-based line number in JSON Lines, and the 1-based position in any other format. */
  readonly number: number;
  readonly id?: string | number;
  /** The text whose fingerprint detects an edit between runs. */
  readonly text?: string;
  /** The content for the model, or the error that fails this record alone. */
  readonly content: Content | CliError;
}

/** The flags of a batch, with what its readers need to report a problem. */
export interface ReadOptions extends BatchFlags {
  /** The input's name in messages. */
  readonly name: string;
  readonly signal: AbortSignal;
  readonly warn: (message: string) => void;
}

/** A JSON string is sent as its text. Any other value is sent as written, so no number is rounded. */
export function parseJsonRecord({ number, text }: Line, idField?: string): InputRecord {
  if (text === undefined) {
    const limit = `${MAX_LINE_CHARS / 1024 / 1024} million characters`;
    const message = `The record is over the limit of ${limit}. Split it.`;
    return { number, content: new CliError('input_too_large', message) };
  }
  const reject = (message: string): InputRecord => ({
    number,
    text,
    content: new CliError('invalid_input', message),
  });
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return reject(`The line is not JSON: ${(error as Error).message}`);
  }
  const id = getId(value, text, idField ?? 'id');
  if (id === undefined && idField !== undefined) {
    return reject(`The record has no string or number in --id-field ${JSON.stringify(idField)}.`);
  }
  return { number, id, text, content: typeof value === 'string' ? value : text };
}

/** A number that is not a safe integer becomes its source text, so that no digit is lost. */
function getId(value: unknown, text: string, field: string): string | number | undefined {
  const id: unknown = typeof value === 'object' ? Object(value)[field] : undefined;
  if (typeof id === 'string' || Number.isSafeInteger(id)) return id as string | number;
  if (typeof id !== 'number') return undefined;
  return JSON.parse(text, (_, item, context?: { source?: string }) => context?.source ?? item)[
    field
  ];
}
