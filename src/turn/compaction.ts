import { addAbortListener } from 'node:events';
import { CodexError } from '../errors.ts';
import type { Connection } from '../runtime/connection.ts';
import { waitForNotification } from '../runtime/wait-for-notification.ts';
import { ignore } from '../util/promises.ts';
import { toTurnFailure } from './outcome.ts';

const INTERRUPT_TIMEOUT_MS = 10_000;

/** Compacts an idle thread. The runtime does it as a turn, whose id is only in `turn/started`. */
export async function compactThread(
  connection: Connection,
  threadId: string,
  signal: AbortSignal,
): Promise<void> {
  signal.throwIfAborted();
  using started = waitForNotification(connection, threadId, 'turn/started');
  using completed = waitForNotification(connection, threadId, 'turn/completed');
  using _interruptOnAbort = addAbortListener(signal, () => {
    started.promise
      .then(({ turn }) =>
        connection.request('turn/interrupt', { threadId, turnId: turn.id }, INTERRUPT_TIMEOUT_MS),
      )
      .catch(ignore);
  });
  await connection.request('thread/compact/start', { threadId });
  const { status, error } = (await connection.keepAlive(completed.promise)).turn;
  if (status === 'failed') throw toTurnFailure(error);
  if (status === 'interrupted') throw new CodexError('aborted', 'The compaction was interrupted.');
}
