import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, isAbsolute, join, sep } from 'node:path';
import { decodePath, encodePath } from './paths.ts';
import { tryCall } from './try-call.ts';

/** Linux's limit on the symlinks in one lookup. */
const MAX_SYMLINKS = 40;

/** The directory entries that decide what a path refers to. */
export interface PathTrace {
  /** The real path and the target of each symlink that the lookup follows, in order. */
  readonly symlinks: readonly (readonly [path: string, target: string])[];
  /** Where the lookup ends, or will end once the missing entries are created. */
  readonly realPath: string;
  /** The status of `realPath`, if it exists. */
  readonly stats: Stats | undefined;
}

/** Looks up an absolute `path` as the kernel does: `..` applies after the symlinks before it. */
export function tracePath(path: string, getTarget = readSymlink): PathTrace {
  const symlinks: [string, string][] = [];
  const pending = path.split(sep).reverse();
  let realPath: string = sep;
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    realPath = join(realPath, name);
    const target = getTarget(realPath);
    if (target === undefined) continue;
    symlinks.push([realPath, target]);
    if (symlinks.length > MAX_SYMLINKS) return { symlinks, realPath, stats: undefined };
    realPath = isAbsolute(target) ? sep : dirname(realPath);
    pending.push(...target.split(sep).reverse());
  }
  return { symlinks, realPath, stats: getStats(realPath) };
}

/** The target of the symlink at `path`, if there is one. */
export function readSymlink(path: string): string | undefined {
  if (!getStats(path)?.isSymbolicLink()) return undefined;
  return decodePath(readlinkSync(encodePath(path), 'buffer'));
}

/** The status of the entry at `path`, not of its target, if the entry can be reached. */
export function getStats(path: string): Stats | undefined {
  return tryCall(() => lstatSync(encodePath(path), { throwIfNoEntry: false }));
}

/** Changes whenever the entry is written or replaced. No unprivileged process can set `ctime`. */
export function getVersion({ dev, ino, size, ctimeMs }: Stats): string {
  return `${dev}:${ino}:${size}:${ctimeMs}`;
}

/** `path` relative to `directory`, with its `..` segments kept for {@link tracePath}. */
export function appendPath(directory: string, path: string): string {
  return isAbsolute(path) ? path : `${directory}${sep}${path}`;
}

/** A value that changes with the entry at `path`. `undefined` if there is none. */
export function readVersion(path: string): string | undefined {
  const stats = getStats(path);
  return stats && getVersion(stats);
}
