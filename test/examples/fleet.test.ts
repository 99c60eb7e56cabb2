import { fail, stall } from 'codex-hearsay/testing';
import { beforeEach, expect, test } from 'vitest';
import { runtimesOf, scripted, writeFiles } from '../support/index.ts';
import { getInstructionText, startExample } from './program.ts';
import { createTestQueue, hasRedis } from './redis.ts';

const SLOW = { timeout: 120_000, interval: 200 };
const route = ({ toolOutputs }) =>
  JSON.stringify({ team: 'billing', summary: toolOutputs[0].text });

beforeEach(({ skip }) => skip(!hasRedis, 'needs redis-server on PATH, or REDIS_URL'));

async function createFleet(count) {
  const model = await scripted();
  const { queue, events, env } = await createTestQueue(model.root);
  const files = Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`${index}.txt`, `TICKET-${index}`]),
  );
  writeFiles(model.workspace, files);
  const submit = async () => {
    const { ended } = startExample(model, 'fleet/submit.ts', Object.keys(files), env);
    expect(await ended).toMatchObject({ exitCode: 0, stderr: '' });
  };
  const startWorker = () => startExample(model, 'fleet/worker.ts', [], env);
  return { model, queue, events, files, submit, startWorker };
}

test('two workers share 200 jobs, one is killed, and every job ends with one result', async () => {
  const { model, queue, events, files, submit, startWorker } = await createFleet(200);
  await submit();

  // The first worker finishes 20 jobs, and is killed with eight more at the model.
  model.script(...Array(20).fill(route), ...Array(8).fill(stall())).otherwise(route);
  const killedWorker = startWorker();
  await expect.poll(() => model.requests.length, SLOW).toBe(28);
  const survivor = startWorker();
  await expect.poll(() => survivor.output.stdout, SLOW).not.toBe('');
  killedWorker.child.kill('SIGKILL');
  await expect.poll(() => queue.getCompletedCount(), SLOW).toBe(200);

  const jobs = await queue.getCompleted();
  expect(Object.fromEntries(jobs.map((job) => [job.name, job.returnvalue.summary]))).toEqual(files);
  const log = await events();
  const getJobIds = (expected) =>
    log.filter(({ event }) => event === expected).map(({ jobId }) => jobId);
  expect(getJobIds('completed').sort()).toEqual(jobs.map(({ id }) => id).sort());
  expect(getJobIds('stalled').length).toBeGreaterThanOrEqual(8);
  expect(model.requests.map(getInstructionText).join()).not.toContain('TICKET-');

  survivor.child.kill('SIGTERM');
  expect(await survivor.ended).toMatchObject({ exitCode: 0 });
  await expect.poll(() => runtimesOf(model)).toEqual([]);

  await submit();
  expect(await queue.getJobCountByTypes('waiting', 'failed', 'delayed', 'active')).toBe(0);
}, 240_000);

test.each([
  ['no login', fail(401)],
  ['a usage limit', fail(429, 'insufficient_quota')],
])('a worker with %s stops, and its jobs wait for another worker', async (_, step) => {
  const { model, queue, submit, startWorker } = await createFleet(20);
  await submit();
  model.otherwise(step);
  const { child } = startWorker();
  await expect
    .poll(async () => child.exitCode ?? (await queue.getFailedCount()), SLOW)
    .toBeTruthy();
  expect(await queue.getJobCounts('waiting', 'failed')).toEqual({ waiting: 20, failed: 0 });
  expect(child.exitCode).toBe(1);

  model.otherwise(route);
  startWorker();
  await expect.poll(() => queue.getCompletedCount(), SLOW).toBe(20);
});

test('a rate limit is tried again, and a refused request is not', async () => {
  const { model, queue, submit, startWorker } = await createFleet(2);
  model.script(fail(429, 'rate_limit_exceeded'), fail(400)).otherwise(route);
  await submit();
  startWorker();

  await expect
    .poll(() => queue.getJobCounts('completed', 'failed'), SLOW)
    .toEqual({ completed: 1, failed: 1 });
  expect(await queue.getCompleted()).toMatchObject([{ attemptsMade: 2 }]);
  expect(await queue.getFailed()).toMatchObject([{ attemptsMade: 1 }]);
});
