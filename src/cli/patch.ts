/** `--patch`: writes a thread's changes to a file, and summarizes them. */
import { accessSync, constants, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { getErrorMessage } from '../errors.ts';
import type { ChangedFile, Changes, Thread } from '../index.ts';
import { findRefusedPaths } from '../util/paths.ts';
import { CliError } from './cli-error.ts';
import type { RunFlags } from './flags/run.ts';
import { formatCount } from './format.ts';
import { isInteractive, printProgress, printWarning } from './terminal.ts';

const STATUS_LETTERS = { added: 'A', modified: 'M', deleted: 'D' };

/** Fails before the model works, whose changes would otherwise be lost. */
export function assertPatchWritable(path: string): void {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!path || stats?.isDirectory()) throw new Error('Expected the path of a file.');
    accessSync(stats ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw new CliError(
      'invalid_option',
      `Cannot write --patch ${JSON.stringify(path)}. ${getErrorMessage(error)}`,
    );
  }
}

/** With --patch, writes the patch, also an empty one, and returns its files. */
export async function savePatch(
  thread: Thread,
  { patch: path, quiet }: RunFlags,
): Promise<readonly ChangedFile[] | undefined> {
  if (path === undefined) return undefined;
  // A failure below must not leave the patch of an earlier run.
  await writeFile(path, '');
  const changes = await thread.getChanges();
  await writeFile(path, changes.patch);
  if (changes.files.length === 0) printWarning(`The agent changed no file, so ${path} is empty.`);
  else if (isInteractive && !quiet) printSummary(changes, path);
  return changes.files;
}

/** The message for the protected paths that --allow-protected does not name, if there are any. */
export function describeProtectedPaths(
  files: readonly ChangedFile[],
  { allowProtected = [] }: RunFlags,
): string | undefined {
  const paths = findRefusedPaths(files, allowProtected).map((path) => JSON.stringify(path));
  if (paths.length === 0) return undefined;
  return `The patch changes protected paths: ${paths.join(', ')}. Review it, or name each with --allow-protected.`;
}

function printSummary({ files, patch }: Changes, patchPath: string): void {
  const lineCounts = countLines(patch);
  for (const [index, { path, status, isProtected }] of files.entries()) {
    // A name with a line break could otherwise forge a row.
    const name = /^[\w./@+-]+$/.test(path) ? path : JSON.stringify(path);
    const row = `${STATUS_LETTERS[status]} ${name}  ${lineCounts[index]}`;
    printProgress(isProtected ? `${row}  protected` : row, isProtected ? 'yellow' : undefined);
  }
  printProgress(`${formatCount(files.length, 'file')} changed, in ${patchPath}`, 'bold');
}

/** For each file, text such as `+3 -1`. A file whose type changed has two diffs with one header. */
function countLines(patch: Uint8Array): string[] {
  const diffs = `\n${Buffer.from(patch).toString('latin1')}`.split('\ndiff --git ').slice(1);
  const byHeader = Map.groupBy(diffs, (diff) => diff.slice(0, diff.indexOf('\n')));
  return Array.from(byHeader.values(), (fileDiffs) => {
    if (fileDiffs.some((diff) => diff.includes('\nGIT binary patch\n'))) return 'binary';
    const hunks = fileDiffs.flatMap((diff) => diff.split('\n@@ ').slice(1)).join('');
    return ['+', '-'].map((sign) => `${sign}${hunks.split(`\n${sign}`).length - 1}`).join(' ');
  });
}
