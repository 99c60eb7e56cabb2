import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { findBinary } from '../src/runtime/binary.ts';
import { createEnv, createRandomText } from './measure.ts';
import { installPeers } from './peers.ts';
import { ANSWER, INSTRUCTION, scriptJob, scriptOutsideWrite, startModel } from './workload.ts';

const CONCURRENCY = 8;

/**
 * Starts a client in its own process, with its own model and Codex home: runtimes that share a home
 * react to each other's writes. Each `measure*` method returns milliseconds, as timed in that process.
 */
export async function startClient({
  library,
  transport,
  config,
  env,
  hasSandbox = true,
  delivery,
}) {
  const model = await startModel({ transport, config });
  const { directory: peerDirectory, python } = library === 'hearsay' ? {} : installPeers();
  const [command, script] =
    library === 'python' ? [python, 'worker.py'] : [process.execPath, 'worker.ts'];
  const setup = {
    ...{ library, hasSandbox, delivery, peerDirectory, concurrency: CONCURRENCY },
    ...{ cwd: model.workspace, codexPath: findBinary().path },
  };
  const child = spawn(command, [join(import.meta.dirname, script), JSON.stringify(setup)], {
    env: { ...createEnv(model), ...env },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();

  async function runTask(kind, { count = 1, bytes = 500 } = {}) {
    const texts = Array.from({ length: count }, () => createRandomText(bytes));
    child.stdin.write(`${JSON.stringify({ kind, instruction: INSTRUCTION, texts })}\n`);
    const { value, done } = await replies.next();
    assert.ok(!done, `The ${library} worker exited.`);
    const { ms, answers } = JSON.parse(value);
    assert.deepEqual(answers, Array(count).fill(ANSWER));
    return ms;
  }
  const measureNewThread = () => runTask('new').finally(() => runTask('close', { count: 0 }));
  await runTask('close', { count: 0 }); // Waits for the worker to start.

  return {
    model,
    measureAsks: (options) => runTask('ask', options),
    measureNewThread,
    measureNextTurn: () => runTask('next'),
    async measureJob() {
      const assertJobDone = scriptJob(model);
      const ms = await measureNewThread();
      assertJobDone();
      return ms;
    },
    /** Throws unless a write outside the workspace is blocked exactly if `hasSandbox` is true. */
    async assertSandbox() {
      const wasBlocked = scriptOutsideWrite(model);
      await measureNewThread();
      assert.equal(wasBlocked(), hasSandbox, `The sandbox of ${library} is not as configured.`);
    },
    async [Symbol.asyncDispose]() {
      child.stdin.end();
      await exited;
      await model.close();
    },
  };
}
