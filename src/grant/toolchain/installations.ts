/**
 * Follows program directories to the installations behind them. The parent of a `bin` or `shims`
 * directory is an installation prefix, and only its code and static data are opened. The rest stays
 * hidden, because tokens live there: `~/.cargo/credentials.toml`, `etc/npmrc`, `~/.local/share`.
 */
import { existsSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { isWithin, isWithinAny, listEntries } from '../../util/paths.ts';
import { readSymlink } from '../../util/trace-path.ts';
import { type ImpliedPaths, SYSTEM_DIRECTORIES } from './implied-paths.ts';
import { findProgramReferences } from './program-references.ts';

/** The entries of a prefix that hold code. The last alternative is a compiler's target triple. */
const CODE_ENTRY =
  /^(bin|shims|lib(32|64|exec)?|include|boot|pkg|Cellar|opt|global|plugins|version|\w+env\.d|pyvenv\.cfg|\w+(-\w+)?-(linux|none|apple|w64)-[\w.]+)$/;
/** The entries of a version manager's prefix that hold other prefixes. */
const COLLECTION_ENTRY = /^(versions|installs|tools)$/;
/** As in `installs/maven/3.9.9/apache-maven-3.9.9`. */
const MAX_COLLECTION_DEPTH = 3;
/** The parts of `conf`, `etc` and `ssl` that hold no credential, and that programs need to start. */
const PUBLIC_SETTINGS = ['conf/logging', 'ssl/cacert.pem', 'ssl/cert.pem'];
/** A prefix that holds one of these is a Go or Java distribution, and nothing else. */
const DISTRIBUTION_MARKERS = ['go.env', 'lib/jvm.cfg', 'jre/lib/rt.jar'];

/** Opens the installations behind program directories, and records their prefixes. */
export class InstallationFinder {
  /** The real path of each prefix, also of those in the system's directories. */
  readonly prefixes = new Set<string>();
  readonly #visited = new Set<string>();
  readonly #paths: ImpliedPaths;
  readonly #userDataDirectory: string | undefined;

  /** `userDataDirectory` is the real path of `XDG_DATA_HOME`. */
  constructor(paths: ImpliedPaths, userDataDirectory: string | undefined) {
    this.#paths = paths;
    this.#userDataDirectory = userDataDirectory;
  }

  /** Opens a directory of programs, its prefix, and whatever its programs stand for. */
  addProgramDirectory(path: string): void {
    if (this.#visited.has(path)) return;
    const directory = this.#paths.open(path);
    const isNew = directory && !this.#visited.has(directory);
    this.#visited.add(path);
    if (!isNew) return;
    this.#visited.add(directory);

    const parent = dirname(directory);
    if (basename(parent) === 'node_modules') this.#paths.open(parent);
    else if (/^(bin|shims)$/.test(basename(directory))) this.#addPrefix(parent);
    for (const reference of findProgramReferences(directory)) this.#addProgram(reference);
  }

  /** Records the prefixes in a directory that is already open, and opens those that it links to. */
  addCollection(directory: string, depth = 1): void {
    this.#paths.visited.add(directory);
    for (const entry of listEntries(directory)) {
      const path = join(directory, entry.name);
      const isPrefix = !entry.isFile() && existsSync(join(path, 'bin'));
      if (entry.isSymbolicLink()) {
        // A relative symlink is an alias of a version beside it.
        if (isPrefix && readSymlink(path)?.startsWith(sep))
          this.addProgramDirectory(join(path, 'bin'));
      } else if (isPrefix) this.prefixes.add(path);
      else if (entry.isDirectory() && depth < MAX_COLLECTION_DEPTH)
        this.addCollection(path, depth + 1);
    }
  }

  #addProgram(path: string): void {
    const { realPath = '', stats } = this.#paths.resolve(path) ?? {};
    if (!stats?.isFile() || (stats.mode & 0o111) === 0) return;
    const modulesIndex = realPath.indexOf(`${sep}node_modules${sep}`);
    if (modulesIndex >= 0) {
      const parent = realPath.slice(0, modulesIndex);
      this.#paths.open(join(parent, 'node_modules'));
      if (basename(parent) === 'lib') this.prefixes.add(dirname(parent));
    } else if (basename(dirname(realPath)) === 'bin') this.addProgramDirectory(dirname(realPath));
    else this.#paths.open(realPath);
    // A virtual environment's interpreter is a symlink, and finds its packages from its own path.
    if (basename(dirname(path)) === 'bin') this.addProgramDirectory(dirname(path));
  }

  #addPrefix(prefix: string): void {
    if (isWithin(this.#paths.home, prefix) || this.prefixes.has(prefix)) return;
    this.prefixes.add(prefix);
    this.#paths.visited.add(prefix);
    const isDistribution = DISTRIBUTION_MARKERS.some((name) => existsSync(join(prefix, name)));
    if (isDistribution) this.#paths.open(prefix);
    const parts = listEntries(prefix)
      .map(({ name }) => name)
      .filter((name) => CODE_ENTRY.test(name) || COLLECTION_ENTRY.test(name));
    if (!isDistribution && !isWithinAny(prefix, SYSTEM_DIRECTORIES)) {
      for (const part of [...parts, ...PUBLIC_SETTINGS, ...this.#listDataParts(prefix)])
        this.#openPart(join(prefix, part), prefix);
    }
    for (const part of parts)
      if (COLLECTION_ENTRY.test(part)) this.addCollection(join(prefix, part));
  }

  /** A part that is a symlink out of its prefix could be any directory. */
  #openPart(path: string, prefix: string): void {
    const realPath = existsSync(path) && this.#paths.resolve(path)?.realPath;
    if (realPath && realPath !== prefix && isWithin(realPath, prefix))
      this.#paths.read.add(realPath);
  }

  /** `share`; or, where that is the user's own data, its entries such as `cmake-4.4`. */
  #listDataParts(prefix: string): string[] {
    const share = join(prefix, 'share');
    if (basename(prefix) !== '.local' && !isWithin(this.#userDataDirectory ?? sep, share))
      return ['share'];
    this.#paths.visited.add(share);
    return listEntries(share).flatMap(({ name }) => {
      const program = /^(.+)-\d[\d.]*$/.exec(name)?.[1];
      return program && existsSync(join(prefix, 'bin', program)) ? join('share', name) : [];
    });
  }
}
