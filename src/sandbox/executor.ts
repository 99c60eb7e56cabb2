import type { Socket } from 'node:net';
import { CodexError, getErrorMessage } from '../errors.ts';
import { LineSplitter } from '../util/lines.ts';
import { createDeferred, ignore } from '../util/promises.ts';
import { withTimeout } from '../util/timeout.ts';
import {
  createErrorReply,
  type ProcessEvent,
  parseExecutorMessage,
  type RpcReply,
} from './executor-protocol.ts';
import type { SandboxProcess } from './sandbox-process.ts';

const START_TIMEOUT_MS = 60_000;
/** Just under the runtime's own limit on one message. */
const MAX_LINE_CHARS = 64_000_000;
/** Parsing 64 MB of `0,0,0` would exhaust the heap. The runtime accepts this many values. */
const MAX_LINE_VALUES = 256 * 1024;
/** For all processes together, since the agent chooses how many there are. */
const MAX_EARLY_EVENTS = 256;
const STDERR_TAIL_CHARS = 2000;
/** 128 plus SIGKILL, as a shell reports it. */
const KILLED_EXIT_CODE = 137;

/** Receives the events of one process. While a returned promise is pending, no more are read. */
export type ProcessListener = (event: ProcessEvent) => Promise<void> | undefined;

interface RunningProcess {
  readonly listener: ProcessListener;
  /** The executor's tasks can send a process's events out of order. These wait for earlier ones. */
  readonly earlyEvents: Map<number, ProcessEvent>;
  lastSeq: number;
  hasExited: boolean;
}

