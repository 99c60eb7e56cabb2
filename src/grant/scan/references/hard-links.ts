import { join } from 'node:path';
import { getOutermostPaths, listEntries } from '../../../util/paths.ts';
import { getStats } from '../../../util/trace-path.ts';

/** Git and package managers link their files by the thousand, and only to their own stores. */
const STORE = /\/(\.git|node_modules|site-packages)$/;

/** The other names of `files` in `roots`. A mount covers one name only. Most calls list nothing. */
export function findHardLinks(files: readonly string[], roots: readonly string[]): string[] {
  const inodes = new Set(
    files.flatMap((file) => (file.includes('/node_modules/') ? [] : (getLinkedInode(file) ?? []))),
  );
  const hardLinks: string[] = [];
  const directories = inodes.size > 0 ? getOutermostPaths(roots) : [];
  for (const directory of directories) {
    for (const entry of listEntries(directory)) {
      const path = join(directory, entry.name);
      if (entry.isDirectory() && !STORE.test(path)) directories.push(path);
      else if (entry.isFile() && inodes.has(getLinkedInode(path) ?? '')) hardLinks.push(path);
    }
  }
  return hardLinks;
}

function getLinkedInode(path: string): string | undefined {
  const stats = getStats(path);
  return stats?.isFile() && stats.nlink > 1 ? `${stats.dev}:${stats.ino}` : undefined;
}
