import { resolve } from 'node:path';
import { hasCode } from '../../errors.ts';
import type {
  Thread,
  ThreadListParams,
  ThreadSortKey,
  ThreadSourceKind,
} from '../../protocol/index.ts';
import type { Connection } from '../../runtime/connection.ts';
import { getFutureRealPath } from '../../util/paths.ts';
import type { CallOptions } from '../../util/timeout.ts';

/** Which threads to list, and in what order. `timeoutMs` bounds each wait for the next thread. */
export interface ListOptions extends CallOptions {
  /** Lists the archived threads in place of the others. */
  archived?: boolean;
  /** Only threads in this directory, or in one of these. */
  cwd?: string | readonly string[];
  /** Only threads whose name or preview holds this text. */
  searchTerm?: string;
  /** Only threads on these providers. Default: all. */
  modelProviders?: string[];
  /** Only threads from these kinds of client. Default: the interactive ones, which ours count as. */
  sourceKinds?: ThreadSourceKind[];
  /** Only threads in this section. */
  sectionId?: string;
  /** Default: `'created_at'`. By `'section_position'`, threads with no plain user turn come last. */
  sortKey?: ThreadSortKey;
  /** Default: `'desc'`, newest first. */
  sortDirection?: 'asc' | 'desc';
  /** Stops after this many threads. */
  limit?: number;
  /** Trusts Codex's index without checking the files behind it. */
  useStateDbOnly?: boolean;
}

/** Stored with users' threads. Never change it. */
const MARKER = { attachmentType: 'codex-hearsay', identityKey: 'listed' };
const PAGE_SIZE = 100;
const MIN_PAGE_SIZE = 10;
const PREVIEW_CHARS = 200;

/** The runtime lists only threads that had a turn of plain user input. Ours carry a marker instead. */
export async function markForListing(
  connection: Connection,
  threadId: string,
  preview: string,
): Promise<void> {
  const payload = { version: 1, preview: preview.slice(0, PREVIEW_CHARS) };
  await connection.request('thread/attachment/add', { threadId, ...MARKER, payload });
}

/** The runtime's own list and the marked threads, merged in order. */
export async function* listThreads(
  connection: Connection,
  options: ListOptions,
): AsyncGenerator<Thread, void> {
  const { signal, timeoutMs, limit, cwd, modelProviders = [], ...rest } = options;
  const directories =
    cwd === undefined ? undefined : [cwd].flat().map((path) => getFutureRealPath(resolve(path)));
  const page = Math.max(MIN_PAGE_SIZE, Math.min(limit ?? PAGE_SIZE, PAGE_SIZE));
  const query: ThreadListParams = { ...rest, cwd: directories, modelProviders, limit: page };
  const compare = createComparator(options);

  const ids = await listMarkedIds(connection, options.archived);
  const listed = paginate(async (cursor) => {
    const { data, nextCursor } = await connection.request('thread/list', { ...query, cursor });
    // Among archived threads, the runtime lists the marked ones too.
    return { nextCursor, data: data.filter(({ id, preview }) => preview || !ids.has(id)) };
  });
  const marked = readMarkedThreads(connection, ids, query, compare);
  // A marked thread with a later user turn is in both lists, unless that turn is beyond the first
  // lines of its file, which are all that the runtime scans.
  const pendingIds = new Set(ids);
  for await (const thread of mergeSorted(listed, marked, compare)) {
    if (!ids.has(thread.id) || pendingIds.delete(thread.id)) yield thread;
  }
}

type Comparator = (a: Thread, b: Thread) => number;

async function* mergeSorted(
  first: AsyncIterator<Thread, void>,
  second: AsyncIterator<Thread, void>,
  compare: Comparator,
): AsyncGenerator<Thread, void> {
  let [a, b] = await Promise.all([first.next(), second.next()]);
  while (!a.done || !b.done) {
    if (!a.done && (b.done || compare(a.value, b.value) <= 0)) {
      yield a.value;
      a = await first.next();
    } else if (!b.done) {
      yield b.value;
      b = await second.next();
    }
  }
}

function createComparator({ sortKey, sortDirection }: ListOptions): Comparator {
  if (sortKey === 'section_position') return () => 0;
  const field =
    sortKey === 'updated_at' ? 'updatedAt' : sortKey === 'recency_at' ? 'recencyAt' : 'createdAt';
  const sign = sortDirection === 'asc' ? 1 : -1;
  // Times are whole seconds, and ids sort by the millisecond of their making.
  return (a, b) => sign * ((a[field] ?? 0) - (b[field] ?? 0) || (a.id < b.id ? -1 : 1));
}

export async function* paginate<T>(
  fetch: (cursor: string | null) => Promise<{ data: T[]; nextCursor: string | null }>,
): AsyncGenerator<T, void> {
  let cursor: string | null = null;
  do {
    const page = await fetch(cursor);
    yield* page.data;
    cursor = page.nextCursor;
  } while (cursor);
}

async function listMarkedIds(connection: Connection, archived = false): Promise<Set<string>> {
  const params = { ...MARKER, archived, limit: PAGE_SIZE };
  const owners = paginate((cursor) =>
    connection.request('thread/attachmentOwner/list', { ...params, cursor }),
  );
  return new Set(await Array.fromAsync(owners, ({ threadId }) => threadId));
}

async function* readMarkedThreads(
  connection: Connection,
  marked: Set<string>,
  query: ThreadListParams,
  compare: Comparator,
): AsyncGenerator<Thread, void> {
  const ids = [...marked].sort();
  if (query.sortDirection !== 'asc') ids.reverse();

  // In order of creation the ids are already sorted, so only what the caller takes need be read.
  const batchSize =
    (query.sortKey ?? 'created_at') === 'created_at' ? (query.limit ?? PAGE_SIZE) : ids.length;
  for (let start = 0; start < ids.length; start += batchSize) {
    const threads = await Promise.all(
      ids.slice(start, start + batchSize).map((id) => readMarked(connection, id)),
    );
    yield* threads
      .flat()
      .filter((thread) => matchesQuery(thread, query))
      .sort(compare);
  }
}

/** Returns an empty array if the thread was deleted. */
async function readMarked(connection: Connection, threadId: string): Promise<Thread[]> {
  try {
    const [{ thread }, { data }] = await Promise.all([
      connection.request('thread/read', { threadId }),
      connection.request('thread/attachment/list', { threadId, limit: PAGE_SIZE }),
    ]);
    const marker = data.find(({ attachmentType }) => attachmentType === MARKER.attachmentType);
    return [
      { ...thread, preview: thread.preview || String(Object(marker?.payload).preview ?? '') },
    ];
  } catch (error) {
    if (hasCode(error, 'request_refused')) return [];
    throw error;
  }
}

function matchesQuery(
  thread: Thread,
  { cwd, searchTerm, modelProviders, sourceKinds, sectionId }: ThreadListParams,
): boolean {
  const allows = (list: readonly unknown[] | null | undefined, value: unknown): boolean =>
    !list?.length || list.includes(value);
  return (
    allows(cwd as string[] | undefined, thread.cwd) &&
    allows(modelProviders, thread.modelProvider) &&
    allows(sourceKinds, thread.source) &&
    (!sectionId || thread.section?.id === sectionId) &&
    (!searchTerm || [thread.name, thread.preview].some((text) => text?.includes(searchTerm)))
  );
}
