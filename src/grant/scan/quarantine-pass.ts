import { dirname, join } from 'node:path';
import { CodexError } from '../../errors.ts';
import type { Notice } from '../../results.ts';
import { getAncestors, isWithin, isWithinAny } from '../../util/paths.ts';
import { getStats, readSymlink, tracePath } from '../../util/trace-path.ts';
import type { ProtectedPaths } from './protected-paths.ts';
import {
  createQuarantineNotices,
  formatPaths,
  makeListable,
  quarantineEntry,
  restoreSymlink,
  SUFFIX,
} from './quarantine.ts';
import { isInDependency, type ScanResult, TreeScanner } from './tree-scanner.ts';

/** A pass can uncover more work, such as a directory that it has made listable. */
const MAX_PASSES = 8;

/** Where the agent may have written. */
export interface QuarantineScope {
  readonly roots: readonly string[];
  /** The parent of the thread's private directories. */
  readonly scratch: string;
  /** Paths that the agent could not enter. */
  readonly hidden: readonly string[];
}

/** Makes inert what has appeared at a protected path since `snapshot`. Also returns the final scan. */
export async function quarantineNewEntries(
  snapshot: ProtectedPaths,
  scanner: TreeScanner,
  scope: QuarantineScope,
): Promise<{ notices: Notice[]; scan: ScanResult }> {
  const renamed: string[] = [];
  const restored: string[] = [];
  let remaining: string[] = [];
  let cause: unknown;
  const attempt = (path: string, action: (path: string) => void, log?: string[]): void => {
    try {
      action(path);
      log?.push(path);
    } catch (error) {
      cause = error;
    }
  };

  for (let pass = 0; pass < MAX_PASSES; pass++) {
    snapshot.forgetQuarantined();
    for (const [path, target] of snapshot.symlinks) {
      if (!snapshot.isExposed(path) || readSymlink(path) === target) continue;
      if (tracePath(dirname(path)).realPath !== dirname(path)) continue;
      if (getStats(path)) attempt(path, quarantineEntry, renamed);
      attempt(path, () => restoreSymlink(path, target), restored);
    }
    const scan = await scanner.scan(scope.roots, (path) => !snapshot.hasGitEntry(path));
    const unreadable = scan.unreadable.filter(
      (path) => !scope.hidden.includes(path) && getStats(path)?.uid === process.getuid?.(),
    );
    const entries = snapshot.findNewEntries(scan);
    for (const path of scan.symlinks) {
      if (path.endsWith(SUFFIX) || !snapshot.isExposed(path)) continue;
      // The user may have linked to an installed package, but never into the private directories.
      const roots = snapshot.hasSymlink(path) ? [] : scope.roots;
      if (await leadsToUnscannedEntry(path, { ...scope, roots })) entries.set(path, path);
    }
    remaining = [...unreadable, ...entries.keys()];
    if (remaining.length === 0)
      return { notices: createQuarantineNotices(renamed, restored), scan };

    for (let directories = unreadable; directories.length > 0;) {
      const attempted = new Set(directories);
      for (const path of directories) attempt(path, makeListable);
      const nested = await scanner.scan(directories, () => true);
      directories = nested.unreadable.filter((path) => !attempted.has(path));
    }
    // Deepest first, so that no rename invalidates a later path.
    for (const path of [...entries.keys()].sort().reverse())
      attempt(path, () => quarantineEntry(path, entries.get(path)), renamed);
  }
  throw new CodexError(
    'system_error',
    `Could not quarantine ${formatPaths(remaining)}. Inspect these paths before you run git, an editor or an agent in their directories.`,
    { cause },
  );
}

/**
 * The agent can write its private directories and installed packages, where new protected paths are
 * left alone. Returns whether `symlink` makes such a path appear in the checkout.
 */
async function leadsToUnscannedEntry(
  symlink: string,
  { roots, scratch }: QuarantineScope,
): Promise<boolean> {
  const visited = new Set<string>();
  const symlinks = new Set([symlink]);
  for (const path of symlinks) {
    const { realPath, stats } = tracePath(path);
    const isUnscanned =
      isWithin(realPath, scratch) || (isWithinAny(realPath, roots) && isInDependency(realPath));
    if (!stats?.isDirectory() || !isUnscanned || visited.has(realPath)) continue;
    visited.add(realPath);
    const scan = await new TreeScanner([realPath], []).scan([realPath]);
    const enclosingRepositories = getAncestors(realPath)
      .filter((directory) => isWithin(directory, scratch))
      .flatMap((directory) => [join(directory, '.git'), join(directory, 'HEAD')]);
    const found = [scan.gitEntries, scan.gitDirectories, scan.autoLoaded, scan.unreadable];
    if ([...found.flat(), ...enclosingRepositories].some(getStats)) return true;
    for (const nested of scan.symlinks) symlinks.add(nested);
  }
  return false;
}
