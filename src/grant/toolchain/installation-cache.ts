/** Every new thread needs the installations, and finding them takes thousands of system calls. */

import { getRealPath } from '../../util/paths.ts';
import { readVersion } from '../../util/trace-path.ts';
import type { ImpliedPaths } from './implied-paths.ts';
import { InstallationFinder } from './installations.ts';

/** Where the search for installations starts. */
export interface SearchRoots {
  readonly programDirectories: readonly string[];
  readonly collections: readonly string[];
  readonly userDataDirectory: string | undefined;
}

interface CacheEntry {
  readonly found: ImpliedPaths;
  readonly prefixes: ReadonlySet<string>;
  /** The state of each entry that the search depended on. */
  readonly fingerprint: string;
}

const MAX_CACHE_ENTRIES = 16;
const cache = new Map<string, CacheEntry>();

/**
 * Adds the installations behind `roots` to `paths`, and returns their prefixes. An earlier result is
 * reused while every entry that it depended on is unchanged, and as trusted or untrusted as it was.
 */
export function openInstallations(paths: ImpliedPaths, roots: SearchRoots): ReadonlySet<string> {
  const getFingerprint = ({ visited }: ImpliedPaths): string =>
    Array.from(visited, (path) =>
      paths.isUntrusted(path) ? 'untrusted' : readVersion(path),
    ).join();
  const isCurrent = ({ found, fingerprint }: CacheEntry): boolean =>
    fingerprint === getFingerprint(found) &&
    found.read.values().every((path) => getRealPath(path) === path);

  const key = JSON.stringify([paths.home, roots]);
  let entry = cache.get(key);
  if (!entry || !isCurrent(entry)) {
    const found = paths.createEmpty();
    const finder = new InstallationFinder(found, roots.userDataDirectory);
    for (const directory of roots.programDirectories) finder.addProgramDirectory(directory);
    for (const directory of roots.collections) finder.addCollection(directory);
    entry = { found, prefixes: finder.prefixes, fingerprint: getFingerprint(found) };
    if (cache.size >= MAX_CACHE_ENTRIES) cache.clear();
    cache.set(key, entry);
  }
  for (const path of entry.found.read) paths.read.add(path);
  paths.addSymlinks(entry.found);
  return entry.prefixes;
}
