import { CodexError } from '../errors.ts';
import type { ConfigRequirements } from '../protocol/index.ts';
import { type CodexConfig, findConflict, getTable } from '../runtime/config.ts';
import type { ConfigSnapshot } from '../runtime/user-config.ts';
import { FEATURE_ALIASES } from './features.ts';
import { matchesHost } from './network.ts';

const MANAGED_CONFIG = 'managed_config.toml or an MDM profile';
const REQUIREMENTS = "requirements.toml or the ChatGPT workspace's policy";

/**
 * Throws if managed configuration, which overrides a thread's `config`, contradicts `enforced`: the
 * settings that implement a grant. `hosts` are the hosts that the grant allows.
 */
export function assertNoManagedOverride(
  { managedConfig, requirements }: ConfigSnapshot,
  enforced: CodexConfig,
  hosts: readonly string[],
): void {
  // The proxy can only restrict a thread that does not need it.
  const { network_proxy: proxy, ...features } = getTable(enforced.features);
  const managedKey = findConflict(managedConfig, {
    ...enforced,
    features: { ...features, network_proxy: proxy || undefined },
    default_permissions: undefined, // A request parameter selects the profile, and the reply confirms it.
  });
  if (managedKey) throw createOverrideError(managedKey, MANAGED_CONFIG);
  if (!requirements) return;

  const requiredKey =
    findPinnedFeature(requirements, features) ??
    findConflict({ allow_login_shell: requirements.allowLoginShell ?? undefined }, enforced) ??
    findForbiddenHost(requirements, hosts) ??
    (proxy ? findNetworkConflict(requirements, hosts) : undefined);
  if (requiredKey) throw createOverrideError(requiredKey, REQUIREMENTS);
}

function findPinnedFeature(
  { featureRequirements }: ConfigRequirements,
  features: CodexConfig,
): string | undefined {
  const [pinnedName] =
    Object.entries(featureRequirements ?? {}).find(
      ([name, isEnabled]) => isEnabled && features[FEATURE_ALIASES.get(name) ?? name] === false,
    ) ?? [];
  return pinnedName && `features.${pinnedName}`;
}

/** The sandbox's proxy knows only the grant, so a grant must not name what the administrator forbids. */
function findForbiddenHost(
  { network }: ConfigRequirements,
  hosts: readonly string[],
): string | undefined {
  const toExample = (pattern: string): string => pattern.toLowerCase().replace(/^\*+/, 'any');
  const denied = [...(network?.deniedDomains ?? []), ...(network?.reviewDomains ?? [])];
  const overlaps = (first: readonly string[], second: readonly string[]): boolean =>
    first.some((pattern) => matchesHost(toExample(pattern), second));
  if (overlaps(hosts, denied) || overlaps(denied, hosts)) return 'experimental_network.domains';
  const isUnlisted = (host: string): boolean => !overlaps([host], network?.allowedDomains ?? []);
  return network?.managedAllowedDomainsOnly && hosts.some(isUnlisted)
    ? 'experimental_network.managed_allowed_domains_only'
    : undefined;
}

/** Off Linux: without Codex's proxy every host is reachable, and managed entries extend its hosts. */
function findNetworkConflict(
  { featureRequirements, network }: ConfigRequirements,
  hosts: readonly string[],
): string | undefined {
  if (featureRequirements?.network_proxy === false) return 'features.network_proxy';
  if (!network) return undefined;
  const openings = {
    enabled: network.enabled === false,
    allowed_domains: network.allowedDomains?.some((host) => !hosts.includes(host)),
    allow_unix_sockets: Boolean(network.allowUnixSockets?.length),
    allow_upstream_proxy: network.allowUpstreamProxy,
    dangerously_allow_all_unix_sockets: network.dangerouslyAllowAllUnixSockets,
    dangerously_allow_non_loopback_proxy: network.dangerouslyAllowNonLoopbackProxy,
  };
  const [key] = Object.entries(openings).find(([, isOpen]) => isOpen) ?? [];
  return key && `experimental_network.${key}`;
}

function createOverrideError(key: string, source: string): CodexError {
  return new CodexError(
    'sandbox_unavailable',
    `The managed Codex setting \`${key}\` (from ${source}) overrides the grant, so the thread was not started. Ask your administrator to remove the setting.`,
  );
}
