import pLimit from 'p-limit';
import { CodexError } from '../errors.ts';
import type { Supervisor } from '../runtime/supervisor.ts';
import type { Origin } from '../thread/loading.ts';
import type { ThreadOptions } from '../thread/options.ts';
import { Session } from '../thread/session.ts';
import { restoreMessageFiles } from '../thread/storage/message-files.ts';
import { readStoredThread, withStoredDefaults } from '../thread/storage/stored-thread.ts';
import { withTimeout } from '../util/timeout.ts';
import { Thread } from './thread.ts';

/** Few at a time, so that a burst of new threads does not crowd out the turns of open ones. */
const MAX_CONCURRENT_OPENS = 8;

/** A client's open threads. */
export class OpenThreads {
  readonly #supervisor: Supervisor;
  readonly #threads = new Set<Thread>();
  readonly #opening = pLimit(MAX_CONCURRENT_OPENS);
  readonly #pending = new Set<Promise<unknown>>();
  /** The ids being resumed. A second resume would share the first one's access. */
  readonly #resuming = new Set<string>();

  constructor(supervisor: Supervisor) {
    this.#supervisor = supervisor;
  }

  open(origin: Origin, options: ThreadOptions): Promise<Thread> {
    return withTimeout(options, async (signal) => {
      const opening = this.#opening(() => {
        signal.throwIfAborted();
        return this.#open(origin, options, signal);
      });
      this.#pending.add(opening);
      const thread = await opening.finally(() => this.#pending.delete(opening));
      if (signal.aborted) await thread.close();
      return thread;
    });
  }

  /** Closes this client's handle on a thread, if it has one and no turn would be cut short. */
  async release(id: string, reason: string): Promise<void> {
    const thread = this.#find(id);
    if (thread?.isBusy) throw createBusyError(id);
    await thread?.end(reason, true);
  }

  async closeAll(): Promise<void> {
    const end = (): Promise<unknown> =>
      Promise.all(
        [...this.#threads].map((thread) => thread.end('The Codex client was closed.', false)),
      );
    await Promise.allSettled([end(), ...this.#pending]);
    await end();
  }

  #find(id: string): Thread | undefined {
    return this.#threads.values().find((thread) => thread.id === id);
  }

  async #open(origin: Origin, options: ThreadOptions, signal: AbortSignal): Promise<Thread> {
    const session =
      origin.kind === 'start'
        ? await Session.open(this.#supervisor, origin, options)
        : await this.#reopen(origin, options, signal);
    const thread: Thread = new Thread(session, () => this.#threads.delete(thread));
    this.#threads.add(thread);
    if (origin.kind === 'start') return thread;
    await restoreMessageFiles(session, origin.threadId).catch(async (error) => {
      await thread.close();
      throw error;
    });
    return thread;
  }

  async #reopen(
    origin: Extract<Origin, { threadId: string }>,
    options: ThreadOptions,
    signal: AbortSignal,
  ): Promise<Session> {
    const { kind, threadId } = origin;
    const { connection } = await this.#supervisor.getBackend();
    const stored = await readStoredThread(connection, threadId);
    const resolvedOptions = withStoredDefaults(options, stored);
    const openSession = (closeHandle?: () => Promise<void>): Promise<Session> =>
      Session.open(this.#supervisor, { ...origin, stored, closeHandle }, resolvedOptions);
    if (kind === 'fork') return openSession();

    if (this.#resuming.has(threadId) || this.#find(threadId)?.isBusy)
      throw createBusyError(threadId);
    this.#resuming.add(threadId);
    // The runtime ignores a new grant for a thread that is still loaded, so its handle must close.
    const release = (): Promise<void> => {
      signal.throwIfAborted();
      return this.release(threadId, 'The thread was resumed. Use the new Thread object.');
    };
    return openSession(this.#find(threadId) && release).finally(() =>
      this.#resuming.delete(threadId),
    );
  }
}

function createBusyError(id: string): CodexError {
  return new CodexError(
    'thread_busy',
    `Thread ${id} is in use in this client. Wait for its turn or command to end, or close it.`,
  );
}
