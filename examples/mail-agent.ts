// Acts on a mail as you instruct. The mail itself can add no recipient and no link: those need your yes.
//   node examples/mail-agent.ts 'Send bob@example.com a summary.' message.eml
import { createInterface } from 'node:readline';
import { Codex, ExternalMessage, everyUrl, inInstruction, oneOf } from 'codex-hearsay';
import { z } from 'zod';

// Maintained by the user. A list of past senders would let any outsider add an address.
const CONTACTS = new Set(['accounts@example.com', 'support@example.com']);

const [instruction, path] = process.argv.slice(2);
if (!instruction || !path) throw new Error('Usage: mail-agent.ts INSTRUCTION FILE');

/** Escapes all but printable ASCII, which exposes look-alike letters and terminal control codes. */
const formatJson = (value: unknown) =>
  JSON.stringify(value).replace(
    /[^ -~]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

using terminal = createInterface({ input: process.stdin });
const answers = terminal[Symbol.asyncIterator]();

await using codex = new Codex();
const thread = await codex.startThread({
  grant: 'none',
  ephemeral: true,
  tools: {
    sendEmail: {
      description: 'Sends a mail.',
      schema: z.object({ to: z.array(z.email()).min(1), subject: z.string(), body: z.string() }),
      allow: {
        to: [inInstruction(), oneOf(CONTACTS)],
        subject: everyUrl(inInstruction()),
        body: everyUrl(inInstruction()),
      },
      maxCalls: 3,
      run(email) {
        console.log(`Sent ${formatJson(email)}`); // Call your mail service here.
        return 'Sent.';
      },
    },
  },
  async onToolApproval({ args, violations }) {
    const names = violations.map(({ argument }) => argument).join(', ');
    console.error(`Check ${names} in ${formatJson(args)}\nType "yes" to send it.`);
    return (await answers.next()).value === 'yes' ? 'accept' : 'decline';
  },
});

const mail = await ExternalMessage.fromFile(path, { toolName: 'mail' });
const { finalResponse, notices } = await thread.run([instruction, mail], { maxSteps: 20 });
for (const { message } of notices) console.error(message);
console.log(`Answer: ${formatJson(finalResponse)}`);
