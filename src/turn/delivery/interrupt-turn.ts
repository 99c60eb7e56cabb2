import type { TurnInterruptParams } from '../../protocol/index.ts';
import type { Connection } from '../../runtime/connection.ts';
import { ignore } from '../../util/promises.ts';
import { withTimeout } from '../../util/timeout.ts';
import type { TurnTracker } from './tracker.ts';

const RETRY_DELAY_MS = 250;
const REPLY_TIMEOUT_MS = 2500;
const MAX_REQUESTS = 120;

/**
 * Repeats `turn/interrupt` until the turn ends, because the runtime refuses to interrupt a turn that
 * it has accepted and not yet started. Never rejects.
 */
export async function interruptTurn(
  connection: Connection,
  params: TurnInterruptParams,
  tracker: TurnTracker,
): Promise<void> {
  for (let requestCount = 0; !tracker.isStopped; requestCount++) {
    if (requestCount === MAX_REQUESTS) return connection.abandon('did not end an interrupted turn');
    const reply = connection.request('turn/interrupt', params, REPLY_TIMEOUT_MS);
    await Promise.race([reply, tracker.ended]).catch(ignore);
    await withTimeout({ timeoutMs: RETRY_DELAY_MS }, () => tracker.ended).catch(ignore);
  }
}
