import { runGit } from '../util/git.ts';
import { encodePath } from '../util/paths.ts';
import { type Checkout, createTempRepository, type GitContext } from './git.ts';
import type { Change } from './types.ts';

/**
 * Has git write the patch, from two commits in a temporary bare repository. The files enter it as a
 * stream, so none is ever on disk under its name, where git could read it as attributes or a hook.
 */
export async function formatPatch(
  changes: readonly Change[],
  { prefix, usesSha256 }: Checkout,
  { tempDirectory, signal }: GitContext,
): Promise<Uint8Array> {
  if (changes.length === 0) return new Uint8Array();
  await using repository = createTempRepository(tempDirectory, usesSha256);
  const options = [
    `--git-dir=${repository.path}`,
    '-c',
    'fastimport.unpackLimit=0',
    '-c',
    'core.fsync=none',
  ];
  const commits = (['before', 'after'] as const)
    .values()
    .flatMap((side) => streamCommit(side, changes, prefix));
  await runGit(
    [...options, '-c', 'pack.compression=0', 'fast-import', '--quiet', '--depth=0'],
    signal,
    commits,
  );
  return await runGit(
    [...options, 'diff-tree', '-r', '--binary', '--no-renames', 'before', 'after'],
    signal,
  );
}

function* streamCommit(
  side: 'before' | 'after',
  changes: readonly Change[],
  prefix: string,
): Generator<string | Buffer> {
  yield `commit refs/heads/${side}\ncommitter <> 0 +0000\ndata 0\n`;
  for (const { path, [side]: state } of changes) {
    if (!state) continue;
    yield `M ${state.mode} inline ${quotePath(prefix + path)}\ndata ${state.content.length}\n`;
    yield state.content;
    yield '\n';
  }
}

/** A C-style string, in which no byte of a name can end the line or the path. */
function quotePath(path: string): string {
  const escapeByte = (byte: string): string =>
    `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${Buffer.from(encodePath(path))
    .toString('latin1')
    .replace(/[^\w./-]/g, escapeByte)}"`;
}
