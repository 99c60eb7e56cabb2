import { AsyncLocalStorage } from 'node:async_hooks';
import { CodexError, toCodexError } from '../errors.ts';
import { assertType, TIMEOUT } from './option-types.ts';
import { createDeferred } from './promises.ts';

/** The two ways to cancel a call. */
export interface CallOptions {
  /** Ends the call with the error code `aborted`. */
  signal?: AbortSignal;
  /** Ends the call with the error code `timeout`. Time spent in a queue counts. */
  timeoutMs?: number;
}

/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Calls `cancel` when the caller's signal or timeout fires. Returns the function that disarms both. */
export function onCancel(
  { signal, timeoutMs }: CallOptions,
  cancel: (error: CodexError) => void,
): () => void {
  if (timeoutMs !== undefined) assertType('timeoutMs', timeoutMs, TIMEOUT);
  const abort = (): void =>
    cancel(new CodexError('aborted', 'The call was aborted.', { cause: signal?.reason }));
  const expire = (): void =>
    cancel(new CodexError('timeout', `The call did not finish within ${timeoutMs} ms.`));

  // Listeners that `cancel` triggers run in the context of this call, whoever fires the signal.
  if (signal) cancel = AsyncLocalStorage.bind(cancel);
  const timer = timeoutMs && setTimeout(expire, Math.min(timeoutMs, MAX_TIMER_MS));
  // A derived signal, so that hundreds of calls can share the caller's without a leak warning.
  const derived = signal && AbortSignal.any([signal]);
  if (derived?.aborted) abort();
  else derived?.addEventListener('abort', abort);
  return () => {
    clearTimeout(timer);
    derived?.removeEventListener('abort', abort);
  };
}

/** Runs `task` until the caller's signal or timeout fires, and tells the task when it does. */
export async function withTimeout<T>(
  options: CallOptions,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const cancelled = createDeferred<never>();
  const disarm = onCancel(options, (error) => {
    cancelled.reject(error);
    controller.abort(error);
  });
  try {
    controller.signal.throwIfAborted();
    return await Promise.race([cancelled.promise, task(controller.signal)]);
  } catch (error) {
    throw error instanceof CodexError ? error : toCodexError(error);
  } finally {
    disarm();
  }
}
