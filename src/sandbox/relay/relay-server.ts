/** The loopback WebSocket server through which runtimes reach the relays of this process. */

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { WebSocket } from 'ws';
import type { Connection } from '../../runtime/connection.ts';
import { loadHttp } from '../../util/load-http.ts';
import { ignore } from '../../util/promises.ts';
import { tryParseJson } from '../../util/try-call.ts';
import { createErrorReply } from '../executor-protocol.ts';

/** Past this many unsent bytes, the sender is asked to wait. */
const HIGH_WATER_BYTES = 1024 * 1024;
/** Enough for the `initialize` request that gets {@link CLOSED_REPLY}. */
const MAX_UNAUTHORIZED_BYTES = 4096;
const CLOSED_REPLY = createErrorReply('The thread of this sandbox is closed.', -32600);

/** A request from the runtime, or a notification if it has no `id`. */
export interface RuntimeMessage {
  readonly id?: unknown;
  readonly method: string;
  readonly params: Record<string, unknown>;
}

/** Sends a message to the runtime. A returned promise resolves when there is room for more. */
export type SendMessage = (message: object) => Promise<void> | undefined;

type MessageHandler = (message: RuntimeMessage, send: SendMessage) => void;

/** An environment in one runtime. */
export interface Registration {
  readonly connection: Connection;
  readonly environmentId: string;
  /** Revokes the token. The runtime cannot remove an environment, so a later thread reuses the id. */
  release(): void;
}

/** By `Authorization` header. */
const handlers = new Map<string, MessageHandler>();
const idPools = new WeakMap<Connection, { count: number; free: string[] }>();
let listening: Promise<number> | undefined;

/** Starts the server if necessary, and returns its port. */
export function getRelayPort(): Promise<number> {
  listening ??= startServer();
  return listening;
}

/** Adds an environment to the runtime, whose requests go to `handler`. */
export async function registerEnvironment(
  connection: Connection,
  handler: MessageHandler,
): Promise<Registration> {
  const execServerUrl = `ws://127.0.0.1:${await getRelayPort()}`;
  const pool = idPools.getOrInsert(connection, { count: 0, free: [] });
  const environmentId = pool.free.pop() ?? `sandbox-${++pool.count}`;
  const authBearerToken = randomUUID();
  const authorization = `Bearer ${authBearerToken}`;
  const release = (): void => {
    if (handlers.delete(authorization)) pool.free.push(environmentId);
  };
  handlers.set(authorization, handler);
  try {
    await connection.request('environment/add', { environmentId, execServerUrl, authBearerToken });
    return { connection, environmentId, release };
  } catch (error) {
    release();
    throw error;
  }
}

async function startServer(): Promise<number> {
  const { WebSocketServer } = await import('ws');
  const options = { noServer: true, clientTracking: false };
  const authorized = new WebSocketServer(options);
  const unauthorized = new WebSocketServer({ ...options, maxPayload: MAX_UNAUTHORIZED_BYTES });
  const server = loadHttp().createServer((_, response) => response.writeHead(426).end());
  server.on('connection', (socket) => socket.unref());
  server.on('upgrade', (request, socket, head) => {
    const { authorization = '' } = request.headers;
    (handlers.has(authorization) ? authorized : unauthorized).handleUpgrade(
      request,
      socket,
      head,
      (webSocket) => serveRuntime(webSocket, authorization),
    );
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

function serveRuntime(webSocket: WebSocket, authorization: string): void {
  const send: SendMessage = (message) => {
    const text = JSON.stringify(message);
    if (webSocket.bufferedAmount < HIGH_WATER_BYTES) return void webSocket.send(text, ignore);
    return new Promise((resolve) => webSocket.send(text, () => resolve()));
  };
  const wasAuthorized = handlers.has(authorization);
  webSocket.on('error', ignore).on('message', (data) => {
    const message = parseRuntimeMessage(data.toString());
    if (!message) return webSocket.terminate();
    // Without a frame to carry the ACK, the runtime's next request waits 40 ms for a delayed one.
    if (message.method === 'initialized') return webSocket.pong();
    const handler = handlers.get(authorization);
    if (handler) return handler(message, send);
    // The runtime retries a refused connection for 50 s, and gives up at once on an error reply.
    void send({ id: message.id, ...CLOSED_REPLY });
    if (!wasAuthorized) webSocket.close();
  });
}

function parseRuntimeMessage(text: string): RuntimeMessage | undefined {
  const { id, method, params } = Object(tryParseJson(text));
  const isValid = typeof method === 'string' && typeof id !== 'object';
  return isValid ? { id, method, params: Object(params) } : undefined;
}
