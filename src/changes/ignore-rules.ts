import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { locateRepository } from '../grant/scan/git.ts';
import { type GitProcess, runGit, spawnGit } from '../util/git.ts';
import { decodePath, encodePath, getPathAndAncestors, readSmallFile } from '../util/paths.ts';
import { ignore } from '../util/promises.ts';
import { getStats } from '../util/trace-path.ts';
import { createTempRepository, type GitContext } from './git.ts';

/** `git check-ignore` answers each path with a source, a line number, a pattern and the path. */
const FIELDS_PER_PATH = 4;

/**
 * The ignore rules of one repository of the host's, evaluated by git. It works on a skeleton of the
 * directories that were asked about, whose only files are copies of the host's `.gitignore` files.
 * So it reads no rule of the agent's, and still knows which of the agent's paths are directories.
 * All paths are absolute.
 */
export class IgnoreRules implements AsyncDisposable {
  readonly #root: string;
  readonly #signal: AbortSignal | undefined;
  readonly #repository: ReturnType<typeof createTempRepository>;
  readonly #git: GitProcess;
  readonly #output: AsyncIterator<string>;
  #tracked: Set<string> | undefined;

  /** `root` need not be a repository: its `.gitignore` files still apply. */
  constructor(root: string, { tempDirectory, signal }: GitContext) {
    this.#root = root;
    this.#signal = signal;
    this.#repository = createTempRepository(tempDirectory);
    const { path } = this.#repository;
    const skeleton = this.#toSkeletonPath(root);
    mkdirSync(skeleton);
    const excludes = readSmallFile(`${locateRepository(root).commonDirectory}/info/exclude`);
    writeFileSync(join(path, 'info/exclude'), excludes ?? '');
    const location = ['-C', skeleton, `--git-dir=${path}`, '--work-tree=.'];
    this.#git = spawnGit([...location, 'check-ignore', '--no-index', '--stdin', '-zvn'], signal);
    this.#output = this.#git.child.stdout.setEncoding('latin1')[Symbol.asyncIterator]();
  }

  /** Loads the `.gitignore` of the host's `directory`. Call it before asking about its entries. */
  loadDirectory(directory: string): void {
    const path = join(directory, '.gitignore');
    // Like git, it does not follow a symlink.
    const rules = getStats(path)?.isFile() && readSmallFile(path);
    if (rules) writeFileSync(encodePath(this.#toSkeletonPath(path)), rules);
  }

  /** Those of `paths` that a rule excludes, if they are files. Call it before `findIgnoredDirectories`. */
  async findIgnoredFiles(paths: readonly string[]): Promise<Set<string>> {
    if (paths.length === 0) return new Set();
    // The leading dot keeps a name that starts with a colon from being read as pathspec magic.
    const query = paths.map((path) => `./${relative(this.#root, path)}\0`).join('');
    this.#git.child.stdin.write(encodePath(query));
    const fields = [''];
    while (fields.length <= paths.length * FIELDS_PER_PATH) {
      const { done, value } = await this.#output.next();
      if (done) throw await this.#git.exited.catch((error) => error);
      const chunk = `${fields.pop()}${value}`;
      for (const field of chunk.split('\0')) fields.push(field);
    }
    return new Set(
      paths.filter((_, index) => /^[^!]/.test(fields[index * FIELDS_PER_PATH + 2] ?? '')),
    );
  }

  /** Those of `paths` that a rule excludes, if they are directories. */
  findIgnoredDirectories(paths: readonly string[]): Promise<Set<string>> {
    for (const path of paths) {
      // The agent can put a directory where the host has its rules.
      if (!path.includes('/.gitignore/') && !path.endsWith('/.gitignore'))
        mkdirSync(encodePath(this.#toSkeletonPath(path)));
    }
    return this.findIgnoredFiles(paths);
  }

  /** Whether the ignored `path` is tracked all the same, or is a directory with such a file. */
  async isTracked(path: string): Promise<boolean> {
    this.#tracked ??= await this.#listTrackedPaths();
    return this.#tracked.has(relative(this.#root, path));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#git.child.stdin.end();
    this.#git.child.stdout.destroy();
    await this.#git.exited.catch(ignore);
    await this.#repository[Symbol.asyncDispose]();
  }

  async #listTrackedPaths(): Promise<Set<string>> {
    if (!getStats(`${locateRepository(this.#root).gitDirectory}/index`)) return new Set();
    const location = ['-C', this.#root, '--git-dir=.git', '--work-tree=.'];
    const args = [...location, 'ls-files', '-z', '--cached', '--ignored', '--exclude-standard'];
    const output = await runGit(args, this.#signal);
    const files = output.toString('latin1').split('\0');
    return new Set(
      files.flatMap((file) => getPathAndAncestors(decodePath(Buffer.from(file, 'latin1')))),
    );
  }

  #toSkeletonPath(path: string): string {
    return join(this.#repository.path, 'skeleton', relative(this.#root, path));
  }
}
