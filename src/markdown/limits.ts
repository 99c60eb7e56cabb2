import { CodexError } from '../errors.ts';

/** The limit of input and output alike, so that every output is a valid input. */
const MAX_LENGTH = 2 ** 21;

/** The error for input that is past a limit. `reason` completes "markdown …". */
export function createLimitError(reason: string): CodexError {
  return new CodexError('input_too_large', `markdown ${reason}.`, { parameter: 'markdown' });
}

/** Throws `input_too_large` if `length` exceeds the limit. */
export function assertLength(length: number, stage: 'input' | 'output'): void {
  if (length <= MAX_LENGTH) return;
  throw createLimitError(`exceeds the ${stage} limit of ${MAX_LENGTH} characters`);
}
