/** Validates an options object against a table of types. */
import { assertKnownKeys, createOptionError, isRecord, listFieldNames } from './objects.ts';

/** What an option must be, and how to copy a value that the caller could change later. */
export interface OptionType {
  readonly expected: string;
  accepts(value: unknown): boolean;
  copy?(value: never): unknown;
  readonly isRequired?: boolean;
  /** An error then gives only the type of the value. */
  readonly isSecret?: boolean;
}

/** A type for each option of `Options`, so that the compiler reports one that is not validated. */
export type OptionTypes<Options> = Record<keyof Options, OptionType>;

export function defineType(
  expected: string,
  accepts: OptionType['accepts'],
  copy?: OptionType['copy'],
): OptionType {
  return { expected, accepts, copy };
}

export function defineChoice(...choices: unknown[]): OptionType {
  return defineType(`one of ${choices.join(', ')}`, (value) => choices.includes(value));
}

/** For a value that is validated where it is used. */
export const ANY = defineType('any value', () => true);
export const STRING = defineType('a string', (value) => typeof value === 'string');
export const BOOLEAN = defineType('a boolean', (value) => typeof value === 'boolean');
export const FUNCTION = defineType('a function', (value) => typeof value === 'function');
export const TIMEOUT = defineType('above zero', (value) => typeof value === 'number' && value > 0);
export const COUNT = defineType(
  'a positive integer',
  (value) => Number.isInteger(value) && Number(value) > 0,
);
export const STRINGS = defineType(
  'an array of strings',
  (value) => Array.isArray(value) && value.every(STRING.accepts),
  (value: string[]) => [...value],
);
export const OBJECT = defineType('an object', isRecord, (value: object) =>
  Object.fromEntries(Array.from(listFieldNames(value), (key) => [key, Reflect.get(value, key)])),
);

export function assertType(parameter: string, value: unknown, type: OptionType): void {
  if (type.accepts(value)) return;
  throw createOptionError(parameter, type.expected, type.isSecret ? typeof value : value);
}

/**
 * Returns a copy of `options` that later changes to them do not reach. An unknown option is an error,
 * because it would otherwise be ignored. An error names `owner`, or the option after `prefix`.
 */
export function parseFields<T extends object>(
  owner: string,
  options: T,
  types: Readonly<Record<string, OptionType>>,
  prefix = '',
): T {
  assertKnownKeys(owner, options, Object.keys(types));
  const parsed: Record<string, unknown> = {};
  for (const [name, type] of Object.entries(types)) {
    const value: unknown = options[name as keyof T];
    if (value === undefined && !type.isRequired) continue;
    assertType(prefix + name, value, type);
    parsed[name] = type.copy ? type.copy(value as never) : value;
  }
  return parsed as T;
}
