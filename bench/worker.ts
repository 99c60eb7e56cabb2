// Runs one client. Reads one JSON task per line, and prints its duration and answers.
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import pLimit from 'p-limit';

const setup = JSON.parse(process.argv[2]);
const loader =
  setup.peerDirectory && (await import(pathToFileURL(`${setup.peerDirectory}/load.mjs`)));
const { createClient } = await import(`./clients/${setup.library}.ts`);
const client = await createClient({ ...setup, ...loader });
let thread;

async function runTask({ kind, instruction, texts }) {
  if (kind === 'ask')
    return pLimit(setup.concurrency).map(texts, (text) => client.ask(instruction, text));
  if (kind === 'close') {
    await thread?.close?.();
    thread = undefined;
    return [];
  }
  if (kind === 'new' || !thread) thread = await client.startThread();
  return [await thread.run(instruction, texts[0])];
}

for await (const line of createInterface({ input: process.stdin })) {
  const task = JSON.parse(line);
  const start = performance.now();
  const answers = await runTask(task);
  console.log(JSON.stringify({ ms: performance.now() - start, answers }));
}
await client.close?.();
