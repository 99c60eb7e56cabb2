import { setTimeout as sleep } from 'node:timers/promises';

/** When and how often {@link retryWithBackoff} repeats a task. */
export interface RetryOptions {
  readonly baseMs: number;
  readonly maxRetries: number;
  shouldRetry(error: unknown): boolean;
}

/** The delay before retry number `retryIndex`: exponential, with up to 100% of jitter added. */
export function getBackoffMs(retryIndex: number, baseMs: number): number {
  return baseMs * 2 ** retryIndex * (1 + Math.random());
}

/** Runs `task` until it succeeds, or throws an error that is not retried. */
export async function retryWithBackoff<T>(
  task: () => Promise<T>,
  { baseMs, maxRetries, shouldRetry }: RetryOptions,
): Promise<T> {
  for (let retryIndex = 0; ; retryIndex++) {
    try {
      return await task();
    } catch (error) {
      if (retryIndex === maxRetries || !shouldRetry(error)) throw error;
      await sleep(getBackoffMs(retryIndex, baseMs));
    }
  }
}
