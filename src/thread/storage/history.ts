import { ID_MARKER, type InjectedItem, toThreadItems } from '../../input/responses.ts';
import type { Thread, Turn } from '../../protocol/index.ts';
import type { Connection } from '../../runtime/connection.ts';
import { ignore } from '../../util/promises.ts';
import { readStoredRecords } from './stored-thread.ts';

/** A thread as Codex stores it. `turns` is filled only by `thread.read`. */
export type ThreadInfo = Thread;

/** The runtime's account of a thread, plus the injected items that it leaves out. */
export async function readThread(
  connection: Connection,
  threadId: string,
  includeTurns: boolean,
): Promise<ThreadInfo> {
  const { thread } = await connection.request('thread/read', { threadId, includeTurns });
  if (!includeTurns || !thread.path) return thread;

  const injected = new Map<string, InjectedItem[]>();
  const unanswered = await collectInjected(thread.path, injected);
  // A fork's file starts where its parent's was cut.
  for (let parentId = thread.forkedFromId; parentId;) {
    const reply = await connection.request('thread/read', { threadId: parentId }).catch(ignore);
    if (!reply?.thread.path) break;
    await collectInjected(reply.thread.path, injected);
    parentId = reply.thread.forkedFromId;
  }

  const turns = thread.turns.map((turn) => ({
    ...turn,
    items: [...toThreadItems(injected.get(turn.id) ?? []), ...turn.items],
  }));
  if (unanswered.length > 0) turns.push(toUnstartedTurn(unanswered));
  return { ...thread, turns };
}

/** Input whose turn never started. The model gets it with the next one. */
function toUnstartedTurn(injected: InjectedItem[]): Turn {
  const items = toThreadItems(injected);
  return {
    id: items[0]?.id ?? '',
    items,
    itemsView: 'full',
    status: 'interrupted',
    clientTurnId: null,
    rootTurnId: null,
    error: null,
    startedAt: null,
    completedAt: null,
    durationMs: null,
  };
}

/** Items are injected between turns, and belong to the one that starts next. Gives those left over. */
async function collectInjected(
  path: string,
  byTurn: Map<string, InjectedItem[]>,
): Promise<InjectedItem[]> {
  let pendingItems: InjectedItem[] = [];
  await readStoredRecords(path, new RegExp(`${ID_MARKER}|"task_started"`), ({ type, payload }) => {
    if (type === 'response_item' && `${payload.id}${payload.call_id}`.includes(ID_MARKER))
      pendingItems.push(payload as InjectedItem);
    if (type === 'event_msg' && payload.type === 'task_started' && pendingItems.length > 0) {
      byTurn.set(String(payload.turn_id), pendingItems);
      pendingItems = [];
    }
  });
  return pendingItems;
}
