// Queues a job for each file: node examples/fleet/submit.ts tickets/*.txt
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { Queue } from 'bullmq';
import { connect, QUEUE, type Ticket } from './queue.ts';

const connection = connect();
const queue = new Queue<Ticket>(QUEUE, {
  connection,
  defaultJobOptions: { attempts: 5, backoff: { type: 'exponential', delay: 2000, jitter: 0.5 } },
});

for (const file of process.argv.slice(2)) {
  const text = await readFile(file, 'utf8');
  // BullMQ ignores an id that it already holds, so submitting a file again adds nothing.
  const jobId = createHash('sha256').update(`${file}\0${text}`).digest('hex');
  await queue.add(file, { text }, { jobId });
}

await queue.close();
await connection.quit();
