import { basename, dirname, join } from 'node:path';
import {
  getAncestors,
  getPathAndAncestors,
  isWithin,
  isWithinAny,
  listNames,
} from '../../util/paths.ts';
import { getStats, type PathTrace, readSymlink, tracePath } from '../../util/trace-path.ts';
import { AUTO_LOADED_CHILDREN, isAutoLoadedName } from './auto-loaded.ts';
import { isQuarantined } from './quarantine.ts';
import { createScanResult, type ScanResult } from './tree-scanner.ts';

/**
 * The paths that code outside the sandbox runs or trusts, as they were before the agent's work. Those
 * that exist are mounted read-only. No mount protects a missing path or a symlink, so those are
 * compared with this snapshot afterwards. A watchdog gets a structured clone, which lacks `#` fields.
 */
export class ProtectedPaths {
  /** The real paths of the existing files and directories. */
  readonly existing = new Set<string>();
  /** The target of each symlink that leads to a protected path. */
  readonly symlinks = new Map<string, string>();
  private readonly inodes = new Map<string, number | undefined>();
  private readonly workspace: string;
  private readonly write: readonly string[];
  /** Where `paths` lead, whether or not an entry is there. */
  private readonly realPaths: Set<string>;
  #ancestors: Set<string> | undefined;
  private readonly paths: Set<string>;
  private readonly scannedSymlinks: ReadonlySet<string>;
  /** The protected paths that `grant.write` names. */
  private readonly exempt: readonly string[];

  /** `write` has every path of `grant.write`, also those inside another. */
  constructor(scan: ScanResult, references: string[], workspace: string, write: readonly string[]) {
    this.workspace = workspace;
    this.write = write;
    this.scannedSymlinks = new Set(scan.symlinks);
    const traces = new Map<string, PathTrace>();
    const addPaths = (paths: string[]): void => {
      for (const path of paths) traces.set(path, tracePath(path));
    };
    const getRealPaths = (): Set<string> =>
      new Set(traces.values().map(({ realPath }) => realPath));

    addPaths([...listScannedPaths(scan), ...scan.gitDirectories, ...references]);
    // What a symlink in a protected directory points to is loaded with that directory.
    const loaded = getRealPaths();
    const isLoaded = (path: string): boolean => loaded.has(path) && !isWithin(workspace, path);
    addPaths(scan.symlinks.filter((path) => getAncestors(path).some(isLoaded)));

    const realPaths = getRealPaths();
    this.paths = new Set(traces.keys());
    this.realPaths = realPaths;
    this.exempt = write.filter(
      (path) => path !== workspace && (realPaths.has(path) || hasProtectedName(path)),
    );
    for (const trace of traces.values()) {
      for (const [path, target] of trace.symlinks) this.symlinks.set(path, target);
      for (const path of this.#getEntries(trace)) {
        const target = readSymlink(path);
        if (target === undefined) this.existing.add(path);
        else this.symlinks.set(path, target);
      }
    }
    for (const path of [...this.existing, ...this.symlinks.keys()])
      this.inodes.set(path, getStats(path)?.ino);
  }

  /** Gives a structured clone its methods again. */
  static revive(clone: ProtectedPaths): ProtectedPaths {
    return Object.assign(new ProtectedPaths(createScanResult(), [], '/', []), clone);
  }

  /** Whether the scan of the snapshot found this symlink. */
  hasSymlink(path: string): boolean {
    return this.scannedSymlinks.has(path);
  }

  /**
   * Forgets the entries that another thread has quarantined since the snapshot. They were that
   * thread's agent's, so they must not be restored, or excuse a new entry at the same path.
   */
  forgetQuarantined(): void {
    for (const [path, inode] of this.inodes) {
      if (getStats(path)?.ino === inode || !isQuarantined(dirname(path), inode)) continue;
      this.existing.delete(path);
      this.symlinks.delete(path);
    }
  }

  /** Whether a file or a symlink at this real path would be loaded, or would redirect what is. */
  isLoaded(path: string): boolean {
    const isLoadedEntry = (entry: string): boolean =>
      this.realPaths.has(entry) && !isWithin(this.workspace, entry);
    this.#ancestors ??= new Set(this.realPaths.values().flatMap(getAncestors));
    if (isWithin(this.workspace, path)) return false;
    return (
      this.symlinks.has(path) ||
      this.#ancestors.has(path) ||
      getPathAndAncestors(path).some(isLoadedEntry)
    );
  }

  /** Whether the snapshot has this `.git` entry. */
  hasGitEntry(path: string): boolean {
    return this.paths.has(path) && (this.existing.has(path) || this.#isExempt(path));
  }

  /** Whether the agent can replace the entry at this real path, and was not granted to. */
  isExposed(path: string): boolean {
    if (!isWithinAny(path, this.write) || this.#isExempt(path)) return false;
    return !getPathAndAncestors(path).some((entry) => this.existing.has(entry));
  }

  /**
   * The entries that have appeared at a protected path since the snapshot, each with that path. The
   * two differ in a protected directory of which `grant.write` names a part.
   */
  findNewEntries(scan: ScanResult): Map<string, string> {
    const entries = new Map<string, string>();
    for (const path of this.paths.union(new Set(listScannedPaths(scan)))) {
      const trace = tracePath(path);
      const [newSymlink] =
        trace.symlinks.find(
          ([symlink, target]) => this.symlinks.get(symlink) !== target && this.isExposed(symlink),
        ) ?? [];
      if (newSymlink) entries.set(newSymlink, newSymlink);
      for (const entry of newSymlink ? [] : this.#getEntries(trace))
        if (!this.symlinks.has(entry) && this.isExposed(entry)) entries.set(entry, trace.realPath);
    }
    return entries;
  }

  #isExempt(path: string): boolean {
    return isWithinAny(path, this.exempt);
  }

  /** The existing entries that protect the end of `trace`, leaving out what `grant.write` names. */
  #getEntries({ realPath, stats }: PathTrace): string[] {
    if (!stats || stats.isSymbolicLink() || this.#isExempt(realPath)) return [];
    if (isWithin(this.workspace, realPath) || this.write.includes(realPath)) return [];
    if (!stats.isDirectory()) return [realPath];
    const names = listNames(realPath);
    // An empty directory is inert, and may be a mount point of a running sandbox.
    if (names?.length === 0) return [];
    if (!names || !this.write.some((path) => isWithin(path, realPath))) return [realPath];
    return names.flatMap((name) => {
      const path = join(realPath, name);
      const trace = tracePath(path);
      return trace.realPath === path ? this.#getEntries(trace) : path;
    });
  }
}

/** Without its `HEAD`, git does not take a directory for a repository. */
function listScannedPaths({ gitEntries, gitDirectories, autoLoaded }: ScanResult): string[] {
  return [...gitEntries, ...autoLoaded, ...gitDirectories.map((path) => join(path, 'HEAD'))];
}

/** Whether the last segments of `path` make it protected, even if it does not exist yet. */
function hasProtectedName(path: string): boolean {
  const [parent, name] = [basename(dirname(path)), basename(path)];
  const isLoadedChild = AUTO_LOADED_CHILDREN.get(parent)?.includes(name) ?? false;
  return name.endsWith('.git') || isAutoLoadedName(name) || isLoadedChild;
}
