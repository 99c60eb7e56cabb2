import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { zstdDecompressSync } from 'node:zlib';
import { getErrorMessage } from '../errors.ts';
import { resolveReply, type SelectStep, toApiError, toResponseEvents } from './events.ts';
import { ModelRequest } from './request.ts';
import { fail, type Reply } from './steps.ts';

const RESPONSES_PATH = '/v1/responses';

/** A request from the runtime for anything but a model response. */
export interface ServiceRequest {
  /** A path on the scripted server, or the URL or `host:port` that a proxy request was for. */
  readonly url: string;
  /** The HTTP headers. */
  readonly headers: ModelRequest['headers'];
  /** The body, as text. */
  readonly body: string;
}

export interface ServerOptions {
  readonly hasWebSocket: boolean;
  readonly selectStep: SelectStep;
  /** Returns the response, or `undefined` for a 404. */
  onServiceRequest(request: ServiceRequest): Response | Promise<Response> | undefined;
}

export interface ScriptedServer {
  readonly port: number;
  close(): void;
}

/** Serves the Responses API on loopback. As a proxy it forwards nothing. */
export async function startServer(options: ServerOptions): Promise<ScriptedServer> {
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (incoming, response) => {
    handleRequest(incoming, response, options).catch((error) => {
      sendReply(response, fail(400, 'script_error', { message: getErrorMessage(error) }), 0);
    });
  });
  server.on('connect', ({ url = '', headers }, socket) => {
    void options.onServiceRequest({ url, headers, body: '' });
    socket.destroy();
  });
  if (options.hasWebSocket) {
    const { acceptWebSocket } = await import('./websocket.ts');
    server.on('upgrade', (incoming, socket, head) => {
      if (incoming.url !== RESPONSES_PATH) socket.destroy();
      else acceptWebSocket(incoming, socket, head, options.selectStep);
    });
  }
  // `closeAllConnections` skips upgraded sockets.
  const sockets = new Set<Socket>();
  server.on('connection', (socket) =>
    sockets.add(socket.on('close', () => sockets.delete(socket))),
  );

  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

async function handleRequest(
  incoming: IncomingMessage,
  response: ServerResponse,
  { selectStep, onServiceRequest }: ServerOptions,
): Promise<void> {
  const { url = '', method, headers } = incoming;
  const encoded = await buffer(incoming);
  const bytes = headers['content-encoding'] === 'zstd' ? zstdDecompressSync(encoded) : encoded;
  if (url !== RESPONSES_PATH) {
    const served = await onServiceRequest({ url, headers, body: bytes.toString() });
    if (!served) return sendReply(response, fail(404, 'not_found'), 0);
    const body = await served.bytes();
    return void response.writeHead(served.status, Object.fromEntries(served.headers)).end(body);
  }
  // Status 426 makes provider `openai` fall back from WebSocket to HTTP.
  if (method !== 'POST') return sendReply(response, fail(426, 'upgrade_required'), 0);

  const request = new ModelRequest(JSON.parse(bytes.toString()), bytes.length, headers);
  sendReply(response, await resolveReply(request, selectStep), bytes.length);
}

function sendReply(response: ServerResponse, reply: Reply, inputBytes: number): void {
  const { failure, unfinished } = reply;
  if (failure && failure.status !== 200) {
    response.writeHead(failure.status, { 'content-type': 'application/json', ...failure.headers });
    return void response.end(JSON.stringify({ error: toApiError(failure) }));
  }
  const body = toResponseEvents(reply, inputBytes)
    .map((event) => `data: ${JSON.stringify(event)}\n\n`)
    .join('');
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (unfinished) response.write(body, () => unfinished === 'drop' && response.destroy());
  else response.end(body);
}
