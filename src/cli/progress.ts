import { resolve } from 'node:path';
import type { Turn, TurnResult } from '../index.ts';
import { Activity } from '../mcp/activity.ts';
import type { RunFlags } from './flags/run.ts';
import { formatCount, formatDuration, truncateLine } from './format.ts';
import { printJson, printProgress, setStatus } from './terminal.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const LINE_CHARS = 300;

/** Shows a spinner with the text from `describe` and the elapsed time. */
export function showSpinner(describe: () => string): void {
  const start = Date.now();
  setStatus(() => {
    const elapsed = Date.now() - start;
    const frame = SPINNER[Math.floor(elapsed / 100) % SPINNER.length];
    return `${frame} ${describe()} · ${formatDuration(elapsed)}`;
  });
}

/** Prints the progress and, under --events, the events of `turn`, and returns its result. */
export async function streamProgress(
  turn: Turn<unknown>,
  { cwd = '.', quiet, events, check }: RunFlags,
): Promise<TurnResult<unknown>> {
  const activity = new Activity(resolve(cwd));
  let tokens = 0;
  let earlierTokens: number | undefined;
  let phase = 'working';
  if (!quiet) showSpinner(() => (tokens ? `${phase} · ${formatCount(tokens, 'token')}` : phase));
  try {
    for await (const event of turn.stream()) {
      if (event.method === 'thread/tokenUsage/updated') {
        const { total, last } = event.params.tokenUsage;
        earlierTokens ??= total.totalTokens - last.totalTokens; // Those of the thread's earlier turns.
        tokens = total.totalTokens - earlierTokens;
      }
      if (event.method === 'turn/started' && phase === 'checking') {
        if (!quiet) printProgress('check failed; trying again', 'yellow');
        phase = 'working';
      }
      if (event.method === 'turn/completed' && check && event.params.turn.status === 'completed')
        phase = 'checking';
      // Raw events are on only for the progress lines, and repeat the other events.
      if (events && !event.method.startsWith('rawResponse')) printJson(event);
      const line = !quiet && activity.describe(event);
      if (line) printProgress(truncateLine(line, LINE_CHARS), 'dim');
    }
  } finally {
    setStatus(undefined);
  }
  return turn.run();
}