/** Counts the characters after which a value can start, without parsing `line`. */
function hasTooManyValues(line: string): boolean {
  if (line.length <= MAX_LINE_VALUES) return false;
  return !line.matchAll(/[,[{]/g).drop(MAX_LINE_VALUES).next().done;
}

/** One `codex exec-server` in one sandbox. It never keeps Node alive, and is never trusted. */
export class Executor {
  readonly sandbox: SandboxProcess;
  /** Resolves with the executor's `environmentInfo` once it accepts commands. */
  readonly ready: Promise<unknown>;
  readonly #exited = createDeferred();
  readonly #pending = new Map<number, (reply: RpcReply) => void>();
  readonly #processes = new Map<string, RunningProcess>();
  #lastId = 0;
  #stderr = '';
  /** Set once the executor has been killed or has exited. */
  #stopReason: string | undefined;
  #hasExited = false;

  constructor(sandbox: SandboxProcess) {
    this.sandbox = sandbox;
    const { child } = sandbox;
    const [stdin, stdout, stderr] = child.stdio as unknown as [Socket, Socket, Socket];
    const stopWatching = sandbox.watchMasks?.((reason) => void this.stop(reason));

    stdin.on('error', ignore);
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL_CHARS);
    });
    const splitter = new LineSplitter(MAX_LINE_CHARS);
    stdout.setEncoding('utf8').on('data', (chunk: string) => {
      for (const line of splitter.push(chunk)) this.#receive(line, stdout);
    });
    child.on('error', (error) => {
      this.#stderr += error.message;
    });
    child.on('close', () => {
      stopWatching?.();
      this.#failOutstandingWork();
    });
    child.unref();
    for (const pipe of [stdin, stdout, stderr]) pipe.unref();
    this.ready = this.#initialize();
    this.ready.catch(ignore);
  }

  get isRunning(): boolean {
    return this.#stopReason === undefined;
  }

  hasProcess(processId: unknown): boolean {
    return this.#processes.has(processId as string);
  }

  /** Sends a request. If the executor ends first, the reply is an error. */
  request(method: string, params: unknown): Promise<RpcReply> {
    if (this.#hasExited) return Promise.resolve(createErrorReply(this.#describeStop()));
    const id = ++this.#lastId;
    this.sandbox.child.stdin?.write(`${JSON.stringify({ id, method, params })}\n`);
    return new Promise((resolve) => this.#pending.set(id, resolve));
  }

  /** Sends `process/start`. If it succeeds, `listener` gets events up to `process/closed`. */
  async startProcess(params: { processId: string }, listener: ProcessListener): Promise<RpcReply> {
    this.#processes.set(params.processId, {
      listener,
      earlyEvents: new Map(),
      lastSeq: 0,
      hasExited: false,
    });
    const reply = await this.request('process/start', params);
    if ('error' in reply) this.#processes.delete(params.processId);
    return reply;
  }

  /** Kills every process in the sandbox, and resolves once they are gone. */
  stop(reason = ''): Promise<void> {
    if (this.#stopReason === undefined) {
      this.#stopReason = reason;
      this.sandbox.child.ref();
      this.sandbox.kill();
      for (const pipe of this.sandbox.child.stdio.slice(0, 3)) (pipe as Socket).ref().resume();
    }
    return this.#exited.promise;
  }

  async #initialize(): Promise<unknown> {
    try {
      const reply = await withTimeout({ timeoutMs: START_TIMEOUT_MS }, () =>
        this.request('initialize', { clientName: 'hearsay' }),
      );
      if ('error' in reply) throw new Error(this.#stderr.trim() || reply.error.message);
      this.sandbox.child.stdin?.write('{"method":"initialized","params":{}}\n');
      await this.sandbox.verify?.();
      return Object(reply.result).environmentInfo;
    } catch (cause) {
      await this.stop();
      const message = `The sandbox did not start: ${getErrorMessage(cause)}`;
      throw new CodexError('sandbox_unavailable', message, { cause });
    }
  }

  /** Passes on only a reply to a pending request, or an event of a running process. */
  #receive(line: string, stdout: Socket): void {
    if (line.length > MAX_LINE_CHARS) void this.stop('Its executor sent a message of over 64 MB.');
    else if (hasTooManyValues(line)) void this.stop('Its executor sent too many JSON values.');
    const message = this.isRunning ? parseExecutorMessage(line) : undefined;
    if (!message) return;
    if ('reply' in message) {
      this.#pending.get(message.id)?.(message.reply);
      this.#pending.delete(message.id);
      return;
    }
    const { processId, seq } = message.params;
    const running = this.#processes.get(processId);
    if (!running || seq <= running.lastSeq) return;
    running.earlyEvents.set(seq, message);
    if (seq > running.lastSeq + 1 && this.#countEarlyEvents() > MAX_EARLY_EVENTS) {
      return void this.stop('Its executor withheld an event.');
    }
    while (this.#processes.has(processId)) {
      const event = running.earlyEvents.get(running.lastSeq + 1);
      if (!event) return;
      running.earlyEvents.delete(++running.lastSeq);
      if (event.method === 'process/exited') running.hasExited = true;
      if (event.method === 'process/closed') this.#processes.delete(processId);
      const drained = running.listener(event);
      if (!drained) continue;
      stdout.pause();
      void drained.then(() => stdout.resume());
    }
  }

  #countEarlyEvents(): number {
    return this.#processes.values().reduce((sum, { earlyEvents }) => sum + earlyEvents.size, 0);
  }

  #describeStop(): string {
    return `The sandbox ended. ${this.#stopReason}`.trim();
  }

  /** Fails each pending request, and reports each running process as killed. */
  #failOutstandingWork(): void {
    this.#stopReason ??= 'Its executor exited.';
    this.#hasExited = true;
    const chunk = Buffer.from(`${this.#describeStop()}\n`).toString('base64');
    for (const resolve of this.#pending.values()) resolve(createErrorReply(this.#describeStop()));
    for (const [processId, { listener, lastSeq, hasExited }] of this.#processes) {
      let seq = lastSeq;
      const next = (): { processId: string; seq: number } => ({ processId, seq: ++seq });
      if (!hasExited) {
        listener({ method: 'process/output', params: { ...next(), stream: 'stderr', chunk } });
        listener({
          method: 'process/exited',
          params: { ...next(), exitCode: KILLED_EXIT_CODE, sandboxDenied: false },
        });
      }
      listener({ method: 'process/closed', params: next() });
    }
    this.#pending.clear();
    this.#processes.clear();
    this.#exited.resolve();
  }
}
