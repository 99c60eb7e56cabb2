import type { protocol } from '../../index.ts';
import { EXIT, toThreadError } from '../cli-error.ts';
import { indent } from '../format.ts';
import { type Invocation, withCodex } from '../invocation.ts';
import { print, printJson } from '../terminal.ts';

/** `hearsay threads show ID`: prints a stored thread without resuming it. */
export function showThread(invocation: Invocation, id: string): Promise<number> {
  return withCodex(invocation, async (codex) => {
    const thread = await codex.readThread(id).catch((error) => {
      throw toThreadError(error, `Cannot read thread ${JSON.stringify(id)}`);
    });
    if (invocation.flags.json) {
      printJson(thread);
      return EXIT.ok;
    }
    print(`Thread ${thread.id} in ${thread.cwd}`);
    for (const [index, { status, items }] of thread.turns.entries()) {
      print(`\nTurn ${index + 1} (${status})`, 'bold');
      for (const [heading, body] of items.map((item) => describeItem(item))) {
        print(heading, 'bold');
        // Only headings start in column 0, so that content cannot imitate one.
        if (body) print(indent(body));
      }
    }
    return EXIT.ok;
  });
}

function describeItem(item: protocol.ThreadItem): [heading: string, body?: string] {
  switch (item.type) {
    case 'userMessage':
      return ['Instruction', joinParts(item.content)];
    case 'functionCallOutput': {
      const { name, output } = item;
      const heading = `Data from ${JSON.stringify(name)}`;
      return [heading, typeof output === 'string' ? output : joinParts(output)];
    }
    case 'agentMessage':
      return [item.phase === 'commentary' ? 'Commentary' : 'Answer', item.text];
    case 'commandExecution':
      return [
        `Command (exit code ${item.exitCode ?? 'unknown'})`,
        `$ ${item.command}\n${item.aggregatedOutput ?? ''}`,
      ];
    case 'fileChange':
      return [`File change (${item.status})`, item.changes.map(({ path }) => path).join('\n')];
    default:
      return [`[${item.type}]`];
  }
}

function joinParts(parts: readonly { type: string; text?: string }[]): string {
  return parts.map(({ type, text }) => text ?? `[${type}]`).join('\n');
}
