import { readlinkSync, readSync, type Stats } from 'node:fs';
import type { Directory } from './directory.ts';
import type { FileState } from './types.ts';

const CHUNK_BYTES = 1024 * 1024;

/** A regular file or a symlink in an open directory. */
export interface FileEntry {
  readonly directory: Directory;
  readonly name: string;
  readonly stats: Stats;
}

/** `undefined` for all that git does not store as a file: a directory, a whiteout, a FIFO, a socket. */
export function findFile(
  directory: Directory | undefined,
  name: string,
  stats = directory?.getStats(name),
): FileEntry | undefined {
  const isStored = stats?.isFile() || stats?.isSymbolicLink();
  return directory && stats && isStored ? { directory, name, stats } : undefined;
}

/** Reads at most `entry.stats.size` bytes, which the caller has checked against its limit. */
export function readFileState({ directory, name, stats }: FileEntry): FileState {
  const content = stats.isSymbolicLink()
    ? readlinkSync(directory.resolve(name), 'buffer')
    : directory.withFile(name, (descriptor) => readChunk(descriptor, stats.size));
  return { mode: getGitMode(stats), content };
}

export function isSameState(first: FileState | undefined, second: FileState | undefined): boolean {
  if (!first || !second) return first === second;
  return first.mode === second.mode && first.content.equals(second.content);
}

/** Whether `entry` has exactly this state. */
export function hasState(entry: FileEntry | undefined, state: FileState | undefined): boolean {
  return (
    entry?.stats.size === state?.content.length && isSameState(entry && readFileState(entry), state)
  );
}

/** Compares in chunks: opening a file for writing copies it to the layer, whatever its size. */
export function isSameFile(first: FileEntry | undefined, second: FileEntry | undefined): boolean {
  if (!first || !second) return first === second;
  const { size } = first.stats;
  if (size !== second.stats.size || getGitMode(first.stats) !== getGitMode(second.stats))
    return false;
  if (first.stats.isSymbolicLink()) return hasState(first, readFileState(second));
  return first.directory.withFile(first.name, (firstDescriptor) =>
    second.directory.withFile(second.name, (secondDescriptor) => {
      for (let offset = 0; offset < size; offset += CHUNK_BYTES) {
        const length = Math.min(CHUNK_BYTES, size - offset);
        if (!readChunk(firstDescriptor, length).equals(readChunk(secondDescriptor, length)))
          return false;
      }
      return true;
    }),
  );
}

function getGitMode(stats: Stats): FileState['mode'] {
  if (stats.isSymbolicLink()) return '120000';
  return stats.mode & 0o100 ? '100755' : '100644';
}

function readChunk(descriptor: number, length: number): Buffer {
  const chunk = Buffer.allocUnsafe(length);
  return chunk.subarray(0, readSync(descriptor, chunk));
}
