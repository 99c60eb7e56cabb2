import {
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  type Stats,
} from 'node:fs';
import { decodePath, encodePath, O_PATH } from '../util/paths.ts';

/**
 * An open directory. Its entries are reached through the descriptor, as with `openat`, so a process
 * that replaces an ancestor with a symlink cannot redirect a read or a write.
 */
export class Directory implements Disposable {
  readonly #descriptor: number;
  readonly #mayChmod: boolean;
  readonly #originalMode: number | undefined;

  /**
   * Throws `ENOTDIR` if `path` is a symlink. With `mayChmod`, this directory and what is opened
   * through it are readable while they are open, whatever mode the agent gave them.
   */
  constructor(path: string | Buffer, mayChmod = false) {
    this.#descriptor = openSync(path, O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
    this.#mayChmod = mayChmod;
    this.#originalMode = this.#addPermissions(this.#descriptor, 0o500);
  }

  /** The argument for `node:fs` that names the entry `name`. */
  resolve(name: string): string | Buffer {
    return encodePath(`${toProcPath(this.#descriptor)}/${name}`);
  }

  /** The status of the entry itself, not of its target. */
  getStats(name: string): Stats | undefined {
    return lstatSync(this.resolve(name), { throwIfNoEntry: false });
  }

  listNames(): string[] {
    return readdirSync(this.resolve(''), 'buffer').map(decodePath);
  }

  openDirectory(name: string): Directory {
    return new Directory(this.resolve(name), this.#mayChmod);
  }

  /** Calls `read` with a descriptor of the regular file `name`. Throws for any other file type. */
  withFile<T>(name: string, read: (descriptor: number) => T): T {
    using stack = new DisposableStack();
    const handle = stack.adopt(
      openSync(this.resolve(name), O_PATH | constants.O_NOFOLLOW),
      closeSync,
    );
    if (!fstatSync(handle).isFile()) {
      throw new Error(`${JSON.stringify(name)} was replaced while it was read. Try again.`);
    }
    const mode = this.#addPermissions(handle, 0o400);
    if (mode !== undefined) stack.defer(() => chmodSync(toProcPath(handle), mode));
    return read(stack.adopt(openSync(toProcPath(handle), 'r'), closeSync));
  }

  [Symbol.dispose](): void {
    if (this.#originalMode !== undefined)
      chmodSync(toProcPath(this.#descriptor), this.#originalMode);
    closeSync(this.#descriptor);
  }

  /** Returns the previous mode, if it had to change. */
  #addPermissions(descriptor: number, permissions: number): number | undefined {
    if (!this.#mayChmod) return undefined;
    const mode = fstatSync(descriptor).mode & 0o7777;
    if ((mode & permissions) === permissions) return undefined;
    chmodSync(toProcPath(descriptor), mode | permissions);
    return mode;
  }
}

function toProcPath(descriptor: number): string {
  return `/proc/self/fd/${descriptor}`;
}
