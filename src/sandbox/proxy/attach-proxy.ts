/**
 * The sandbox's network namespace has only a loopback interface. A script in it opens the proxy's
 * ports and passes the listening sockets to this process, which then accepts their connections.
 */
import type { ChildProcess } from 'node:child_process';
import type { Server, Socket } from 'node:net';
import { PROXY_PORTS } from '../../grant/network.ts';
import { ignore } from '../../util/promises.ts';
import { createHttpProxy } from './http-proxy.ts';
import { serveSocks } from './socks-proxy.ts';
import { createConnector } from './tunnel.ts';

/** Each connection uses two file descriptors of the caller's process. */
const MAX_CONNECTIONS = 512;

/** Runs in the sandbox before any command, and exits once this process has both sockets. */
export const LISTEN_SCRIPT = `
for (const [protocol, port] of Object.entries(${JSON.stringify(PROXY_PORTS)})) {
  const server = require('node:net').createServer();
  server.listen(port, '127.0.0.1', () => process.send(protocol, server));
}
process.on('message', () => process.exit());`;

/** Serves the granted hosts to the sandbox of `child`, which runs {@link LISTEN_SCRIPT}. */
export function attachProxy(
  child: ChildProcess,
  patterns: readonly string[],
  onBlockedHost: (host: string, reason: string) => void,
): void {
  const connect = createConnector(patterns, onBlockedHost);
  const serveHttp = createHttpProxy(connect);
  const servers: Server[] = [];
  const clients = new Set<Socket>();

  const receiveServer = (protocol: unknown, handle: unknown): void => {
    const server = handle as Server;
    server.on('error', ignore).on('connection', (client) => {
      if (clients.size >= MAX_CONNECTIONS) return void client.destroy();
      clients.add(client.on('error', ignore).on('close', () => clients.delete(client)));
      client.unref().setNoDelay().allowHalfOpen = true;
      if (protocol === 'http') serveHttp(client);
      else void serveSocks(client, connect);
    });
    if (servers.push(server.unref()) < Object.keys(PROXY_PORTS).length) return;
    child.off('message', receiveServer).send('received', ignore);
    child.channel?.unref();
  };
  child.on('message', receiveServer).once('exit', () => {
    for (const server of servers) server.close();
    for (const client of clients) client.destroy();
  });
}
