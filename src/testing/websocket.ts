import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { resolveReply, type SelectStep, toApiError, toResponseEvents } from './events.ts';
import { ModelRequest, type RequestItem } from './request.ts';
import { fail, type Reply } from './steps.ts';

/** A response that the next frame on the same connection can continue. */
interface StoredResponse {
  readonly id: string;
  /** The request's whole input, followed by the response's output. */
  readonly items: readonly RequestItem[];
  readonly bytes: number;
}

/** Completes the WebSocket handshake, and serves the Responses API on the connection. */
export function acceptWebSocket(
  incoming: IncomingMessage,
  socket: Duplex,
  head: Buffer,
  selectStep: SelectStep,
): void {
  new WebSocketServer({ noServer: true }).handleUpgrade(incoming, socket, head, (webSocket) => {
    let stored: StoredResponse | undefined;
    webSocket.on('error', () => webSocket.terminate());
    webSocket.on('message', async (data: Buffer) => {
      const frame = JSON.parse(data.toString());
      if (frame.type !== 'response.create') return;
      // An incremental request has `previous_response_id` and only the items added since.
      const previous = frame.previous_response_id ? stored : { items: [], bytes: 0, id: undefined };
      if (!previous || previous.id !== (frame.previous_response_id ?? undefined)) {
        return sendReply(webSocket, fail(400, 'previous_response_not_found'), 0);
      }

      const input = [...previous.items, ...frame.input];
      const request = new ModelRequest({ ...frame, input }, data.length, incoming.headers);
      // A prewarm request (`generate: false`) caches a prefix, and consumes no step.
      const reply: Reply =
        frame.generate === false ? { outputTokens: 0 } : await resolveReply(request, selectStep);
      stored = {
        id: `resp_${randomUUID()}`,
        items: [...input, ...JSON.parse(JSON.stringify(reply.items ?? []))],
        bytes: previous.bytes + data.length,
      };
      sendReply(webSocket, reply, stored.bytes, stored.id);
    });
  });
}

function sendReply(webSocket: WebSocket, reply: Reply, inputBytes: number, id?: string): void {
  const { failure, unfinished } = reply;
  if (failure && failure.status !== 200) {
    const { status, headers } = failure;
    return webSocket.send(
      JSON.stringify({ type: 'error', status, error: toApiError(failure), headers }),
    );
  }
  const events = toResponseEvents(reply, inputBytes, id);
  for (const event of events) {
    const isDropped = unfinished === 'drop' && event === events.at(-1);
    webSocket.send(JSON.stringify(event), () => isDropped && webSocket.terminate());
  }
}
