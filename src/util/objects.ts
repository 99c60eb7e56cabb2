import { inspect } from 'node:util';
import { CodexError } from '../errors.ts';

/** A copy without the undefined fields, so that spreading it overrides only what is set. */
export function omitUndefined<T extends object>(fields: T): Partial<T> {
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value !== undefined),
  ) as Partial<T>;
}

/** A copy with those of `keys` that are defined. Getters and inherited fields count. */
export function pickDefined<T extends object, K extends keyof T>(
  source: T,
  keys: readonly K[],
): Pick<T, K> {
  return omitUndefined(Object.fromEntries(keys.map((key) => [key, source[key]]))) as Pick<T, K>;
}

/** Whether the properties of `value` are its content, which is not so for a `Map` or a `Promise`. */
export function isRecord(value: unknown): value is object {
  return /^\[object (Object|Module)\]$/.test(Object.prototype.toString.call(value));
}

/** Also one with no prototype, as `util.parseEnv` returns, or from another realm. Not a `Map`. */
export function isPlainObject(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return (
    prototype === null ||
    (Object.getPrototypeOf(prototype) === null && Object.keys(prototype).length === 0)
  );
}

/** Copies arrays and plain objects. `structuredClone` would refuse what a schema's transform can make. */
export function copyData<T>(value: T): T {
  if (Array.isArray(value)) return Array.from(value, copyData) as T;
  if (value instanceof Date) return new Date(value) as T;
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copyData(item)])) as T;
}

/** The names of the enumerable properties and the getters of `source`, own or inherited. */
export function listFieldNames(source: object): Set<string> {
  const names = new Set<string>();
  for (let owner = source; owner; owner = Object.getPrototypeOf(owner)) {
    for (const [key, { enumerable, get }] of Object.entries(
      Object.getOwnPropertyDescriptors(owner),
    ))
      if (enumerable || (get && key !== '__proto__')) names.add(key);
  }
  return names;
}

/** Throws `invalid_option` unless `options` is an object with only `knownKeys`. `owner` names what takes it. */
export function assertKnownKeys(
  owner: string,
  options: unknown,
  knownKeys: readonly string[],
): void {
  if (!isRecord(options)) {
    const type = typeof options === 'object' ? options?.constructor.name : typeof options;
    const received = Array.isArray(options) ? 'an array' : (type ?? 'null');
    throw new CodexError(
      'invalid_option',
      `The options of ${owner} must be an object; received ${received}.`,
      { parameter: 'options' },
    );
  }
  for (const key of listFieldNames(options)) {
    if (knownKeys.includes(key) || Reflect.get(options, key) === undefined) continue;
    throw new CodexError(
      'invalid_option',
      `${owner} has no option ${JSON.stringify(key)}. It takes ${knownKeys.join(', ')}.`,
      { parameter: key },
    );
  }
}

/** The error for an option whose value is not `expected`. */
export function createOptionError(parameter: string, expected: string, value: unknown): CodexError {
  const received = inspect(value, { depth: 0, maxStringLength: 80, maxArrayLength: 5 });
  const message = `${parameter} must be ${expected}; received ${received}.`;
  return new CodexError('invalid_option', message, { parameter, value });
}
