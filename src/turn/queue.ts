import type { CodexError } from '../errors.ts';
import type { Session } from '../thread/session.ts';
import { ignore } from '../util/promises.ts';
import { runRequest } from './check.ts';
import type { TurnRequest } from './request.ts';
import { joinTurn } from './run-turn.ts';

/** One task's exclusive use of the thread, and the messages that are joining its turn. */
interface Slot {
  readonly host: TurnRequest | undefined;
  pendingJoins: Promise<unknown>;
  acceptsJoins: boolean;
}

/** Gives a thread to one request at a time, in order. The runtime would merge them into one turn. */
export class TurnQueue {
  readonly #session: Session;
  readonly #slots = new Set<Slot>();
  readonly #requests = new Set<TurnRequest>();
  #tail: Promise<unknown> = Promise.resolve();
  #closeReason: CodexError | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  get isBusy(): boolean {
    return this.#requests.size > 0;
  }

  submit(request: TurnRequest): void {
    if (this.#closeReason) return request.cancel(this.#closeReason);
    const remove = (): unknown => this.#requests.delete(request);
    this.#requests.add(request);
    request.result.then(remove, remove);

    // A joining request also takes a slot, in case the join is refused.
    const joined = this.#tryJoin(request);
    const run = async (): Promise<void> => {
      if (await joined) return;
      request.throwIfCancelled();
      request.resolve(await runRequest(this.#session, request));
    };
    this.runExclusive(() => request.runInContext(run), request).catch((error) =>
      request.fail(error),
    );
  }

  /** Runs `task` once the thread is idle, and holds back later requests until it ends. */
  runExclusive<T>(task: () => Promise<T>, host?: TurnRequest): Promise<T> {
    const slot: Slot = { host, pendingJoins: Promise.resolve(), acceptsJoins: true };
    this.#slots.add(slot);
    const outcome = this.#tail.then(() =>
      this.#closeReason ? Promise.reject(this.#closeReason) : task(),
    );
    this.#tail = outcome.catch(ignore).then(async () => {
      slot.acceptsJoins = false;
      await slot.pendingJoins;
      this.#slots.delete(slot);
    });
    return outcome;
  }

  /** Fails the waiting requests, interrupts the running one, and resolves once the thread is idle. */
  async close(reason: CodexError): Promise<void> {
    this.#closeReason = reason;
    for (const request of this.#requests) request.cancel(reason);
    await this.#tail;
  }

  /** Whether the request needs no turn of its own, because it joined one or failed. */
  async #tryJoin(request: TurnRequest): Promise<boolean> {
    const [slot] = this.#slots;
    const host = request.mayJoin && slot?.acceptsJoins && slot.host;
    if (!host) return false;
    const joined = Promise.allSettled([slot.pendingJoins, host.started])
      .then(() => this.#session.occupy(() => joinTurn(this.#session, request, host)))
      .catch((error) => {
        request.fail(error);
        return true;
      });
    slot.pendingJoins = joined;
    return joined;
  }
}
