import { addAbortListener } from 'node:events';
import { Codex, type CodexOptions } from '../index.ts';
import { CliError } from './cli-error.ts';
import type { CommonFlags } from './flags/shared.ts';
import { formatDuration } from './format.ts';

/** One invocation of a command: its operands and parsed flags. */
export interface Invocation<Flags = unknown> {
  readonly args: string[];
  readonly flags: Flags & CommonFlags;
  /** Aborted with a {@link CliError} by a signal, a closed pipe or a timeout. */
  readonly controller: AbortController;
}

/** Runs `task` with a client. Aborting the invocation closes the client, which ends its turns. */
export async function withCodex<T>(
  { flags, controller: { signal } }: Invocation,
  task: (codex: Codex) => Promise<T>,
  options: CodexOptions = {},
): Promise<T> {
  signal.throwIfAborted();
  const { codexPath, profile, config } = flags;
  await using codex = new Codex({ codexPath, profile, config, ...options });
  using _ = addAbortListener(signal, () => void codex.close());
  return await task(codex);
}

/** Applies --timeout to the whole command, including the wait for standard input. */
export function startTimeout({ flags: { timeout }, controller }: Invocation): void {
  if (timeout === undefined) return;
  const message = `Timed out after ${formatDuration(timeout)} (--timeout).`;
  setTimeout(() => controller.abort(new CliError('timeout', message)), timeout).unref();
}
