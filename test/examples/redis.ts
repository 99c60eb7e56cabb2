import { spawn, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { expect, onTestFinished } from 'vitest';

export const hasRedis = Boolean(process.env.REDIS_URL) || !spawnSync('redis-server', ['-v']).error;

async function startRedis(directory) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');

  const server = spawn('redis-server', ['--bind', '127.0.0.1', '--port', `${port}`, '--save', ''], {
    cwd: directory,
  });
  const closed = once(server, 'close');
  onTestFinished(async () => {
    server.kill();
    await closed;
  });
  let log = '';
  server.stdout.on('data', (text) => {
    log += text;
  });
  await expect.poll(() => log).toContain('Ready to accept connections');
  return `redis://127.0.0.1:${port}`;
}

/** A queue of this test's own, at REDIS_URL or on a throwaway server, and the environment variables that name it. */
export async function createTestQueue(directory) {
  const env = {
    REDIS_URL: process.env.REDIS_URL || (await startRedis(directory)),
    QUEUE: `hearsay-test-${randomUUID()}`,
  };
  const connection = new Redis(env.REDIS_URL);
  const queue = new Queue(env.QUEUE, { connection });
  onTestFinished(async () => {
    await queue.obliterate({ force: true });
    await queue.close();
    await connection.quit();
  });
  const events = async () =>
    (await connection.xrange(queue.toKey('events'), '-', '+')).map(([, [, event, , jobId]]) => ({
      event,
      jobId,
    }));
  return { queue, events, env };
}
