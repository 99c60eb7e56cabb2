import { CodexError } from '../errors.ts';
import {
  type CodexConfig,
  findConflict,
  getTable,
  isTable,
  mergeConfig,
} from '../runtime/config.ts';
import { getPathAndAncestors } from '../util/paths.ts';
import { DISABLED_FEATURES, FEATURE_ALIASES, getUnclassifiedFeatures } from './features.ts';
import { toMcpServerLimits, toMcpServerSwitches } from './mcp-servers.ts';
import type { ThreadContext } from './policy.ts';
import type { GrantFields } from './validate-grant.ts';

/** Keys that a grant sets elsewhere, or that would select other settings. */
const RESERVED_KEYS = [
  ...['sandbox_mode', 'sandbox_workspace_write', 'approval_policy', 'approvals_reviewer'],
  ...['permissions', 'default_permissions', 'shell_environment_policy', 'projects'],
  ...['profile', 'hooks'],
];

/**
 * The settings that disable every capability except files and the network, merged with the policy's
 * `extraConfig`. Throws if the thread's `config` option conflicts with them.
 */
export function createLockdown(
  { mcpServers = [], webSearch = false, trustWorkspace = false }: GrantFields,
  cwd: string,
  { threadConfig, configured, featureNames }: ThreadContext,
  extraConfig?: CodexConfig,
): CodexConfig {
  const aliases = Object.keys(getTable(configured.features)).filter((key) =>
    FEATURE_ALIASES.has(key),
  );
  const features = [...DISABLED_FEATURES, ...aliases, ...getUnclassifiedFeatures(featureNames)];
  const servers = getTable(configured.mcp_servers);
  const lockdown = mergeConfig(
    {
      agents: { enabled: false },
      allow_login_shell: false,
      shell_environment_policy: { inherit: 'none' },
      notify: [],
      web_search: webSearch ? 'live' : 'disabled',
      mcp_servers: toMcpServerSwitches(mcpServers, servers),
      projects: toUntrustedProjects(cwd),
      project_doc_max_bytes: 0,
      skills: { include_instructions: trustWorkspace },
      tools: { experimental_request_user_input: { enabled: false } },
      features: toDisabledFeatures(features),
    },
    extraConfig,
  );
  assertNoConfigConflict(threadConfig, lockdown);
  return mergeConfig(lockdown, { mcp_servers: toMcpServerLimits(mcpServers, servers) });
}

/** A `features` table that disables `names`. A dotted name is a key in its parent's table. */
export function toDisabledFeatures(names: readonly string[]): CodexConfig {
  // Children first, so that a disabled parent replaces its table.
  const sortedNames = names.toSorted((a, b) => b.length - a.length);
  return mergeConfig(Object.fromEntries(sortedNames.map((name) => [name, false])));
}

/** Stops the runtime from loading the checkout's settings, and from recording trust in config.toml. */
export function toUntrustedProjects(cwd: string): CodexConfig {
  return Object.fromEntries(
    getPathAndAncestors(cwd).map((path) => [path, { trust_level: 'untrusted' }]),
  );
}

function assertNoConfigConflict(config: CodexConfig, lockdown: CodexConfig): void {
  const key = isTable(getTable(config.features).network_proxy)
    ? 'features.network_proxy'
    : (RESERVED_KEYS.find((key) => config[key] !== undefined) ?? findConflict(config, lockdown));
  if (key === undefined) return;
  throw new CodexError(
    'beyond_grant',
    `Option config.${key} conflicts with the grant. Use the grant's fields (write, read, network, env, mcpServers, webSearch, trustWorkspace), or grant: 'unrestricted'.`,
    { parameter: `config.${key}` },
  );
}
