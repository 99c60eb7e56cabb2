import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname } from 'node:path';
import { CodexError, getErrorMessage } from '../errors.ts';
import { formatPaths } from '../grant/scan/quarantine.ts';
import { tryCall } from '../util/try-call.ts';
import { Directory } from './directory.ts';
import { findFile, hasState } from './file-state.ts';
import type { Change, FileState } from './types.ts';

/**
 * Writes `changes` to the tree at `root`, or leaves it as it was. It follows no symlink, and runs
 * synchronously, so that two threads of one process cannot interleave their writes.
 */
export function writeChanges(root: string, changes: readonly Change[]): void {
  if (changes.length === 0) return;
  const transaction = new Transaction(root);
  const conflicts = changes.filter(({ path, before, isStale }) => {
    using parent = transaction.findDirectory(dirname(path));
    return isStale || !hasState(findFile(parent, basename(path)), before);
  });
  if (conflicts.length > 0) throw createConflictError(conflicts.map(({ path }) => path));

  let currentPath = '.';
  try {
    transaction.begin();
    const permissions = new Map<string, number | undefined>();
    for (const { path, before } of changes) {
      currentPath = path;
      if (before) permissions.set(path, transaction.removeFile(path));
    }
    for (const { path, after } of changes) {
      currentPath = path;
      if (after) transaction.createFile(path, after, permissions.get(path));
    }
  } catch (cause) {
    transaction.rollBack(cause);
    const { code } = cause as NodeJS.ErrnoException;
    if (['EEXIST', 'ENOTDIR', 'ENOTEMPTY'].includes(code ?? ''))
      throw createConflictError([currentPath]);
    const message = `Could not write ${formatPaths([currentPath])} (${code ?? getErrorMessage(cause)}). The checkout is unchanged.`;
    throw new CodexError('system_error', message, { cause });
  }
  transaction.commit(changes.flatMap(({ path, after }) => (after ? [] : path)));
}

function createConflictError(paths: string[]): CodexError {
  return new CodexError(
    'changes_conflict',
    `The checkout has its own changes at ${formatPaths(paths)}, so nothing was applied. Merge the patch from getChanges() yourself, or start a new thread.`,
  );
}

/** File operations that can be undone. Paths are relative to the root. */
class Transaction {
  readonly #root: string;
  /** Holds the replaced files until the commit. In the root, it is on their file system. */
  readonly #backupName = `.hearsay-backup-${randomUUID()}`;
  readonly #undoSteps: (() => void)[] = [];

  constructor(root: string) {
    this.#root = root;
  }

  begin(): void {
    this.#createDirectory(this.#backupName, 0o700);
  }

  /** `undefined` unless every segment of `path` is a real directory. */
  findDirectory(path: string): Directory | undefined {
    try {
      return this.#openDirectory(path);
    } catch (error) {
      if (['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? ''))
        return undefined;
      throw error;
    }
  }

  /** Returns the permission bits of a regular file. */
  removeFile(path: string): number | undefined {
    const stats = this.#withEntry(path, (_, parent) => parent.getStats(basename(path)));
    const backupPath = `${this.#backupName}/${this.#undoSteps.length}`;
    this.#rename(path, backupPath);
    this.#undoSteps.push(() => this.#rename(backupPath, path));
    return stats?.isFile() ? stats.mode & 0o777 : undefined;
  }

  /** A file keeps `permissions`, except for a change of its executable bits. */
  createFile(path: string, { mode, content }: FileState, permissions: number | undefined): void {
    const isExecutable = mode === '100755';
    const stagedPath = `${this.#backupName}/${this.#undoSteps.length}`;
    this.#undoSteps.push(() =>
      this.#withEntry(stagedPath, (staged) => rmSync(staged, { force: true })),
    );
    this.#withEntry(stagedPath, (staged) => {
      if (mode === '120000') return symlinkSync(content, staged);
      writeFileSync(staged, content, { flag: 'wx', mode: isExecutable ? 0o777 : 0o666 });
      if (permissions !== undefined) chmodSync(staged, setExecutable(permissions, isExecutable));
    });
    this.#createParents(path);
    // Where a file replaces a directory, only empty directories may be left.
    if (this.#withEntry(path, (_, parent) => parent.getStats(basename(path))))
      this.#removeEmptyTree(path);
    this.#rename(stagedPath, path);
    this.#undoSteps.push(() => this.#withEntry(path, unlinkSync));
  }

  /** Like git, it removes the directories that the deletions have left empty. */
  commit(deletedPaths: readonly string[]): void {
    this.#withEntry(this.#backupName, (backup) => rmSync(backup, { recursive: true }));
    for (const path of new Set(deletedPaths.map(dirname))) {
      // It fails for a directory that is not empty, or is gone.
      for (let parent = path; parent !== '.'; parent = dirname(parent))
        tryCall(() => this.#removeDirectory(parent));
    }
  }

  rollBack(cause: unknown): void {
    try {
      for (const undo of this.#undoSteps.toReversed()) undo();
    } catch (error) {
      throw new CodexError(
        'system_error',
        `Could not restore the checkout (${getErrorMessage(error)}) after a failed write (${getErrorMessage(cause)}). The replaced files are in ${this.#backupName}.`,
        { cause },
      );
    }
  }

  #createParents(path: string): void {
    const parent = dirname(path);
    using existing = this.findDirectory(parent);
    if (existing) return;
    this.#createParents(parent);
    this.#createDirectory(parent, 0o777);
  }

  #createDirectory(path: string, mode: number): void {
    this.#withEntry(path, (entry) => mkdirSync(entry, mode));
    this.#undoSteps.push(() => this.#removeDirectory(path));
  }

  /** Throws `ENOTDIR` if a file is at or below `path`. */
  #removeEmptyTree(path: string): void {
    using directory = this.#openDirectory(path);
    const mode = directory.getStats('.')?.mode ?? 0o777;
    for (const name of directory.listNames()) this.#removeEmptyTree(`${path}/${name}`);
    this.#removeDirectory(path);
    this.#undoSteps.push(() => this.#withEntry(path, (entry) => mkdirSync(entry, mode)));
  }

  #removeDirectory(path: string): void {
    this.#withEntry(path, (entry) => rmdirSync(entry));
  }

  #rename(source: string, target: string): void {
    this.#withEntry(source, (from) => this.#withEntry(target, (to) => renameSync(from, to)));
  }

  #withEntry<T>(path: string, action: (entry: string | Buffer, parent: Directory) => T): T {
    using parent = this.#openDirectory(dirname(path));
    return action(parent.resolve(basename(path)), parent);
  }

  #openDirectory(path: string): Directory {
    let directory = new Directory(this.#root);
    for (const name of path === '.' ? [] : path.split('/')) {
      using parent = directory;
      directory = parent.openDirectory(name);
    }
    return directory;
  }
}

/** As git does, it lets those execute a file who can read it. */
function setExecutable(permissions: number, isExecutable: boolean): number {
  if (isExecutable === Boolean(permissions & 0o100)) return permissions;
  return isExecutable ? permissions | 0o100 | ((permissions & 0o044) >> 2) : permissions & 0o666;
}
