import { CodexError } from '../errors.ts';

/** A value that `config.toml` can hold. */
export type ConfigValue = string | number | boolean | readonly ConfigValue[] | CodexConfig;

/** Codex configuration, shaped like `config.toml`. A top-level key may be a dotted path. */
export interface CodexConfig {
  readonly [key: string]: ConfigValue | undefined;
}

export function isTable(value: unknown): value is CodexConfig {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `value` if it is a table, else an empty table. */
export function getTable(value: unknown): CodexConfig {
  return isTable(value) ? value : {};
}

/** The top-level entries of `config` whose key satisfies `isIncluded`. */
export function filterConfig(
  config: CodexConfig,
  isIncluded: (key: string) => boolean,
): CodexConfig {
  return Object.fromEntries(Object.entries(config).filter(([key]) => isIncluded(key)));
}

/** The dotted path of the first setting to which `config` and `enforced` give different values. */
export function findConflict(config: CodexConfig, enforced: CodexConfig): string | undefined {
  for (const [key, expected] of getDefinedEntries(enforced)) {
    const actual = config[key];
    if (actual === undefined) continue;
    if (isTable(actual) && isTable(expected)) {
      const innerKey = findConflict(actual, expected);
      if (innerKey !== undefined) return `${key}.${innerKey}`;
    } else if (JSON.stringify(actual) !== JSON.stringify(expected)) {
      return key;
    }
  }
  return undefined;
}

/** Merges tables key by key, later ones winning, with dotted top-level keys expanded. */
export function mergeConfig(...layers: (CodexConfig | undefined)[]): CodexConfig {
  return layers
    .flatMap((layer) => Object.entries(layer ?? {}))
    .map(([path, value]) => path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value))
    .reduce(mergeValues, {}) as CodexConfig;
}

function mergeValues(
  base: ConfigValue | undefined,
  override: ConfigValue | undefined,
): ConfigValue | undefined {
  if (!isTable(base) || !isTable(override)) return override ?? base;
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(override))
    merged.set(key, mergeValues(merged.get(key), value));
  return Object.fromEntries(merged);
}

/** One `key=value` line of TOML for each top-level key. */
export function toTomlLines(config: CodexConfig): string[] {
  return getDefinedEntries(mergeConfig(config)).map(([key, value]) => {
    if (!/^[\w-]+$/.test(key)) {
      throw new CodexError('invalid_option', `${JSON.stringify(key)} is not a Codex config key.`, {
        parameter: 'config',
        value: key,
      });
    }
    return `${key}=${toInlineToml(value)}`;
  });
}

/** The command-line arguments that set `config`. */
export function toConfigArgs(config: CodexConfig): string[] {
  return toTomlLines(config).flatMap((line) => ['-c', line]);
}

// TOML libraries write whole documents, and `-c` takes only the inline form.
function toInlineToml(value: ConfigValue): string {
  if (Array.isArray(value)) return `[${value.map(toInlineToml).join(',')}]`;
  if (isTable(value)) {
    const pairs = getDefinedEntries(value).map(([key, item]) =>
      [key, item].map(toInlineToml).join('='),
    );
    return `{${pairs.join(',')}}`;
  }
  if (typeof value !== 'string') return String(value);
  return JSON.stringify(value.toWellFormed()).replaceAll('\x7f', '\\u007f');
}

function getDefinedEntries(table: CodexConfig): [string, ConfigValue][] {
  return Object.entries(table).filter((entry): entry is [string, ConfigValue] => entry[1] != null);
}

/** The error for a configuration that Codex rejected with `reason`. */
export function createConfigError(reason: string, cause: unknown): CodexError {
  const key = /(?:configuration field|\bin) `([^`]+)`/.exec(reason)?.[1];
  return new CodexError(
    'invalid_option',
    `Codex cannot load its configuration. Correct option \`config\`, the profile, or config.toml, which defines providers under model_providers. Codex reported: ${reason}`,
    { cause, parameter: key ? `config.${key}` : 'config' },
  );
}
