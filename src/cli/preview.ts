import { resolve } from 'node:path';
import type { ExternalMessage, TurnPreview } from '../index.ts';
import { trackNewDirectories } from '../util/paths.ts';
import type { GrantFlags } from './flags/shared.ts';
import { describeAccess, formatCount, indent } from './format.ts';
import { print, showNotices } from './terminal.ts';

const SHOWN_LINES = 8;
const SHOWN_CHARS = 800;

/** Runs `task`, then removes the empty write directories that starting a thread created. */
export async function withDirectoryCleanup<T>(
  { cwd = '.', write = [] }: GrantFlags,
  task: () => Promise<T>,
): Promise<T> {
  using stack = new DisposableStack();
  stack.defer(trackNewDirectories(write.map((path) => resolve(cwd, path))));
  return await task();
}

/** Prints the output of --dry-run. */
export function printPreview(preview: TurnPreview, check: string | undefined): void {
  const printSection = (heading: string, body: string): void => {
    print(`\n${heading}`, 'bold');
    print(indent(body));
  };
  print('Dry run: no model was called, and nothing was stored.');
  printSection(
    'Model',
    `${preview.model}, from ${preview.modelProvider} (${preview.delivery} delivery)`,
  );
  for (const item of preview.user) {
    if (item.type === 'text') printSection('Instruction, with your authority', item.text);
  }
  for (const message of preview.messages) {
    const name = [message.namespace, message.toolName].filter(Boolean).join('.');
    printSection(
      `Data, with no authority, as the output of the tool ${name}`,
      describeContent(message),
    );
  }
  if (preview.outputSchema) printSection('Schema, as sent', JSON.stringify(preview.outputSchema));
  printSection('Access', describeAccess(preview.access));
  if (check !== undefined) printSection('Check, under the same access', check);
  showNotices(preview.notices);
}

function describeContent({ content }: ExternalMessage): string {
  if (typeof content !== 'string') return '[an image]';
  const start = content.slice(0, SHOWN_CHARS).split(/\r?\n/, SHOWN_LINES).join('\n');
  return `${start.trimEnd()}\n[${formatCount(Buffer.byteLength(content), 'byte')} as sent]`;
}
