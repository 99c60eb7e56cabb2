import { accessSync, constants, type Dirent, lstatSync, readdirSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { decodePath, encodePath, isWithin, isWithinAny } from '../../util/paths.ts';
import { getVersion } from '../../util/trace-path.ts';
import { AUTO_LOADED_CHILDREN, isAutoLoadedName } from './auto-loaded.ts';
import { isCredentialCandidate } from './credential-files.ts';

/** Installed packages. They are searched only for git directories. */
const DEPENDENCY_DIRECTORY = /\/(node_modules|site-packages)(\/|$)|\/pkg\/mod\/.*@v\d/;
/** A Go module, if it is in a granted cache. Elsewhere any directory could have such a name. */
const MODULE_VERSION = /@v\d+\.\d/;
/** Most of a checkout's files. No protected or credential file matches, so they skip the tables. */
const SOURCE_FILE =
  /^(?!\.|lint-staged|simple-git-hooks|wp-config|local_settings).*\.([cm]?[jt]sx?|pyc?|go|rs|java|kt|rb|php|c|cc|cpp|h|hpp|cs|o|class|map|s?css|html|svg|png|jpg)$/;
const VIRTUAL_FILE_SYSTEMS = ['/proc', '/sys', '/dev'];
/** The coarsest timestamp resolution. A more recent `ctime` may not move on the next change. */
const TIMESTAMP_RESOLUTION_MS = 2000;
/** Synchronous calls are several times faster, so the scan yields to the event loop by itself. */
const MAX_BLOCKING_MS = 8;
/** Linux's `PATH_MAX` less `NAME_MAX`: in a longer directory path, an entry may be unreachable. */
const MAX_DIRECTORY_BYTES = 4096 - 256;

type PathKind = Exclude<keyof ScanResult, 'unreadable'>;

/** The paths in a tree that need special treatment. */
export interface ScanResult {
  /** Entries named `.git`, of any type. */
  readonly gitEntries: string[];
  /** Directories that git takes for a repository by their content. */
  readonly gitDirectories: string[];
  /** Paths that an agent or editor loads by itself. Some may not exist. */
  readonly autoLoaded: string[];
  /** Files that may hold a credential, going by their names. */
  readonly candidates: string[];
  readonly symlinks: string[];
  readonly sockets: string[];
  readonly pipes: string[];
  /** Directories that could not be listed. */
  readonly unreadable: string[];
}

interface Listing {
  /** Absent if the directory changed too recently for its version to be trusted. */
  readonly version: string | undefined;
  readonly subdirectories: string[];
  readonly found: [kind: PathKind, path: string][];
}

const EMPTY_LISTING: Listing = { version: undefined, subdirectories: [], found: [] };

export function createScanResult(): ScanResult {
  return {
    ...{ gitEntries: [], gitDirectories: [], autoLoaded: [] },
    ...{ candidates: [], symlinks: [], sockets: [], pipes: [], unreadable: [] },
  };
}

/** Whether `path` is, or is inside, a directory of installed packages. */
export function isInDependency(path: string): boolean {
  return DEPENDENCY_DIRECTORY.test(path);
}

/** Scans directory trees. A later scan lists only the directories that have changed. */
export class TreeScanner {
  readonly #write: readonly string[];
  readonly #caches: readonly string[];
  readonly #excluded: ReadonlySet<string>;
  readonly #listings = new Map<string, Listing>();

  /** Dependency directories are entered only where they overlap `write`; `excluded` ones never. */
  constructor(
    write: readonly string[],
    excluded: readonly string[],
    caches: readonly string[] = [],
  ) {
    this.#caches = caches;
    this.#write = write;
    this.#excluded = new Set([...excluded, ...VIRTUAL_FILE_SYSTEMS]);
  }

  /** Follows no symlink, and enters a `.git` directory only if `entersGitEntry` says so. */
  async scan(
    roots: readonly string[],
    entersGitEntry: (path: string) => boolean = () => false,
  ): Promise<ScanResult> {
    const result = createScanResult();
    const pending = roots.map((path): [string, boolean] => [path, false]);
    const rootSet = new Set(roots);
    let yieldedAt = performance.now();
    for (let next = pending.pop(); next; next = pending.pop()) {
      const [directory, isDependency] = next;
      if (this.#excluded.has(directory)) continue;
      const listing = this.#list(directory, isDependency);
      if (!listing) result.unreadable.push(directory);
      for (const [kind, path] of listing?.found ?? []) result[kind].push(path);
      for (const name of listing?.subdirectories ?? []) {
        const path = joinName(directory, name);
        if (rootSet.has(path) || (isGitName(name) && !entersGitEntry(path))) continue;
        const isInstalled = isDependency || this.#isDependency(path, name);
        if (!isInstalled || this.#write.some((root) => isWithin(path, root)))
          pending.push([path, isInstalled]);
      }
      if (performance.now() - yieldedAt < MAX_BLOCKING_MS) continue;
      await setImmediate();
      yieldedAt = performance.now();
    }
    return result;
  }

  #isDependency(path: string, name: string): boolean {
    if (!MODULE_VERSION.test(name)) return isInDependency(`/${name}`);
    return isInDependency(path) || isWithinAny(path, this.#caches);
  }

  /** Returns `undefined` on any error except that the directory is gone. */
  #list(directory: string, isDependency: boolean): Listing | undefined {
    const rawPath = encodePath(directory);
    if (Buffer.byteLength(rawPath) > MAX_DIRECTORY_BYTES) return undefined;
    try {
      const stats = lstatSync(rawPath);
      if (!stats.isDirectory()) return EMPTY_LISTING;
      const version = getVersion(stats);
      const cached = this.#listings.get(directory);
      if (cached?.version === version) return cached;

      const isSettled = Date.now() - stats.ctimeMs > TIMESTAMP_RESOLUTION_MS;
      // Without search permission the names can be listed, but the entries cannot be examined.
      if ((stats.mode & 0o111) !== 0o111) accessSync(rawPath, constants.X_OK);
      const listing = {
        version: isSettled ? version : undefined,
        ...classifyEntries(directory, isDependency),
      };
      this.#listings.set(directory, listing);
      return listing;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      return code === 'ENOENT' || code === 'ENOTDIR' ? EMPTY_LISTING : undefined;
    }
  }
}

const isGitName = (name: string): boolean => name.toLowerCase() === '.git';

const joinName = (directory: string, name: string): string =>
  directory === '/' ? `/${name}` : `${directory}/${name}`;

function classifyEntries(directory: string, isDependency: boolean): Omit<Listing, 'version'> {
  const subdirectories: string[] = [];
  const found: Listing['found'] = [];
  const names = new Set<string>();
  for (const entry of readEntries(directory)) {
    const { name } = entry;
    if (entry.isFile() && SOURCE_FILE.test(name)) continue;
    const lowerName = name.toLowerCase();
    const add = (kind: PathKind, suffix = ''): number =>
      found.push([kind, joinName(directory, name) + suffix]);
    names.add(lowerName);
    if (entry.isDirectory()) subdirectories.push(name);
    if (lowerName === '.git') add('gitEntries');
    if (entry.isSocket()) add('sockets');
    if (entry.isFIFO()) add('pipes');
    if (isDependency) continue;
    if (entry.isSymbolicLink()) add('symlinks');
    if (isAutoLoadedName(name)) add('autoLoaded');
    for (const child of AUTO_LOADED_CHILDREN.get(lowerName) ?? []) add('autoLoaded', `/${child}`);
    if (!entry.isDirectory() && isCredentialCandidate(directory, name)) add('candidates');
  }
  // As in git's is_git_directory.
  const hasStorage = names.has('commondir') || (names.has('objects') && names.has('refs'));
  if (names.has('head') && hasStorage) found.push(['gitDirectories', directory]);
  return { subdirectories, found };
}

function readEntries(directory: string): Dirent[] {
  const rawPath = encodePath(directory);
  const entries = readdirSync(rawPath, { withFileTypes: true });
  if (!entries.some(({ name }) => name.includes('\uFFFD'))) return entries;
  const rawEntries: Dirent<Buffer | string>[] = readdirSync(rawPath, {
    withFileTypes: true,
    encoding: 'buffer',
  });
  for (const entry of rawEntries) entry.name = decodePath(entry.name as Buffer);
  return rawEntries as Dirent[];
}
