import { CliError, EXIT } from '../cli-error.ts';
import type { ThreadsFlags } from '../flags/threads.ts';
import { formatTable, truncateLine } from '../format.ts';
import { type Invocation, withCodex } from '../invocation.ts';
import { print, printJson, printProgress } from '../terminal.ts';
import { showThread } from './show-thread.ts';

/** `hearsay threads`: the ids that --resume takes. */
export function threads(invocation: Invocation<ThreadsFlags>): Promise<number> {
  const [subcommand, threadId] = invocation.args;
  if (subcommand === 'show' && threadId) return showThread(invocation, threadId);
  if (subcommand !== undefined) {
    throw new CliError(
      'invalid_option',
      'Expected `hearsay threads` or `hearsay threads show ID`.',
    );
  }
  const { cwd = '.', all, search, archived, limit, json } = invocation.flags;
  return withCodex(invocation, async (codex) => {
    const rows: string[][] = [];
    const query = { cwd: all ? undefined : cwd, searchTerm: search, archived, limit };
    for await (const thread of codex.listThreads(query)) {
      const { id, name, preview, createdAt, updatedAt } = thread;
      const started = `${new Date(createdAt * 1000).toISOString().slice(0, 16)}Z`;
      if (json) printJson({ id, name, preview, cwd: thread.cwd, createdAt, updatedAt });
      else
        rows.push([id, started, ...(all ? [thread.cwd] : []), truncateLine(name || preview, 60)]);
    }
    for (const line of formatTable(rows)) print(line);
    if (!json && rows.length === 0)
      printProgress(`No threads.${all ? '' : ' --all looks in every directory.'}`);
    return EXIT.ok;
  });
}
