import pLimit from 'p-limit';
import { CodexError, hasCode } from '../errors.ts';
import type {
  Method,
  Params,
  Reply,
  ServerNotification,
  ServerRequest,
} from '../protocol/index.ts';
import { retryWithBackoff } from '../util/backoff.ts';
import { readLines } from '../util/lines.ts';
import { createDeferred, ignore } from '../util/promises.ts';
import { MAX_TIMER_MS } from '../util/timeout.ts';
import { tryParseJson } from '../util/try-call.ts';
import { serializeMessage } from './framing.ts';
import type { ServerProcess } from './process.ts';
import { getDeclineResponse } from './refusals.ts';

/** With thousands in flight, the runtime drops replies. */
const MAX_IN_FLIGHT = 48;
const REPLY_TIMEOUT_MS = 120_000;
/** After this process was blocked or suspended, timers fire before pending replies are read. */
const GRACE_PERIOD_MS = 5000;
const HEARTBEAT_MS = 30_000;
/** An overloaded runtime did not take the request, so a retry cannot double it. */
const OVERLOAD_RETRY = {
  baseMs: 25,
  maxRetries: 6,
  shouldRetry: (error: unknown) => hasCode(error, 'runtime_overloaded'),
};
const OVERLOADED = -32001;
const METHOD_NOT_FOUND = -32601;

/** Receives the notifications and server requests of one thread, or of the account. */
export interface Listener {
  onEvent(event: ServerNotification): void;
  /** Resolves with the answer, or with `undefined` to refuse. Never rejects. */
  onRequest?(request: ServerRequest): Promise<object | undefined>;
  onExit?(error: CodexError): void;
}

interface IncomingMessage {
  id?: number | string;
  method?: string;
  params?: { threadId?: string };
  result?: unknown;
  error?: { code: number; message: string };
}

/** The key under which to listen for events that name no thread. */
export const NO_THREAD = '';

/** JSON-RPC with the app-server: requests out, events and requests in, routed by thread. */
export class Connection {
  /** Why the connection ended, once it has. */
  failure: CodexError | undefined;
  readonly #server: ServerProcess;
  readonly #limit = pLimit(MAX_IN_FLIGHT);
  readonly #pending = new Map<unknown, (reply: IncomingMessage | CodexError) => void>();
  readonly #listeners = new Map<string, Set<Listener>>();
  #nextId = 1;
  #keepAliveCount = 0;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(server: ServerProcess) {
    this.#server = server;
    readLines(server.child.stdout, (line) => this.#receive(line));
    void server.exited.then((error) => this.#end(error));
  }

  /**
   * Sends a request. If no reply comes, the runtime's state is unknown and it is killed, unless
   * `timeoutMs` says that this request may go unanswered.
   */
  request<M extends Method>(method: M, params: Params<M>, timeoutMs?: number): Promise<Reply<M>> {
    const send = (): Promise<Reply<M>> =>
      retryWithBackoff(
        () => this.#send(method, params, timeoutMs) as Promise<Reply<M>>,
        OVERLOAD_RETRY,
      );
    // These must not wait behind a backlog, or occupy a slot for as long as a command runs.
    return method === 'turn/interrupt' || method.startsWith('command/exec')
      ? send()
      : this.#limit(send);
  }

  notify(method: string): void {
    this.#write({ method });
  }

  /** Routes a thread's traffic to `listener`, until the returned function is called. */
  listen(threadId: string, listener: Listener): () => void {
    if (this.failure) throw this.failure;
    const listeners = this.#listeners.getOrInsert(threadId, new Set()).add(listener);
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(threadId);
    };
  }

  /** Awaits `work` with no timeout. A heartbeat keeps Node alive and detects an unresponsive runtime. */
  async keepAlive<T>(work: Promise<T>): Promise<T> {
    if (this.#keepAliveCount++ === 0) {
      const ping = (): unknown => this.request('thread/loaded/list', { limit: 1 }).catch(ignore);
      this.#heartbeat = setInterval(ping, HEARTBEAT_MS);
    }
    try {
      return await work;
    } finally {
      if (--this.#keepAliveCount === 0) clearInterval(this.#heartbeat);
    }
  }

  /** Kills a runtime whose state is unknown. The next call starts a new one. */
  abandon(reason: string): void {
    const message = this.#server.appendStderr(`The Codex runtime ${reason}, and was stopped.`);
    this.#server.child.kill('SIGKILL');
    this.#end(new CodexError('runtime_unresponsive', message));
  }

  async close(): Promise<void> {
    this.#end(new CodexError('closed', 'The Codex client was closed.'));
    await this.#server.stop();
  }

  #send(method: string, params: unknown, timeoutMs: number | undefined): Promise<unknown> {
    if (this.failure) throw this.failure;
    const id = this.#nextId++;
    this.#write({ id, method, params });

    const { promise, resolve, reject } = createDeferred<unknown>();
    const settle = (reply: IncomingMessage | CodexError): void => {
      clearTimeout(timer);
      this.#pending.delete(id);
      if (reply instanceof CodexError) return reject(reply);
      if (!reply.error) return resolve(reply.result);
      const code = reply.error.code === OVERLOADED ? 'runtime_overloaded' : 'request_refused';
      const message = `Codex refused ${method}: ${reply.error.message}`;
      reject(new CodexError(code, message, { cause: reply.error }));
    };
    const handleTimeout = (): void => {
      if (timeoutMs !== undefined) {
        settle(new CodexError('timeout', `No reply to ${method} within ${timeoutMs} ms.`));
      } else timer = setTimeout(() => this.abandon(`did not answer ${method}`), GRACE_PERIOD_MS);
    };
    let timer = setTimeout(handleTimeout, Math.min(timeoutMs ?? REPLY_TIMEOUT_MS, MAX_TIMER_MS));
    this.#pending.set(id, settle);
    return promise;
  }

  #write(message: object): void {
    if (!this.failure) this.#server.child.stdin.write(serializeMessage(message));
  }

  #receive(line: string): void {
    if (!line.startsWith('{')) return; // Output of a wrapper script.
    const message = tryParseJson(line) as IncomingMessage | undefined;
    if (!message) {
      // An exiting runtime can write a partial line. The exit error is more informative.
      if (this.#server.child.stdout.readable) this.abandon('wrote a line that is not JSON');
      return;
    }

    if (message.method === undefined) {
      this.#pending.get(message.id)?.(message);
      return;
    }
    const listeners = this.#listeners.get(message.params?.threadId ?? NO_THREAD) ?? [];
    if (message.id !== undefined) void this.#answer(message as ServerRequest, [...listeners]);
    else for (const listener of listeners) listener.onEvent(message as ServerNotification);
  }

  async #answer(request: ServerRequest, listeners: Listener[]): Promise<void> {
    const handler = listeners.find((listener) => listener.onRequest);
    const result = (await handler?.onRequest?.(request)) ?? getDeclineResponse(request);
    const error = { code: METHOD_NOT_FOUND, message: `${request.method} is not supported` };
    this.#write(result ? { id: request.id, result } : { id: request.id, error });
  }

  #end(error: CodexError): void {
    if (this.failure) return;
    this.failure = error;
    for (const settle of this.#pending.values()) settle(error);
    for (const listeners of this.#listeners.values()) {
      for (const listener of listeners) listener.onExit?.(error);
    }
    this.#listeners.clear();
  }
}
