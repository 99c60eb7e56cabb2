import type { ServerNotification, TokenUsageBreakdown } from '../protocol/index.ts';
import type { Notice } from '../results.ts';
import type { Connection } from '../runtime/connection.ts';

/** How the runtime's warning starts when it cannot write the thread's file. */
const SAVE_FAILURE = 'Failed to save the conversation transcript';

/** Follows what the runtime reports of a thread across its turns: token totals and storage failures. */
export class ThreadMonitor {
  readonly #notices: Notice[] = [];
  #total: TokenUsageBreakdown | undefined;
  #totalAtTurnStart: TokenUsageBreakdown | undefined;
  #unlisten: (() => void) | undefined;

  /** `storedTotal` is the token total of a resumed or forked thread. */
  constructor(storedTotal: TokenUsageBreakdown | undefined) {
    this.#total = storedTotal;
  }

  /** The thread's token total before its latest turn. Absent if it had none. */
  get totalAtTurnStart(): TokenUsageBreakdown | undefined {
    return this.#totalAtTurnStart;
  }

  attach(connection: Connection, threadId: string): void {
    this.#unlisten = connection.listen(threadId, { onEvent: (event) => this.#record(event) });
  }

  detach(): void {
    this.#unlisten?.();
  }

  takeNotices(): Notice[] {
    return this.#notices.splice(0);
  }

  #record({ method, params }: ServerNotification): void {
    if (method === 'turn/started') this.#totalAtTurnStart = this.#total;
    if (method === 'thread/tokenUsage/updated') this.#total = params.tokenUsage.total;
    if (method !== 'warning' || !params.message.startsWith(SAVE_FAILURE)) return;
    const message = `The turn is not stored, so a resume may lack it. Free space in CODEX_HOME before you close the thread. Codex said: ${params.message}`;
    this.#notices.push({ code: 'history_not_saved', message });
  }
}
