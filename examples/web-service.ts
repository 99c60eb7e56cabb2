// An order assistant over HTTP: a thread for each user, with the answer streamed as server-sent events.
//   node examples/web-service.ts
//   curl -N -H 'x-user: user-1' -d 'Where is my order?' http://127.0.0.1:8080/
import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Codex, CodexError, ExternalMessage, type Thread } from 'codex-hearsay';
import { z } from 'zod';

const ORDERS = new Map([
  ['user-1', ['A17: shipped']],
  ['user-2', ['B42: delayed']],
]);
const requestContext = new AsyncLocalStorage<{ user: string }>();
const threads = new Map<string, Promise<Thread>>();
await using codex = new Codex();

function startThread(user: string): Promise<Thread> {
  const thread = codex.startThread({
    grant: 'none',
    developerInstructions: "You are a shop's assistant. Answer each chat_message.",
    maxSteps: 5,
    maxTokens: 50_000,
    tools: {
      listOrders: {
        description: "Lists the customer's orders.",
        // The user comes from the request and is no argument, so a message cannot choose another.
        schema: z.object({}),
        run: () => ORDERS.get(requestContext.getStore()?.user ?? ''),
      },
    },
  });
  thread.catch(() => threads.delete(user));
  return thread;
}

async function answer(
  user: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const send = (event: string, data: unknown) =>
    response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
  const disconnected = new AbortController();
  response.on('close', () => disconnected.abort());
  response.writeHead(200, { 'content-type': 'text/event-stream', connection: 'close' });
  try {
    const message = await ExternalMessage.fromBytes(request, { toolName: 'chat_message' });
    const thread = await threads.getOrInsertComputed(user, startThread);
    const turn = await thread.turn(message, { signal: disconnected.signal, timeoutMs: 60_000 });
    for await (const text of turn.textStream()) send('text', text);
    send('done', (await turn.run()).usage?.turn ?? null);
  } catch (error) {
    console.error(error);
    send('error', error instanceof CodexError ? error.code : 'internal');
  }
  response.end();
}

const server = createServer((request, response) => {
  // A real service takes the user from its own authentication.
  const user = String(request.headers['x-user']);
  if (!ORDERS.has(user)) response.writeHead(401).end();
  else void requestContext.run({ user }, () => answer(user, request, response));
});
await once(server.listen(Number(process.env.PORT ?? 8080), '127.0.0.1'), 'listening');
console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);

// Running answers finish first. `await using` then closes the threads and the runtime.
await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
console.log('Shutting down.');
await server[Symbol.asyncDispose]();
