import { CodexError, type ErrorDetails } from '../errors.ts';
import type { McpServerGrant } from '../util/mcp-access.ts';
import { copyData, isPlainObject, isRecord, listFieldNames } from '../util/objects.ts';
import { BOOLEAN, defineType, type OptionTypes } from '../util/option-types.ts';

/**
 * What an agent may do beyond the default, which is to read the workspace and the toolchain, run
 * commands, write a private temporary directory and use its own loopback.
 *
 * Whatever a grant allows, external content may cause. Relative paths start at the thread's `cwd`.
 */
export interface GrantFields {
  /**
   * Directories or files to write. A missing path is created as a directory. Inside one, also name a
   * protected path, such as `AGENTS.md` or `.git`, to let the agent create or change it.
   * @example { write: ['.'] }
   */
  readonly write?: readonly string[];
  /**
   * Existing files or directories that stay readable and unchangeable inside a `write` path.
   * @example { write: ['.'], readOnly: ['test'] }
   */
  readonly readOnly?: readonly string[];
  /**
   * More files or directories to read. Naming a hidden credential file shows it.
   * @example { read: ['../docs'] }
   */
  readonly read?: readonly string[];
  /**
   * Existing files or directories to hide, although they are in a readable directory.
   * @example { deny: ['secrets'] }
   */
  readonly deny?: readonly string[];
  /**
   * Existing directories, such as a build cache, that the agent reads and writes through a layer that
   * is discarded with the thread. The host's copy never changes. Linux only.
   * @example { cache: [join(homedir(), '.cache/go-build')] }
   */
  readonly cache?: readonly string[];
  /**
   * Hosts that commands may reach, on any port. `*.example.com` covers its subdomains.
   * @example { network: ['registry.example.com'] }
   */
  readonly network?: readonly string[];
  /**
   * Environment variables for commands: names to pass on, or names with values.
   * @example { env: ['DATABASE_URL'] }
   * @example { env: { NODE_ENV: 'test' } }
   */
  readonly env?: readonly string[] | Readonly<Record<string, string>>;
  /**
   * MCP servers, by their names in the Codex configuration. They run outside the sandbox. A name,
   * or `true`, grants all of a server's tools and resources. A list of tools grants only those.
   * @example { mcpServers: ['docs'] }
   * @example { mcpServers: { docs: ['search'], tickets: true } }
   */
  readonly mcpServers?: McpServerGrant;
  /** Lets the model search the web. */
  readonly webSearch?: boolean;
  /** Loads the checkout's `AGENTS.md` and skills as instructions. Never its `.codex` settings. */
  readonly trustWorkspace?: boolean;
}

/**
 * What an agent may do once external content has entered its thread: the default plus some
 * {@link GrantFields}; `'none'`, to only answer and call your `tools`; or `'unrestricted'`, for
 * whatever `sandbox` and the user's Codex configuration allow.
 */
export type Grant = GrantFields | 'none' | 'unrestricted';

const ENV_NAME = /^[A-Za-z_]\w*$/;
const HOST = /^((\*{1,2}\.)?[a-z0-9]([a-z0-9._-]*[a-z0-9])?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$/i;

const matchEach =
  (pattern: RegExp) =>
  (value: unknown): boolean =>
    Array.isArray(value) &&
    Array.from(value).every((item) => typeof item === 'string' && pattern.test(item));

const isEnvironment = (value: unknown): boolean =>
  Array.isArray(value)
    ? matchEach(ENV_NAME)(value)
    : isPlainObject(value) &&
      matchEach(ENV_NAME)(Object.keys(value)) &&
      matchEach(/^[^\0]*$/)(Object.values(value));

const isMcpServerGrant = (value: unknown): boolean =>
  isPlainObject(value)
    ? Object.values(value).every(
        (tools) => tools === true || (matchEach(/./)(tools) && tools.length > 0),
      )
    : matchEach(/./)(value);

const PATHS = defineType(
  "an array of paths with no * and no leading ~, such as ['src']",
  matchEach(/^(?!~)[^\0*]+$/),
);

const FLAG = { ...BOOLEAN, expected: 'true or false' };

const FIELD_TYPES = new Map(
  Object.entries({
    write: PATHS,
    readOnly: PATHS,
    read: PATHS,
    deny: PATHS,
    cache: PATHS,
    network: defineType(
      "an array of hosts such as ['example.com'], with no scheme, path or port (ports cannot be enforced)",
      matchEach(HOST),
    ),
    env: defineType(
      'an array of environment variable names, or an object of names and string values',
      isEnvironment,
    ),
    mcpServers: defineType(
      "an array of server names, or an object such as { docs: ['search'], tickets: true }",
      isMcpServerGrant,
    ),
    webSearch: FLAG,
    trustWorkspace: FLAG,
  } satisfies OptionTypes<GrantFields>),
);

/**
 * Refuses any grant that is not exactly understood, and returns a copy that cannot change later. Each
 * thread does this itself. It looks at no file.
 *
 * @example
 * const grant = checkGrant(JSON.parse(settings).grant);
 */
export function checkGrant(grant: Grant = {}): Grant {
  if (grant === 'none' || grant === 'unrestricted') return grant;
  if (!isRecord(grant)) {
    throw createGrantError(
      "grant must be 'none', 'unrestricted' or an object such as { write: ['.'] }.",
      { parameter: 'grant' },
    );
  }
  const copy: Record<string, unknown> = {};
  for (const key of listFieldNames(grant).union(new Set(FIELD_TYPES.keys()))) {
    const type = FIELD_TYPES.get(key);
    const parameter = `grant.${key}`;
    if (!type) {
      throw createGrantError(
        `grant has no field ${JSON.stringify(key)}. Its fields are ${[...FIELD_TYPES.keys()].join(', ')}.`,
        { parameter },
      );
    }
    // Read once and copied before validation, since a getter can return another value each time.
    const value = copyData(Reflect.get(grant, key));
    if (value === undefined) continue;
    if (!type.accepts(value)) {
      const details = { parameter, value: key === 'env' ? undefined : value };
      throw createGrantError(`${parameter} must be ${type.expected}.`, details);
    }
    copy[key] = value;
  }
  return copy;
}

export function createGrantError(message: string, details?: ErrorDetails): CodexError {
  return new CodexError('invalid_grant', message, details);
}

/** The error for one element of the field `grant[field]`. */
export function createFieldError(field: string, problem: string, value: string): CodexError {
  return createGrantError(`grant.${field}: ${problem}`, { parameter: `grant.${field}`, value });
}
