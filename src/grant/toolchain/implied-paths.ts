import { isAbsolute } from 'node:path';
import { isWithin, isWithinAny } from '../../util/paths.ts';
import { type PathTrace, tracePath } from '../../util/trace-path.ts';

/** Every sandbox shows these. */
export const SYSTEM_DIRECTORIES = [
  ...['/usr', '/etc', '/bin', '/sbin', '/lib', '/lib64'],
  ...['/nix/store', '/run/current-system/sw'],
];

/** Collects the host's paths that a grant opens without naming them. */
export class ImpliedPaths {
  /** Real paths, read-only. */
  readonly read = new Set<string>();
  /** The target of each symlink on the way to those paths. */
  readonly symlinks = new Map<string, string>();
  /** Every entry that a lookup has depended on, whether or not it exists. */
  readonly visited = new Set<string>();
  readonly home: string;
  readonly #untrusted: readonly string[];

  /** Nothing is opened in, or by way of, the `untrusted` directories. */
  constructor(home: string, untrusted: readonly string[]) {
    this.home = home;
    this.#untrusted = untrusted;
  }

  /**
   * Looks up `path`. Returns `undefined` if it is missing, contains the
   * home directory, or passes through an untrusted directory, where a symlink could lead anywhere.
   */
  trace(path: string): PathTrace | undefined {
    if (!isAbsolute(path)) return undefined;
    const trace = tracePath(path);
    const visited = [trace.realPath, ...trace.symlinks.map(([symlink]) => symlink)];
    for (const entry of visited) this.visited.add(entry);
    if (!trace.stats || isWithin(this.home, trace.realPath)) return undefined;
    return visited.some((entry) => this.isUntrusted(entry)) ? undefined : trace;
  }

  /** As {@link trace}, and records the symlinks on the way. */
  resolve(path: string): PathTrace | undefined {
    const trace = this.trace(path);
    if (trace) this.addSymlinks(trace);
    return trace;
  }

  /** Makes `path` readable, and returns its real path, if {@link trace} accepts it. */
  open(path: string): string | undefined {
    const realPath = this.resolve(path)?.realPath;
    if (realPath && !isWithinAny(realPath, SYSTEM_DIRECTORIES)) this.read.add(realPath);
    return realPath;
  }

  /** An empty collection with the same home and untrusted directories. */
  createEmpty(): ImpliedPaths {
    return new ImpliedPaths(this.home, this.#untrusted);
  }

  addSymlinks({ symlinks }: { symlinks: Iterable<readonly [string, string]> }): void {
    for (const [path, target] of symlinks) this.symlinks.set(path, target);
  }

  isUntrusted(path: string): boolean {
    return isWithinAny(path, this.#untrusted);
  }
}
