// A support bot with a thread for each channel. A refund needs the operator's yes, in this terminal.
//   node examples/chat-bot.ts
//   curl -d 'Please refund order A17.' http://127.0.0.1:8080/support
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { Codex, ExternalMessage, type Thread } from 'codex-hearsay';
import { z } from 'zod';

const CHANNELS = ['support', 'billing'];

// Approvals come only from the operator's terminal, never from a channel.
const operator = createInterface({ input: process.stdin });
const approvals = new EventEmitter();
let questions = 0;

operator.on('line', (line) => {
  const [id, answer] = line.trim().split(/\s+/);
  approvals.emit(`#${id}`, answer === 'yes');
});

async function askOperator(question: string, signal: AbortSignal): Promise<boolean> {
  const id = ++questions;
  console.log(`${question} Type "${id} yes" or "${id} no".`);
  const [approved] = await once(approvals, `#${id}`, { signal });
  return approved;
}

await using codex = new Codex();

function openChannel(channel: string): Promise<Thread> {
  return codex.startThread({
    grant: 'none',
    ephemeral: true,
    developerInstructions: "You are a shop's support bot. Reply to each chat_message.",
    tools: {
      refund: {
        description: 'Refunds an order, if the operator agrees.',
        // The operator reads this argument, so the schema leaves no room for persuasion.
        schema: z.object({ order: z.string().regex(/^[A-Z]\d{1,8}$/) }),
        async run({ order }, { signal }) {
          if (!(await askOperator(`#${channel}: refund ${order}?`, signal))) return 'Declined.';
          console.log(`Refunded ${order}.`); // Call your payment service here.
          return 'Refunded.';
        },
      },
    },
  });
}

const threads = new Map<string, Thread>();
for (const channel of CHANNELS) threads.set(`/${channel}`, await openChannel(channel));

const server = createServer(async (request, response) => {
  const thread = threads.get(request.url ?? '');
  if (!thread || request.method !== 'POST') return void response.writeHead(404).end();
  try {
    // On a busy channel a message waits its turn, and gets its own answer.
    const message = new ExternalMessage({ toolName: 'chat_message', content: await text(request) });
    const { finalResponse } = await thread.run(message);
    response.writeHead(200, { 'content-type': 'text/plain; charset=utf-8' }).end(finalResponse);
  } catch (error) {
    console.error(error);
    response.writeHead(502).end();
  }
});
await once(server.listen(Number(process.env.PORT ?? 8080), '127.0.0.1'), 'listening');
console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);

// Ctrl-D stops the bot.
if (!process.stdin.readableEnded) await once(operator, 'close');
server.close();
