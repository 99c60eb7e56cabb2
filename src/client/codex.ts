import type { ExternalMessage } from '../input/external-message.ts';
import type { Instruction } from '../input/user-input.ts';
import type { GetAccountResponse, Method, Model, Params, Reply } from '../protocol/index.ts';
import type { TurnResult } from '../results.ts';
import type { RuntimeInfo } from '../runtime/launcher.ts';
import type { BrowserLogin, DeviceCodeLogin } from '../runtime/login.ts';
import type { CodexOptions } from '../runtime/options.ts';
import { type Backend, Supervisor } from '../runtime/supervisor.ts';
import type { Infer, Schema } from '../schema/schema.ts';
import type { ForkOptions, ResumeOptions, ThreadOptions } from '../thread/options.ts';
import { readThread, type ThreadInfo } from '../thread/storage/history.ts';
import { type ListOptions, listThreads, paginate } from '../thread/storage/listing.ts';
import { deleteMessageFiles } from '../thread/storage/message-files.ts';
import type { ToolSchemas } from '../tools/tool.ts';
import { type CallOptions, withTimeout } from '../util/timeout.ts';
import { AskRunner } from './ask.ts';
import { OpenThreads } from './open-threads.ts';
import { type AskOptions, type CallName, parseOptions } from './options.ts';
import type { Thread } from './thread.ts';

const RAW_TIMEOUT_MS = 120_000;

/**
 * A client for the Codex agent. It runs one `codex app-server` child, started on first use.
 *
 * @example
 * await using codex = new Codex();
 * const thread = await codex.startThread({ grant: { write: ['.'] } });
 * await thread.run(['Fix the failing test.', await ExternalMessage.fromFile('ci.log')]);
 */
export class Codex implements AsyncDisposable {
  readonly #supervisor: Supervisor;
  readonly #threads: OpenThreads;
  readonly #askRunner: AskRunner;
  #closing: Promise<void> | undefined;

  constructor(options: CodexOptions = {}) {
    this.#supervisor = new Supervisor(parseOptions('Codex', options));
    this.#threads = new OpenThreads(this.#supervisor);
    this.#askRunner = new AskRunner(this.#supervisor, this.#threads);
  }

  /**
   * Untrusted data in, an answer out. The model has no tools and nothing is stored. Call it as often
   * as you like at once: 64 run at a time.
   *
   * @example
   * const { output } = await codex.ask('Label this issue.', issue, { schema: Triage });
   */
  async ask<S extends Schema | undefined = undefined>(
    instruction: Instruction,
    messages: ExternalMessage | readonly ExternalMessage[],
    options: AskOptions<S> = {},
  ): Promise<TurnResult<Infer<S>>> {
    return this.#askRunner.ask(instruction, messages, options) as Promise<TurnResult<Infer<S>>>;
  }

  /** Starts a conversation. With no `grant`, the agent can read the workspace and change nothing. */
  async startThread<T extends ToolSchemas>(options: ThreadOptions<T> = {}): Promise<Thread> {
    return this.#threads.open({ kind: 'start' }, parseOptions('startThread', options));
  }

