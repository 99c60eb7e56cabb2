import { isUtf8 } from 'node:buffer';
import { type Dirent, readdirSync, readFileSync, realpathSync, rmdirSync, statSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, normalize, sep } from 'node:path';
import { tryCall } from './try-call.ts';

/** Linux's flag for a descriptor that needs no permission on the file. Node does not export it. */
export const O_PATH = 0o10000000;
const SMALL_FILE_BYTES = 1024 * 1024;
/** Added to a byte, it gives a lone surrogate, as in Python's `surrogateescape`. */
const ESCAPE_OFFSET = 0xdc00;

/** Whether `path` is `directory` or is inside it. Both are absolute and normalized. */
export function isWithin(path: string, directory: string): boolean {
  return (
    path === directory || path.startsWith(directory.endsWith(sep) ? directory : directory + sep)
  );
}

export function isWithinAny(path: string, directories: readonly string[]): boolean {
  return directories.some((directory) => isWithin(path, directory));
}

/** The directories above `path`, nearest first. */
export function getAncestors(path: string): string[] {
  const ancestors: string[] = [];
  for (let child = path; dirname(child) !== child; child = dirname(child))
    ancestors.push(dirname(child));
  return ancestors;
}

/** `path`, then the directories above it. */
export function getPathAndAncestors(path: string): string[] {
  return [path, ...getAncestors(path)];
}

/** `root`, then each path below it down to `path`. Empty if `path` is outside `root`. */
export function getPathsDownTo(root: string, path: string): string[] {
  return getPathAndAncestors(path)
    .filter((entry) => isWithin(entry, root))
    .reverse();
}

/** The paths of the protected `files` that `allowProtected` does not name. */
export function findRefusedPaths(
  files: readonly { readonly path: string; readonly isProtected: boolean }[],
  allowProtected: readonly string[],
): string[] {
  const allowed = new Set(allowProtected.map(normalize));
  return files.flatMap(({ path, isProtected }) => (isProtected && !allowed.has(path) ? path : []));
}

/** `paths` without those that are inside another. */
export function getOutermostPaths(paths: Iterable<string>): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !getAncestors(path).some((ancestor) => all.has(ancestor)));
}

/** The real path, or `undefined` if `path` cannot be resolved. */
export function getRealPath(path: string): string | undefined {
  return tryCall(() => statSync(path, { throwIfNoEntry: false }) && realpathSync.native(path));
}

/** The real path that `path` will have once it is created. */
export function getFutureRealPath(path: string): string {
  return getRealPath(path) ?? join(getFutureRealPath(dirname(path)), basename(path));
}

export function isDirectory(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

/** The entries of `directory`; none if it cannot be listed. */
export function listEntries(directory: string): Dirent[] {
  return tryCall(() => readdirSync(encodePath(directory), { withFileTypes: true })) ?? [];
}

/** The exact names in `directory`, or `undefined` if it cannot be listed. */
export function listNames(directory: string): string[] | undefined {
  return tryCall(() => readdirSync(encodePath(directory), 'buffer').map(decodePath));
}

/** Call it before creating `paths`. The result removes the directories that are new and empty. */
export function trackNewDirectories(paths: readonly string[]): () => void {
  const missing = paths.flatMap(getPathAndAncestors).filter((path) => !getRealPath(path));
  return () => {
    for (const directory of missing.sort().reverse()) tryCall(() => rmdirSync(directory));
  };
}

/** Reads a file that an agent may have written. A FIFO or a huge file must not block the host. */
export function readSmallFile(path: string): Buffer | undefined {
  const rawPath = encodePath(path);
  const stats = tryCall(() => statSync(rawPath, { throwIfNoEntry: false }));
  const isSmall = stats?.isFile() && stats.size <= SMALL_FILE_BYTES;
  return isSmall ? tryCall(() => readFileSync(rawPath)) : undefined;
}

/** The text of a file that {@link readSmallFile} reads, and otherwise the empty string. */
export function readSmallText(path: string): string {
  return readSmallFile(path)?.toString() ?? '';
}

/** Decodes a path without loss. In a name that is not UTF-8, each non-ASCII byte is escaped. */
export function decodePath(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const escapeByte = (byte: string): string =>
    String.fromCharCode(ESCAPE_OFFSET + byte.charCodeAt(0));
  return bytes.toString('latin1').replace(/[^/]+/g, (name) => {
    const nameBytes = Buffer.from(name, 'latin1');
    return isUtf8(nameBytes) ? nameBytes.toString() : name.replace(/[\x80-\xff]/g, escapeByte);
  });
}

/** The argument for `node:fs` that names a path from {@link decodePath}. */
export function encodePath(path: string): string | Buffer {
  if (path.isWellFormed()) return path;
  return Buffer.concat(
    Array.from(path, (character) =>
      character.isWellFormed()
        ? Buffer.from(character)
        : Buffer.of(character.charCodeAt(0) - ESCAPE_OFFSET),
    ),
  );
}

/**
 * Removes the relative and missing entries of a `PATH` for programs that run outside the sandbox.
 * A grant keeps the directories that exist read-only, but the agent could create a missing one.
 */
export function filterSearchPath(searchPath: string): string {
  const directories = searchPath
    .split(delimiter)
    .flatMap((path) => (isAbsolute(path) && getRealPath(path)) || []);
  // An empty PATH would search the working directory.
  return [...new Set(directories)].join(delimiter) || '/dev/null';
}
