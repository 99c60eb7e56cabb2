// Works on the queue until it is stopped. Start one on each machine: node examples/fleet/worker.ts
import { once } from 'node:events';
import { type Job, UnrecoverableError, WaitingError, Worker } from 'bullmq';
import { Codex, CodexError, type ErrorCode, ExternalMessage } from 'codex-hearsay';
import { z } from 'zod';
import { connect, QUEUE, type Ticket } from './queue.ts';

const Routing = z.object({
  team: z.enum(['billing', 'shipping', 'technical']),
  summary: z.string(),
});

// These errors come from this worker's account or installation, so every job would fail with them.
const WORKER_ERRORS: ErrorCode[] = [
  'login_required',
  'usage_limit',
  'runtime_not_found',
  'runtime_too_old',
  'invalid_option',
  'invalid_schema',
];

await using codex = new Codex();
const workerFailure = Promise.withResolvers<void>();

// A job whose worker dies runs again. That is safe because ask has no tools and stores nothing.
async function route(job: Job<Ticket>, token?: string): Promise<z.infer<typeof Routing>> {
  try {
    const ticket = new ExternalMessage({ toolName: 'ticket', content: job.data.text });
    const options = { schema: Routing, timeoutMs: 120_000 };
    return (await codex.ask('Route this support ticket.', ticket, options)).output;
  } catch (error) {
    if (!(error instanceof CodexError) || error.retryable) throw error;
    if (!WORKER_ERRORS.includes(error.code)) throw new UnrecoverableError(error.message);
    console.error(`Stopping: ${error.message}`);
    process.exitCode = 1;
    workerFailure.resolve();
    await job.moveToWait(token); // Returns the job to the queue without using an attempt.
    throw new WaitingError();
  }
}

const connection = connect();
const worker = new Worker(QUEUE, route, {
  connection,
  concurrency: 8,
  // A live worker renews its locks, so these bound how long a dead one holds a job, not a job's time.
  lockDuration: 10_000,
  stalledInterval: 2000,
  maxStalledCount: 3,
});
worker.on('completed', (job, output) => console.log(JSON.stringify({ file: job.name, output })));
worker.on('failed', (job, { message }) =>
  console.error(JSON.stringify({ file: job?.name, message })),
);
worker.on('error', console.error);

await Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT'), workerFailure.promise]);
await worker.close(); // Waits for the active jobs.
await connection.quit();
