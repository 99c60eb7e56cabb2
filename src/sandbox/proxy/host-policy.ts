/** Decides which hosts the proxy connects to, and at which addresses. */
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { BlockList, isIPv6 } from 'node:net';
import { matchesHost, normalizeHost } from '../../grant/network.ts';

/** Addresses that lead to the host itself, or to services on its link such as cloud metadata. */
const LOCAL_SUBNETS = {
  loopback: ['127.0.0.0/8', '0.0.0.0/8', '::1/128', '::/128'],
  'link-local': ['169.254.0.0/16', 'fe80::/10'],
};

const LOCAL_RANGES = Object.entries(LOCAL_SUBNETS).map(([kind, subnets]) => {
  const ranges = new BlockList();
  for (const [network = '', prefix] of subnets.map((subnet) => subnet.split('/'))) {
    ranges.addSubnet(network, Number(prefix), network.includes(':') ? 'ipv6' : 'ipv4');
  }
  return { kind, ranges };
});

/** A connection that the grant does not allow. */
export class BlockedHostError extends Error {}

/** `'loopback'`, `'link-local'` or `undefined`. An IPv4-mapped address counts as its IPv4 address. */
export function classifyAddress(address: string): string | undefined {
  const family = isIPv6(address) ? 'ipv6' : 'ipv4';
  return LOCAL_RANGES.find(({ ranges }) => ranges.check(address, family))?.kind;
}

/**
 * The addresses at which a normalized `host` may be reached. The caller connects to exactly these,
 * so a second DNS answer cannot redirect it.
 */
export async function resolveGrantedHost(
  host: string,
  patterns: readonly string[],
): Promise<LookupAddress[]> {
  // Checked before the lookup, because a DNS query can carry data.
  if (!matchesHost(host, patterns)) throw new BlockedHostError('grant.network does not name it');
  const addresses = await lookup(host, { all: true });
  const allowed = addresses.filter(({ address }) => isAddressAllowed(address, patterns));
  if (allowed.length > 0) return allowed;
  const address = addresses[0]?.address ?? '';
  throw new BlockedHostError(
    `it resolves to the ${classifyAddress(address)} address ${address}, which grant.network does not name`,
  );
}

/** A local address must be named itself. `localhost` names the loopback addresses. */
export function isAddressAllowed(address: string, patterns: readonly string[]): boolean {
  const kind = classifyAddress(address);
  const names = patterns.flatMap((pattern) => normalizeHost(pattern) ?? []);
  if (!kind || names.includes(normalizeHost(address) ?? '')) return true;
  return kind === 'loopback' && names.includes('localhost');
}
