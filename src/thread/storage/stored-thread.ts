import { randomUUID } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { finished } from 'node:stream/promises';
import { CodexError } from '../../errors.ts';
import type { Thread, TokenUsageBreakdown } from '../../protocol/index.ts';
import { mergeConfig } from '../../runtime/config.ts';
import type { Connection } from '../../runtime/connection.ts';
import { readLines } from '../../util/lines.ts';
import { getRealPath } from '../../util/paths.ts';
import { tryParseJson } from '../../util/try-call.ts';
import type { ThreadOptions } from '../options.ts';
import { usesWorkspace } from '../plan.ts';

/** Starts the id of each developer message that a resume or fork added. Stored with users' threads. */
const INSTRUCTIONS_ID_PREFIX = 'msg_hearsaydev_';

/** What a resume or fork needs to know of a stored thread. */
export interface StoredThread {
  readonly info: Thread;
  readonly toolNames: readonly string[];
  readonly totalUsage: TokenUsageBreakdown | undefined;
  /** The texts of the developer messages since the instructions last changed. */
  readonly developerTexts: readonly string[];
}

/** One line of the file in which the runtime stores a thread. */
interface StoredRecord {
  readonly type: string;
  readonly payload: Record<string, unknown>;
}

/** Reads the records whose line matches `filter`, in order. The filter saves parsing the large ones. */
export async function readStoredRecords(
  path: string,
  filter: RegExp,
  onRecord: (record: StoredRecord) => void,
): Promise<void> {
  const file = createReadStream(path);
  readLines(file, (line) => {
    // A crash can leave half a line, which the runtime skips too.
    const record = filter.test(line) && tryParseJson(line);
    if (record) onRecord(record as StoredRecord);
  });
  await finished(file);
}

export async function readStoredThread(
  connection: Connection,
  threadId: string,
): Promise<StoredThread> {
  const { thread: info } = await connection.request('thread/read', { threadId });
  if (info.ephemeral) {
    const message = `Thread ${threadId} is ephemeral, so it cannot be resumed or forked. Keep using its Thread object.`;
    throw new CodexError('invalid_option', message, { parameter: 'id', value: threadId });
  }
  const path = info.path && existsSync(info.path) ? info.path : undefined;
  if (!path && info.status.type !== 'notLoaded') {
    const message = `Thread ${threadId} has had no turn, so it is not stored yet. Keep using its Thread object.`;
    throw new CodexError('request_refused', message, { parameter: 'id', value: threadId });
  }
  let toolNames: string[] = [];
  let totalUsage: TokenUsageBreakdown | undefined;
  let developerTexts: string[] = [];
  const filter = /"type":"(session_meta|token_count)"|"role":"developer"/;
  if (!path) return { info, toolNames, totalUsage, developerTexts };
  await readStoredRecords(path, filter, ({ payload }) => {
    const { dynamic_tools, info, role, id, content } = payload as StoredPayload;
    if (dynamic_tools) toolNames = dynamic_tools.map(({ name }) => name);
    if (info?.total_token_usage) totalUsage = toUsage(info.total_token_usage);
    if (role !== 'developer') return;
    if (id?.startsWith(INSTRUCTIONS_ID_PREFIX)) developerTexts = [];
    developerTexts.push(...(content ?? []).flatMap(({ text }) => text ?? []));
  });
  return { info, toolNames, totalUsage, developerTexts };
}

interface StoredPayload {
  dynamic_tools?: { name: string }[];
  info?: { total_token_usage?: Record<string, number> } | null;
  role?: string;
  id?: string;
  content?: { text?: string }[];
}

function toUsage(stored: Record<string, number>): TokenUsageBreakdown {
  const toCamelCase = (key: string): string =>
    key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const entries = Object.entries(stored).map(([key, count]) => [toCamelCase(key), count]);
  return Object.fromEntries(entries) as TokenUsageBreakdown;
}

/** `options`, with the stored directory, provider and model where they name none. */
export function withStoredDefaults(
  options: ThreadOptions,
  { info, toolNames }: StoredThread,
): ThreadOptions {
  // The runtime keeps the tools that a thread started with, and silently ignores new ones.
  const addedTool = Object.keys(options.tools ?? {}).find((name) => !toolNames.includes(name));
  if (addedTool !== undefined) {
    const message = `The thread did not start with the tool ${addedTool}, and Codex cannot add one. Start a new thread with it.`;
    throw new CodexError('invalid_option', message, { parameter: 'tools', value: addedTool });
  }
  // An agent may have put a symlink where the stored directory was.
  const cwd = getRealPath(info.cwd);
  if (!options.cwd && usesWorkspace(options.grant) && cwd !== info.cwd) {
    const message = `The thread's directory ${info.cwd} is gone or has become a symlink. Pass cwd.`;
    throw new CodexError('invalid_option', message, { parameter: 'cwd' });
  }
  // Left to itself, the runtime sends the history of a fork to the default provider.
  const config = mergeConfig(options.config) as { model?: string; model_provider?: string };
  const modelProvider = options.modelProvider ?? config.model_provider ?? info.modelProvider;
  const storedModel = modelProvider === info.modelProvider ? info.model : undefined;
  const model = options.model ?? config.model ?? storedModel ?? undefined;
  const effort = model === info.model ? info.reasoningEffort : undefined;
  return {
    ...options,
    ...{ cwd: options.cwd ?? cwd, modelProvider, model },
    config: mergeConfig({ model_reasoning_effort: effort ?? undefined }, options.config),
  };
}

/** The runtime sends developer instructions only when a thread starts or is compacted. */
export async function injectChangedInstructions(
  connection: Connection,
  threadId: string,
  text: string | null | undefined,
  { developerTexts }: StoredThread,
): Promise<void> {
  if (!text || developerTexts.includes(text)) return;
  const id = `${INSTRUCTIONS_ID_PREFIX}${randomUUID().replaceAll('-', '').slice(0, 24)}`;
  await injectDeveloperMessage(connection, threadId, text, id);
}

export async function injectDeveloperMessage(
  connection: Connection,
  threadId: string,
  text: string,
  id?: string,
): Promise<void> {
  const message = {
    type: 'message',
    id,
    role: 'developer',
    content: [{ type: 'input_text', text }],
  };
  await connection.request('thread/inject_items', { threadId, items: [message] });
}
