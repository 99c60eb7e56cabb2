import { setTimeout as sleep } from 'node:timers/promises';
import { CodexError } from '../../index.ts';
import { getBackoffMs } from '../../util/backoff.ts';
import { formatDuration } from '../format.ts';
import { printWarning } from '../terminal.ts';

const BASE_DELAY_MS = 1000;
const MAX_DELAY_MS = 60_000;
/** These retries span over three minutes, which outlasts a per-minute limit. */
const MAX_RATE_LIMIT_RETRIES = 8;
const MAX_RETRIES = 2;

/** Retries model calls. A rate limit or a `Retry-After` is account-wide, so it pauses all calls. */
export class RetryScheduler {
  readonly #signal: AbortSignal;
  #pausedUntil = 0;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** `call` must be idempotent. */
  async run<T>(call: () => Promise<T>): Promise<T> {
    for (let retryIndex = 0; ; retryIndex++) {
      while (Date.now() < this.#pausedUntil) {
        // The jitter keeps the paused calls from resuming simultaneously.
        await this.#sleep((this.#pausedUntil - Date.now()) * (1 + Math.random() / 2));
      }
      try {
        return await call();
      } catch (error) {
        if (!(error instanceof CodexError) || !error.retryable || error.code === 'timeout') {
          throw error;
        }
        const { code, retryAfterMs = 0 } = error;
        const isRateLimited = code === 'rate_limited';
        if (retryIndex >= (isRateLimited ? MAX_RATE_LIMIT_RETRIES : MAX_RETRIES)) throw error;
        const delayMs = Math.min(getBackoffMs(retryIndex, BASE_DELAY_MS), MAX_DELAY_MS);
        if (isRateLimited || retryAfterMs) this.#pause(Math.max(delayMs, retryAfterMs));
        else if (code !== 'invalid_output') await this.#sleep(delayMs);
      }
    }
  }

  #pause(ms: number): void {
    if (Date.now() >= this.#pausedUntil)
      printWarning(`Rate limited. Waiting ${formatDuration(ms)}.`);
    this.#pausedUntil = Math.max(this.#pausedUntil, Date.now() + ms);
  }

  #sleep(ms: number): Promise<void> {
    return sleep(Math.min(ms, MAX_DELAY_MS), undefined, { signal: this.#signal });
  }
}
