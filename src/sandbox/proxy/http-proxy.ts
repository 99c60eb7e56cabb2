/** The HTTP side of the proxy: `CONNECT` tunnels, and requests for absolute `http:` URLs. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { getErrorMessage } from '../../errors.ts';
import { loadHttp } from '../../util/load-http.ts';
import { ignore } from '../../util/promises.ts';
import { BlockedHostError } from './host-policy.ts';
import { type Connect, joinSockets } from './tunnel.ts';

const getErrorStatus = (error: unknown): number => (error instanceof BlockedHostError ? 403 : 502);

/** Returns the function that serves one connection from the sandbox. */
export function createHttpProxy(connect: Connect): (client: Socket) => void {
  const server = loadHttp().createServer((incoming, response) => {
    // A pipelined request has no socket yet. Forwarded, each would open one more connection.
    if (!response.socket) return void response.writeHead(503).end();
    forwardRequest(incoming, response, connect).catch((error) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(getErrorStatus(error)).end(`${getErrorMessage(error)}\n`);
    });
  });
  server.on('connect', async ({ url = '' }, client: Socket, head) => {
    const [, host = '', port] = /^(.*):(\d+)$/.exec(url) ?? [];
    try {
      const upstream = await connect(host, Number(port), client);
      client.write('HTTP/1.1 200 Connection Established\r\n\r\n');
      upstream.write(head);
      joinSockets(client, upstream);
    } catch (error) {
      client.end(
        `HTTP/1.1 ${getErrorStatus(error)} Not Connected\r\n\r\n${getErrorMessage(error)}\n`,
      );
    }
  });
  return (client) => server.emit('connection', client);
}

async function forwardRequest(
  incoming: IncomingMessage,
  response: ServerResponse,
  connect: Connect,
): Promise<void> {
  const url = URL.parse(incoming.url ?? '');
  if (url?.protocol !== 'http:') throw new Error('The proxy expects an absolute http: URL.');
  const upstream = await connect(url.hostname, Number(url.port || 80), incoming.socket);
  const headers = Object.entries(incoming.headers).filter(([name]) => !name.startsWith('proxy-'));
  const outgoing = loadHttp().request({
    method: incoming.method,
    path: url.pathname + url.search,
    // Another Host header would select another site at the same address.
    headers: { ...Object.fromEntries(headers), host: url.host, connection: 'close' },
    createConnection: () => upstream,
  });
  incoming.pipe(outgoing);
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    outgoing.on('response', resolve).on('error', reject);
  });
  response.writeHead(reply.statusCode ?? 502, reply.rawHeaders);
  pipeline(reply, response, ignore);
}