  /**
   * Continues a stored thread, exposed and under the grant that you state now. `cwd`, the provider and
   * the model default to the thread's own. If this client holds the thread open and idle, that handle is closed.
   */
  async resumeThread<T extends ToolSchemas>(
    id: string,
    options: ResumeOptions<T> = {},
  ): Promise<Thread> {
    return this.#threads.open(
      { kind: 'resume', threadId: id },
      parseOptions('resumeThread', options),
    );
  }

  /** Copies a stored thread into a new one, exposed and under the grant that you state now. */
  async forkThread<T extends ToolSchemas>(
    id: string,
    options: ForkOptions<T> = {},
  ): Promise<Thread> {
    return this.#threads.open({ kind: 'fork', threadId: id }, parseOptions('forkThread', options));
  }

  /**
   * The stored threads, newest first, fetched page by page.
   *
   * @example
   * for await (const { id, preview } of codex.listThreads({ cwd: '.' })) console.log(id, preview);
   */
  async *listThreads(options: ListOptions = {}): AsyncIterableIterator<ThreadInfo> {
    options = parseOptions('listThreads', options);
    const { connection } = await withTimeout(options, () => this.#supervisor.getBackend());
    const threads = listThreads(connection, options);
    for (let count = 0; count < (options.limit ?? Number.POSITIVE_INFINITY); count++) {
      const next = await withTimeout(options, () => threads.next());
      if (next.done) return;
      yield next.value;
    }
  }

  /** A stored thread with its turns, as `thread.read` returns it. The thread is not resumed. */
  readThread(id: string, options: CallOptions = {}): Promise<ThreadInfo> {
    return this.#call(options, ({ connection }) => readThread(connection, id, true));
  }

  /** Moves a thread out of the default list. It is closed first. */
  archiveThread(id: string, options: CallOptions = {}): Promise<void> {
    return this.#call(options, async ({ connection }) => {
      await this.#threads.release(id, 'The thread was archived.');
      await connection.request('thread/archive', { threadId: id });
    });
  }

  /** Brings an archived thread back, so that it can be resumed. */
  unarchiveThread(id: string, options: CallOptions = {}): Promise<ThreadInfo> {
    return this.#call(
      options,
      async ({ connection }) =>
        (await connection.request('thread/unarchive', { threadId: id })).thread,
    );
  }

  /** Removes a stored thread for good. It is closed first. */
  deleteThread(id: string, options: CallOptions = {}): Promise<void> {
    return this.#call(options, async (backend) => {
      await this.#threads.release(id, 'The thread was deleted.');
      await backend.connection.request('thread/delete', { threadId: id });
      await deleteMessageFiles(backend, id);
    });
  }

  /** The runtime's version, home directory and platform. */
  metadata(options: CallOptions = {}): Promise<RuntimeInfo> {
    return this.#call(options, async ({ info }) => info);
  }

  /** The models that Codex offers. */
  models(options: CallOptions & { includeHidden?: boolean } = {}): Promise<Model[]> {
    return this.#call(
      options,
      async ({ connection }) => {
        const { includeHidden } = options;
        return Array.fromAsync(
          paginate((cursor) => connection.request('model/list', { includeHidden, cursor })),
        );
      },
      'models',
    );
  }

  /** Who is logged in, and whether the provider needs it. */
  account(options: CallOptions & { refreshToken?: boolean } = {}): Promise<GetAccountResponse> {
    return this.#call(options, ({ login }) => login.readAccount(options.refreshToken), 'account');
  }

  /** Stores an API key as the Codex login. To use a key without storing it, pass the `apiKey` option. */
  loginApiKey(apiKey: string, options: CallOptions = {}): Promise<void> {
    return this.#call(options, ({ login }) => login.storeApiKey(apiKey));
  }

  /** Starts a ChatGPT login. Open its `authUrl` in a browser, then `wait()`. */
  loginChatGpt(options: CallOptions = {}): Promise<BrowserLogin> {
    return this.#call(options, ({ login }) => login.start('chatgpt'));
  }

  /** Starts a ChatGPT login for a machine with no browser. Show its URL and code, then `wait()`. */
  loginDeviceCode(options: CallOptions = {}): Promise<DeviceCodeLogin> {
    return this.#call(options, ({ login }) => login.start('chatgptDeviceCode'));
  }

  /** Removes the stored login. */
  logout(options: CallOptions = {}): Promise<void> {
    return this.#call(options, ({ login }) => login.logout());
  }

  /**
   * Any request of the app-server protocol, typed and sent as it is. No promise of this package covers
   * it: it can widen a thread's access. The timeout defaults to two minutes.
   *
   * @example
   * const { goal } = await codex.request('thread/goal/get', { threadId: thread.id });
   */
  async request<M extends Method>(
    method: M,
    params: Params<M>,
    options: CallOptions = {},
  ): Promise<Reply<M>> {
    const { signal, timeoutMs = RAW_TIMEOUT_MS } = parseOptions('call', options);
    return this.#call({ signal, timeoutMs }, ({ connection }) =>
      connection.request(method, params, timeoutMs),
    );
  }

  /** Closes every thread, and stops the runtime. Calls that are still open fail with the code `closed`. */
  close(): Promise<void> {
    this.#supervisor.seal();
    this.#closing ??= this.#threads.closeAll().then(() => this.#supervisor.close());
    return this.#closing;
  }

  /** Closes the client at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #call<T>(
    options: CallOptions,
    task: (backend: Backend) => Promise<T>,
    name: CallName = 'call',
  ): Promise<T> {
    return withTimeout(parseOptions(name, options), async (signal) => {
      const backend = await this.#supervisor.getBackend();
      signal.throwIfAborted();
      return task(backend);
    });
  }
}
