/** The changes that make the agent's files inert. They run on the host, and delete nothing. */

import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  openSync,
  renameSync,
  symlinkSync,
} from 'node:fs';
import { basename, dirname, relative } from 'node:path';
import type { Notice } from '../../results.ts';
import { encodePath, getOutermostPaths, listNames, O_PATH } from '../../util/paths.ts';
import { getStats, readSymlink, tracePath } from '../../util/trace-path.ts';

/** Ends the name of each quarantined entry. */
export const SUFFIX = '.quarantined';
const MAX_STEM_BYTES = 200;
const MAX_LISTED_PATHS = 20;

/**
 * Renames the entry at the real path `path` so that nothing loads it. If it is inside `protectedPath`,
 * where any name may be loaded, it moves next to that directory.
 */
export function quarantineEntry(path: string, protectedPath = path): void {
  const parent = dirname(protectedPath);
  const name = relative(parent, path).replaceAll('/', '-');
  // The agent could otherwise choose a name that leaves no room for the suffix.
  const stem = Buffer.byteLength(name) > MAX_STEM_BYTES ? randomUUID() : name;
  withWritableDirectory(dirname(path), (from) =>
    withWritableDirectory(parent, (to) => {
      const isTaken = getStats(`${to}/${stem}${SUFFIX}`) !== undefined;
      const target = `${to}/${stem}${isTaken ? `.${randomUUID().slice(0, 8)}` : ''}${SUFFIX}`;
      renameSync(encodePath(`${from}/${basename(path)}`), encodePath(target));
    }),
  );
}

/** Whether `directory` holds a quarantined entry with this inode number. */
export function isQuarantined(directory: string, inode: number | undefined): boolean {
  return (listNames(directory) ?? []).some(
    (name) => name.endsWith(SUFFIX) && getStats(`${directory}/${name}`)?.ino === inode,
  );
}

/** Creates the symlink at the real path `path` again. */
export function restoreSymlink(path: string, target: string): void {
  withWritableDirectory(dirname(path), (directory) =>
    symlinkSync(encodePath(target), encodePath(`${directory}/${basename(path)}`)),
  );
}

/** Gives the owner permission to list a directory, so that the agent cannot hide files in it. */
export function makeListable(directory: string): void {
  withDirectory(directory, (handle, mode) => chmodSync(encodePath(handle), mode | 0o500));
}

function withWritableDirectory(directory: string, action: (handle: string) => void): void {
  withDirectory(directory, (handle, mode) => {
    if ((mode & 0o300) === 0o300) return action(handle);
    chmodSync(encodePath(handle), mode | 0o300);
    try {
      action(handle);
    } finally {
      chmodSync(encodePath(handle), mode);
    }
  });
}

/**
 * A background command could replace `directory` with a symlink, to direct `action` outside the grant.
 * So on Linux `handle` names an open descriptor, whose real path is verified.
 */
function withDirectory(directory: string, action: (handle: string, mode: number) => void): void {
  const isLinux = process.platform === 'linux';
  const flags = constants.O_DIRECTORY | (isLinux ? O_PATH : 0);
  using stack = new DisposableStack();
  const descriptor = stack.adopt(openSync(encodePath(directory), flags), closeSync);
  const handle = isLinux ? `/proc/self/fd/${descriptor}` : directory;
  const realPath = isLinux ? readSymlink(handle) : tracePath(directory).realPath;
  if (realPath !== directory) throw new Error(`${JSON.stringify(directory)} is now a symlink`);
  action(handle, fstatSync(descriptor).mode & 0o7777);
}

/** Tells the caller which paths were renamed, and which symlinks were restored. */
export function createQuarantineNotices(renamed: string[], restored: string[]): Notice[] {
  const messages = [
    renamed.length > 0 &&
      `Added the suffix ${SUFFIX} to ${formatPaths(getOutermostPaths(renamed))}, which git, an editor or an agent would load outside the sandbox. To let the agent create such a path, name it in grant.write.`,
    restored.length > 0 &&
      `Restored the read-only symlinks ${formatPaths(restored)}, which the agent had removed or replaced.`,
  ];
  return messages.flatMap((message) => (message ? { code: 'path_quarantined', message } : []));
}

/** The agent chooses these names, so they are quoted. */
export function formatPaths(paths: readonly string[]): string {
  const listed = paths.toSorted().slice(0, MAX_LISTED_PATHS);
  const omittedCount = paths.length - listed.length;
  const quoted = listed.map((path) => JSON.stringify(path)).join(', ');
  return omittedCount > 0 ? `${quoted} and ${omittedCount} more` : quoted;
}
