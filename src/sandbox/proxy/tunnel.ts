import type { LookupAddress } from 'node:dns';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import pLimit from 'p-limit';
import { matchesHost, normalizeHost } from '../../grant/network.ts';
import { ignore } from '../../util/promises.ts';
import { BlockedHostError, resolveGrantedHost } from './host-policy.ts';

/** A lookup cannot be cancelled, and occupies the thread pool of the caller's process. */
const MAX_CONCURRENT_LOOKUPS = 2;

/** Opens a connection for `client`. Rejects with a {@link BlockedHostError} if it is not granted. */
export type Connect = (host: string, port: number, client: Socket) => Promise<Socket>;

/** The proxy's only way to the network. `onBlockedHost` gets a normalized host. */
export function createConnector(
  patterns: readonly string[],
  onBlockedHost: (host: string, reason: string) => void,
): Connect {
  const limit = pLimit(MAX_CONCURRENT_LOOKUPS);
  return async (requestedHost, port, client) => {
    const host = normalizeHost(requestedHost);
    if (!host) throw new Error('The proxy received an invalid host name.');
    const resolveHost = async (): Promise<LookupAddress[]> =>
      client.destroyed ? [] : resolveGrantedHost(host, patterns);
    const needsLookup = !isIP(host) && matchesHost(host, patterns);
    const addresses = await (needsLookup ? limit(resolveHost) : resolveHost()).catch((error) => {
      if (!(error instanceof BlockedHostError)) throw error;
      onBlockedHost(host, error.message);
      throw new BlockedHostError(`The sandbox blocked a connection to ${host}: ${error.message}.`);
    });
    if (client.destroyed) throw new Error('The client disconnected.');
    const upstream = connect({
      ...{ host, port, allowHalfOpen: true, autoSelectFamily: true, noDelay: true },
      lookup: (_host, _options, callback) => callback(null, addresses),
    });
    const disconnect = (): void => void upstream.destroy(new Error('The client disconnected.'));
    client.once('close', disconnect);
    upstream.on('error', ignore).once('close', () => client.off('close', disconnect));
    await once(upstream.unref(), 'connect');
    return upstream;
  };
}

/** Copies bytes in both directions, until both have ended or either socket fails. */
export function joinSockets(client: Socket, upstream: Socket): void {
  upstream.on('error', () => client.destroy());
  client.pipe(upstream).pipe(client);
}
