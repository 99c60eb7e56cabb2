import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { CodexError } from '../errors.ts';
import type { ExternalMessage } from '../input/external-message.ts';
import { getUserTexts } from '../input/repair.ts';
import type { Instruction } from '../input/user-input.ts';
import { partitionInput, toInstruction } from '../input/wire.ts';
import type { TurnResult } from '../results.ts';
import type { Supervisor } from '../runtime/supervisor.ts';
import type { ConfigSnapshot } from '../runtime/user-config.ts';
import { toOutputFormat } from '../schema/output.ts';
import type { Origin } from '../thread/loading.ts';
import type { ThreadOptions } from '../thread/options.ts';
import { TurnRequest } from '../turn/request.ts';
import { ASK_THREAD_OPTIONS } from '../util/ask-thread.ts';
import { pickDefined } from '../util/objects.ts';
import { ignore } from '../util/promises.ts';
import type { OpenThreads } from './open-threads.ts';
import { type AskOptions, parseOptions } from './options.ts';
import { type Thread, validateBeforeSending } from './thread.ts';

/** Each holds a thread and a connection to the provider. The rest wait. */
const MAX_CONCURRENT_ASKS = 64;

/** Opening a thread sooner would compete with the current turn for the runtime's workers. */
const PREWARM_DELAY_MS = 50;

/** OpenAI caches a prefix of 1,024 tokens or more, and few texts have under two bytes a token. */
const MIN_CACHED_PREFIX_BYTES = 2048;

const SETUP_KEYS = [
  'config',
  'modelProvider',
  'baseInstructions',
  'developerInstructions',
] as const;

/** How to open the thread of one call. */
interface ThreadSpec {
  readonly origin: Origin;
  readonly options: ThreadOptions;
}

/** A thread that was opened in advance. It has been sent nothing. */
interface PrewarmedThread {
  readonly spec: ThreadSpec;
  readonly userConfig: ConfigSnapshot;
  readonly thread: Promise<Thread | undefined>;
}

/** Runs one-turn requests, each on an ephemeral thread with no tools. */
export class AskRunner {
  readonly #supervisor: Supervisor;
  readonly #threads: OpenThreads;
  readonly #limit = pLimit(MAX_CONCURRENT_ASKS);
  readonly #cacheKey = randomUUID();
  #prewarmed: PrewarmedThread | undefined;
  #askCount = 0;

  constructor(supervisor: Supervisor, threads: OpenThreads) {
    this.#supervisor = supervisor;
    this.#threads = threads;
  }

  ask(
    instruction: Instruction,
    messages: ExternalMessage | readonly ExternalMessage[],
    options: AskOptions,
  ): Promise<TurnResult<unknown>> {
    const { model, ...parsed } = validateBeforeSending(() => parseOptions('ask', options));
    const request = validateBeforeSending(() => {
      const input = { user: toInstruction(instruction, 'ask'), messages: toMessages(messages) };
      return new TurnRequest(input, parsed, this.#supervisor.options.tracer);
    });
    const threadOptions = { ...pickDefined(parsed, SETUP_KEYS), model, ...ASK_THREAD_OPTIONS };
    this.#limit(() => this.#run(request, threadOptions)).catch((error) => request.fail(error));
    return request.result;
  }

  async #run(request: TurnRequest, options: ThreadOptions): Promise<void> {
    // A shared key makes the thread slower to open, so it is set only where it can help.
    const isCacheable = (await getPrefixBytes(request, options)) >= MIN_CACHED_PREFIX_BYTES;
    const origin = { kind: 'start', cacheKey: isCacheable ? this.#cacheKey : undefined } as const;
    const spec = { origin, options };
    request.throwIfCancelled();
    const thread = (await this.#takePrewarmed(spec)) ?? (await this.#threads.open(origin, options));
    thread.submit(request);
    // From the second call on, the thread for the next call opens during this call's model request.
    if (++this.#askCount > 1) {
      request.started
        .then(() => Promise.race([request.result, sleep(PREWARM_DELAY_MS, 0, { ref: false })]))
        .then(() => this.#prewarm(spec))
        .catch(ignore);
    }
    await request.result.catch(ignore);
    await thread.close();
  }

  async #prewarm(spec: ThreadSpec): Promise<void> {
    const userConfig = await this.#readUserConfig();
    this.#prewarmed ??= {
      spec,
      userConfig,
      thread: this.#threads.open(spec.origin, spec.options).catch(ignore),
    };
  }

  async #takePrewarmed(spec: ThreadSpec): Promise<Thread | undefined> {
    const prewarmed = this.#prewarmed;
    if (!prewarmed) return undefined;
    this.#prewarmed = undefined;
    const [thread, userConfig] = await Promise.all([
      prewarmed.thread,
      this.#readUserConfig().catch(ignore),
    ]);
    if (userConfig === prewarmed.userConfig && isDeepStrictEqual(spec, prewarmed.spec))
      return thread;
    void thread?.close();
    return undefined;
  }

  /** The same object for as long as the runtime and its configuration stay the same. */
  async #readUserConfig(): Promise<ConfigSnapshot> {
    return (await this.#supervisor.getBackend()).userConfig.readSnapshot();
  }
}

/** The size of what the caller puts before the external messages in a model request. */
async function getPrefixBytes(
  { input, options: { schema } }: TurnRequest,
  { baseInstructions, developerInstructions }: ThreadOptions,
): Promise<number> {
  // The turn reports an invalid schema.
  const format = schema && (await toOutputFormat(schema).catch(ignore));
  const texts = [baseInstructions, developerInstructions, format?.schemaPrompt];
  return Buffer.byteLength([...texts, ...input.user.flatMap(getUserTexts)].join(''));
}

function toMessages(data: ExternalMessage | readonly ExternalMessage[]): ExternalMessage[] {
  if (Array.isArray(data) && data.length === 0) return [];
  const { user, messages } = partitionInput(data ?? '');
  if (user.length === 0) return messages;
  throw new CodexError(
    'invalid_input',
    "ask's second argument is data. Wrap it: new ExternalMessage({ toolName, content }). For none, pass [].",
  );
}
