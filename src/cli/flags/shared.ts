import { resolve } from 'node:path';
import { InvalidArgumentError, Option } from 'commander';
import type { CodexOptions, DecodeOptions, GrantFields, TurnOptions } from '../../index.ts';
import { pickDefined } from '../../util/objects.ts';
import { getRealPath, isWithinAny } from '../../util/paths.ts';

/** A command's command-line interface. `src/cli/program.ts` pairs it with its implementation. */
export interface CommandSpec {
  /** The name and operands, in Commander's syntax. */
  readonly signature: string;
  readonly usage?: string;
  readonly summary: string;
  /** The flags that --help describes, if the command has too many to describe all. */
  readonly commonFlags?: readonly string[];
  /** The flags, by their heading in --help-all. */
  readonly groups?: Record<string, (Option | Option[])[]>;
}

/** The flags that are not particular to a command. */
export interface CommonFlags
  extends Pick<CodexOptions, 'codexPath' | 'profile' | 'config'>,
    Pick<TurnOptions, 'model' | 'effort' | 'maxSteps' | 'maxTokens'> {
  provider?: string;
  timeout?: number;
  json?: boolean;
  quiet?: boolean;
}

/** How data is read, and what becomes of the answer. */
export interface ContentFlags extends DecodeOptions, Pick<TurnOptions, 'overflow'> {
  tool?: string;
  namespace?: string;
  schema?: string;
  sanitize?: boolean;
  allowHost?: string[];
}

export interface GrantFlags extends Omit<GrantFields, 'env' | 'mcpServers'> {
  cwd?: string;
  env?: string[];
  mcpServer?: string[];
  /** The real paths of --grant and --instruction-file. An agent that edits one controls the next run. */
  settingsFiles?: string[];
}

export const GRANT_HEADING =
  'Grant (by default the agent only reads the workspace; flags may be repeated):';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
/** Node fires a timer immediately if its delay exceeds about 24.8 days. */
const MAX_TIMEOUT_MS = 24 * 24 * 3_600_000;

function parseDuration(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(text) ?? [];
  const ms = Number(amount) * (UNIT_MS[unit] ?? 0);
  if (ms > 0 && ms <= MAX_TIMEOUT_MS) return ms;
  throw new InvalidArgumentError('Expected a duration such as 90s, 5m or 1h, of at most 24 days.');
}

/** A flag that may be given more than once, with one value each time. */
export class RepeatableOption extends Option {
  constructor(flags: string, description: string) {
    super(flags, description);
    this.argParser<string[]>((value, all = []) => [...all, value]);
  }
}

/** Creates the flags that several commands take. Commander needs new objects for each command. */
export const createOptions = {
  timeout: (scope: string): Option =>
    new Option('--timeout <time>', `the timeout for ${scope}: 90s, 5m, 1h`).argParser(
      parseDuration,
    ),
  budget: (scope: string): Option[] => [
    createOptions.integer('--max-steps <n>', `the most model requests in ${scope}`),
    createOptions.integer('--max-tokens <n>', `the most tokens in ${scope}`),
  ],
  /** A flag that takes an integer from 1 to `max`. */
  integer: (flags: string, description: string, max = Number.MAX_SAFE_INTEGER): Option =>
    new Option(flags, description).argParser((text) => {
      if (/^[1-9]\d*$/.test(text) && Number(text) <= max) return Number(text);
      throw new InvalidArgumentError(`Expected an integer from 1 to ${max}.`);
    }),
  json: (subject: string): Option => new Option('--json', `print ${subject} as JSON`),
  quiet: (): Option => new Option('-q, --quiet', 'show no progress'),
  encoding: (): Option =>
    new Option('--encoding <label>', 'for text with no byte order mark (default: utf-8)'),
  model: (): Option[] => [
    new Option('-m, --model <name>', 'the model (default: from config.toml)'),
    new Option('--provider <id>', 'a provider from config.toml'),
    new Option('--effort <level>', 'how hard the model reasons, such as low or high'),
  ],
  content: (overflow = '"truncate" removes the middle of text past 400 KB'): Option[] => [
    new Option('--tool <name>', 'the tool that the data seems to come from'),
    new Option('--namespace <name>', "that tool's group"),
    createOptions.encoding(),
    new Option('--overflow <how>', overflow),
  ],
  instructionAndSchema: (): Option[] => [
    new Option('--instruction-file <file>', 'read the instruction from this file'),
    new Option('--schema <file>', 'a JSON Schema that the answer must fit'),
  ],
  sanitize: (): Option[] => [
    new Option('--sanitize', 'make the answer safe to post as Markdown'),
    new RepeatableOption('--allow-host <host>', 'with --sanitize, keep links to this host'),
  ],
  grant: (): Option[] => [
    new Option('-C, --cwd <dir>', 'the workspace, where paths start (default: .)'),
    new Option('--grant <file>', 'a grant as JSON; the other flags add to it'),
    new RepeatableOption('--write <path>', 'let the agent write this directory or file'),
    new RepeatableOption('--read-only <path>', 'but not this part of it'),
    new RepeatableOption('--read <path>', 'let it read this too'),
    new RepeatableOption('--deny <path>', 'hide this from it'),
    new RepeatableOption('--cache <dir>', 'let it use this cache, and discard its writes there'),
    new RepeatableOption('--network <host>', 'let its commands reach this host'),
    new RepeatableOption('--env <name[=value]>', 'give its commands this environment variable'),
    new RepeatableOption('--mcp-server <name[=tool]>', 'let it use this MCP server, or one tool'),
    new Option('--web-search', 'let it search the web'),
    new Option('--trust-workspace', "load the workspace's AGENTS.md and skills"),
  ],
};

export function toTurnOptions(flags: CommonFlags & ContentFlags): TurnOptions {
  return pickDefined(flags, ['effort', 'overflow', 'maxSteps', 'maxTokens']);
}

export function toGrant({ cwd = '.', env, mcpServer, ...flags }: GrantFlags): GrantFields {
  const { write = [], readOnly = [], settingsFiles = [] } = flags;
  const writePaths = write.flatMap((path) => getRealPath(resolve(cwd, path)) ?? []);
  return {
    ...pickDefined(flags, ['write', 'read', 'deny', 'cache', 'network']),
    ...pickDefined(flags, ['webSearch', 'trustWorkspace']),
    readOnly: [...readOnly, ...settingsFiles.filter((path) => isWithinAny(path, writePaths))],
    env: env && Object.fromEntries(env.flatMap(parseEnvFlag)),
    mcpServers: mcpServer && parseMcpServerFlags(mcpServer),
  };
}

function parseMcpServerFlags(flags: readonly string[]): GrantFields['mcpServers'] {
  const flagsByServer = Map.groupBy(flags, (flag) => flag.replace(/=.*/s, ''));
  return Object.fromEntries(
    Array.from(flagsByServer, ([server, values]) => [
      server,
      values.includes(server) || values.map((value) => value.slice(server.length + 1)),
    ]),
  );
}

function parseEnvFlag(flag: string): [string, string][] {
  const [name = '', ...rest] = flag.split('=');
  const value = rest.length > 0 ? rest.join('=') : process.env[name];
  return value === undefined ? [] : [[name, value]];
}
