import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import type { ResolvedGrant } from '../grant/scan/resolve-grant.ts';
import { ignore } from '../util/promises.ts';
import { Executor } from './executor.ts';
import type { SandboxSpec, SpawnSandbox } from './sandbox-process.ts';

const STALE_REASON = 'The host changed a path that it mounts.';

/** Keeps at most one executor: started on first use, and replaced when it dies or becomes stale. */
export class ExecutorSupervisor {
  readonly #spawnSandbox: SpawnSandbox;
  readonly #spec: Omit<SandboxSpec, 'grant'>;
  #current: { executor: Executor; grant: ResolvedGrant } | undefined;
  /** Starts and stops run in order, so two sandboxes never share the state directory. */
  readonly #enqueue = pLimit(1);

  constructor(spawnSandbox: SpawnSandbox, spec: Omit<SandboxSpec, 'grant'>) {
    this.#spawnSandbox = spawnSandbox;
    this.#spec = spec;
  }

  /** The executor, if one is running. */
  get executor(): Executor | undefined {
    return this.#current?.executor.isRunning ? this.#current.executor : undefined;
  }

  /** An executor whose sandbox enforces `grant` on the disk as it is now. */
  acquire(grant: ResolvedGrant): Promise<Executor> {
    return this.#enqueue(async () => {
      const { executor } = this;
      const isSameGrant = isDeepStrictEqual(grant, this.#current?.grant);
      if (executor && isSameGrant && !executor.sandbox.hasStaleMount?.()) return executor;
      return this.#start(grant, [])
        .catch(() => this.#start(grant, ['batch']))
        .catch(() => this.#start(grant, ['overlays']))
        .catch(() => this.#start(grant, ['batch', 'overlays']));
    });
  }

  /** Ends every process in the sandbox, also in one that is starting. */
  stop(): Promise<void> {
    const stopped = this.#enqueue(async () => this.#current?.executor.stop());
    this.#enqueue(() => this.#discardCurrent()).catch(ignore);
    return stopped;
  }

  async #discardCurrent(reason?: string): Promise<void> {
    const executor = this.#current?.executor;
    this.#current = undefined;
    await executor?.stop(reason);
    await executor?.sandbox.releaseMounts?.();
  }

  async #start(grant: ResolvedGrant, omitted: SandboxSpec['omitted']): Promise<Executor> {
    await this.#discardCurrent(STALE_REASON);
    const executor = new Executor(
      this.#spawnSandbox({ ...this.#spec, grant, omitted, defersUnmount: true }),
    );
    this.#current = { executor, grant };
    await executor.ready;
    return executor;
  }
}
