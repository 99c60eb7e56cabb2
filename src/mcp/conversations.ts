import { existsSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import pLimit from 'p-limit';
import {
  type Codex,
  CodexError,
  ExternalMessage,
  type GrantFields,
  type Input,
  type ResumeOptions,
  type Thread,
  type ThreadOptions,
  type Turn,
  type TurnOptions,
  type Usage,
} from '../index.ts';
import { pickDefined } from '../util/objects.ts';
import { Activity } from './activity.ts';
import { type ReplyArguments, replyArguments, type StartArguments } from './arguments.ts';
import {
  describeUnusedArguments,
  resolveWithin,
  type Settings,
  toRequestedOptions,
} from './requested-options.ts';
import {
  getThreadSources,
  readSettings,
  saveSettings,
  type ThreadSources,
} from './thread-metadata.ts';

/** The server's options, which are the upper bound on any client's access. */
export interface ServerLimits
  extends Pick<ThreadOptions, 'model' | 'modelProvider'>,
    Pick<TurnOptions, 'effort' | 'timeoutMs' | 'maxSteps' | 'maxTokens'> {
  readonly cwd: string;
  readonly grant: GrantFields;
}

/** The client's side of one call. */
export interface Caller {
  readonly signal: AbortSignal;
  onActivity(line: string): void;
  /** Accumulated during the call, and returned to the client even if the call fails. */
  readonly notices: string[];
}

/** The outcome of one call. */
export interface Answer {
  readonly threadId?: string;
  readonly content: string;
  readonly usage?: Usage | null;
}

const MAX_CONCURRENT_CALLS = 8;

/** Runs the threads of both tools. A thread is loaded for the duration of one call. */
export class Conversations {
  readonly #codex: Codex;
  readonly #limits: ServerLimits;
  readonly #canWrite: boolean;
  readonly #sources: ThreadSources;
  readonly #limit = pLimit(MAX_CONCURRENT_CALLS);
  /** The tail of each thread's reply queue. */
  readonly #lastReplies = new Map<string, Promise<unknown>>();

  /** Validates the grant with a temporary thread, so that an invalid flag fails at startup. */
  static async open(codex: Codex, limits: ServerLimits): Promise<Conversations> {
    const options = pickDefined(limits, ['cwd', 'grant', 'modelProvider']);
    const probe = await codex.startThread({ ...options, ephemeral: true });
    await probe.close();
    const cwd = realpathSync.native(limits.cwd);
    const canWrite = probe.access.write.some((directory) => resolveWithin(directory, cwd));
    return new Conversations(codex, { ...limits, cwd }, canWrite);
  }

  private constructor(codex: Codex, limits: ServerLimits, canWrite: boolean) {
    this.#codex = codex;
    this.#limits = limits;
    this.#canWrite = canWrite;
    this.#sources = getThreadSources(limits.cwd, limits.grant);
  }

  async start(args: StartArguments, caller: Caller): Promise<Answer> {
    const requested = toRequestedOptions(args, this.#limits.cwd, this.#canWrite);
    const { isReadOnly, settings, cwd, baseInstructions } = requested;
    const { model = this.#limits.model, effort = this.#limits.effort } = requested;
    caller.notices.push(...requested.notices);
    const threadSource = this.#sources[isReadOnly ? 'readOnly' : 'standard'];
    const open = (): Promise<Thread> =>
      this.#codex.startThread({
        ...this.#threadOptions(isReadOnly, settings),
        ...{ model, baseInstructions, threadSource, rawEvents: true },
      });
    const persistSettings = (threadId: string): Promise<void> =>
      saveSettings(this.#codex, threadId, settings).catch(({ message }: CodexError) => {
        caller.notices.push(`Replies may lose developer-instructions and config. ${message}`);
      });
    const options = { cwd, effort, summary: settings.summary };
    return this.#runTurn(open, toInput(args), options, caller, persistSettings);
  }

  /** Replies to the same thread are serialized. */
  async reply(args: ReplyArguments, caller: Caller): Promise<Answer> {
    const id = (args.threadId ?? args.conversationId)?.toLowerCase();
    if (!id) throw new CodexError('invalid_input', 'Give the threadId from an earlier result.');
    const pendingReply = Promise.allSettled([this.#lastReplies.get(id)]).then(() =>
      this.#reply(id, args, caller),
    );
    this.#lastReplies.set(id, pendingReply);
    return pendingReply.finally(
      () => this.#lastReplies.get(id) === pendingReply && this.#lastReplies.delete(id),
    );
  }

  async #reply(threadId: string, args: ReplyArguments, caller: Caller): Promise<Answer> {
    const stored = await this.#codex.request('thread/read', { threadId }).then(
      ({ thread }) => thread,
      (error: CodexError) => (error.code === 'request_refused' ? undefined : Promise.reject(error)),
    );
    const { standard, readOnly } = this.#sources;
    const isOurs = stored?.threadSource === standard || stored?.threadSource === readOnly;
    const cwd = stored && isOurs && resolveWithin(this.#limits.cwd, stored.cwd);
    if (!cwd) {
      throw new CodexError(
        'beyond_grant',
        "threadId must name a thread that the codex tool started in this server's workspace, under flags that let it read the same, and whose directory still exists.",
      );
    }
    const settings = await readSettings(this.#codex, threadId);
    const open = (): Promise<Thread> =>
      this.#codex.resumeThread(threadId, {
        ...this.#threadOptions(stored.threadSource === readOnly, settings),
        model: stored.model ?? undefined,
      });
    caller.notices.push(...describeUnusedArguments(args, replyArguments.shape));
    const options = { cwd, effort: stored.reasoningEffort ?? undefined, summary: settings.summary };
    return this.#runTurn(open, toInput(args), options, caller);
  }

  /**
   * Threads start in the server's workspace, and only turns use the client's `cwd`. A thread
   * started in a subdirectory would not hide the secrets in its parent directories.
   */
  #threadOptions(isReadOnly: boolean, settings: Settings): ResumeOptions {
    const { cwd, grant, modelProvider } = this.#limits;
    const { read = [], write = [] } = grant;
    const existing = write.filter((path) => existsSync(resolve(cwd, path)));
    return {
      cwd,
      modelProvider,
      grant: isReadOnly ? { ...grant, read: [...read, ...existing], write: [] } : grant,
      developerInstructions: settings.developerInstructions,
      config: { model_verbosity: settings.verbosity },
    };
  }

  #runTurn(
    open: () => Promise<Thread>,
    input: Input,
    options: TurnOptions,
    { signal, onActivity, notices }: Caller,
    afterTurn?: (threadId: string) => Promise<void>,
  ): Promise<Answer> {
    const { cwd, timeoutMs, maxSteps, maxTokens } = this.#limits;
    return this.#limit(async () => {
      signal.throwIfAborted();
      const thread = await open();
      let turn: Turn<unknown> | undefined;
      try {
        turn = await thread.turn(input, { ...options, signal, timeoutMs, maxSteps, maxTokens });
        const activity = new Activity(cwd);
        for await (const event of turn.stream()) {
          const line = activity.describe(event);
          if (line) onActivity(line);
        }
        const result = await turn.run();
        notices.push(...result.notices.map(({ message }) => message));
        if (result.finalResponse === null) notices.push('The agent ended its turn with no answer.');
        return { threadId: thread.id, content: result.finalResponse ?? '', usage: result.usage };
      } finally {
        if (turn) await afterTurn?.(thread.id);
        await thread.close();
      }
    });
  }
}

function toInput({ prompt, external = [] }: StartArguments | ReplyArguments): Input {
  const messages = [external].flat().map((item) => {
    const init = typeof item === 'string' ? { content: item } : item;
    return new ExternalMessage({ toolName: 'external', ...init });
  });
  if (prompt.trim()) return [prompt, ...messages];
  if (messages.length > 0) return messages;
  throw new CodexError('invalid_input', 'prompt is empty. Say what the agent should do.');
}
