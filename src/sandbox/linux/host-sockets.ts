/**
 * A network namespace does not isolate socket files: a command can connect to any that is in a
 * bind-mounted directory, also a read-only one. This module finds them, so that they can be masked.
 */
import { readFileSync, type Stats } from 'node:fs';
import { connect } from 'node:net';
import { dirname, isAbsolute, join } from 'node:path';
import { getRealPath, listEntries } from '../../util/paths.ts';
import { getStats } from '../../util/trace-path.ts';

/** A row of /proc/net/unix for a socket that is bound to a file. Abstract names start with `@`. */
const BOUND_SOCKET = /^\w+: \w+ \w+ \w+ (\w+ \w+) +(\d+) ([^@].*)$/gm;
/** The type and state of a connected stream socket, which repeats the path of its listener. */
const ACCEPTED_CONNECTION = '0001 03';
/** The size of `sun_path`. A longer path would be truncated. */
const MAX_ADDRESS_BYTES = 103;

/** Reads each fact about the host at most once, so that the checks of many sandboxes can share it. */
export class HostSnapshot {
  readonly #stats = new Map<string, Stats | undefined>();
  #boundSockets: Map<string, string> | undefined;

  getStats(path: string): Stats | undefined {
    return this.#stats.getOrInsertComputed(path, getStats);
  }

  listBoundSockets(): Map<string, string> {
    this.#boundSockets ??= readBoundSockets();
    return this.#boundSockets;
  }
}

/** The path that each socket in this process's network namespace was bound to, by socket inode. */
function readBoundSockets(): Map<string, string> {
  const rows = readFileSync('/proc/net/unix', 'utf8').matchAll(BOUND_SOCKET);
  const sockets = new Map<string, string>();
  for (const [, kind, inode = '', path = ''] of rows) {
    if (kind !== ACCEPTED_CONNECTION) sockets.set(inode, path);
  }
  return sockets;
}

function findSocketFiles(directory: string, isRecursive: boolean): string[] {
  return listEntries(directory).flatMap((entry) => {
    const path = join(directory, entry.name);
    if (entry.isDirectory()) return isRecursive ? findSocketFiles(path, true) : [];
    return entry.isSocket() ? path : [];
  });
}

/**
 * A server that was killed leaves its socket file, which can never accept a connection again. Such
 * a file needs no mask, and a command must be able to remove it.
 */
export class AbandonedSockets {
  /** By inode. Each file gets one connection attempt, which sends nothing. */
  readonly #verdicts = new Map<string | undefined, Promise<boolean>>();

  /** `paths` without the abandoned socket files. */
  async exclude(paths: readonly string[]): Promise<string[]> {
    const verdicts = await Promise.all(
      paths.map((path) =>
        this.#verdicts.getOrInsertComputed(identifyInode(getStats(path)), () => isRefusing(path)),
      ),
    );
    return paths.filter((_, index) => !verdicts[index]);
  }
}

function isRefusing(path: string): Promise<boolean> {
  if (Buffer.byteLength(path) > MAX_ADDRESS_BYTES) return Promise.resolve(false);
  return new Promise((resolve) => {
    const socket = connect({ path }, () => {
      socket.destroy();
      resolve(false);
    });
    socket.on('error', ({ code }: NodeJS.ErrnoException) => resolve(code === 'ECONNREFUSED'));
  });
}

/** A value that changes when the entry is replaced. `undefined` if there is none. */
export function identifyInode(stats: Stats | undefined): string | undefined {
  return stats && `${stats.dev}:${stats.ino}:${stats.birthtimeMs}`;
}

/** Tracks the host's socket files for one sandbox. */
export class HostSockets {
  readonly #directories: readonly string[];
  readonly #paths: Set<string>;
  #known = new Map<string, string>();

  /**
   * `scanned` are the socket files that the scan found, which include those of other network
   * namespaces. `directories` are searched when a socket is bound to a relative path.
   */
  constructor(scanned: readonly string[], directories: readonly string[]) {
    this.#paths = new Set(scanned);
    this.#directories = directories;
  }

  /** The real paths of the socket files that are bound in `host`. */
  list(host: HostSnapshot): string[] {
    const bound = host.listBoundSockets();
    const added = [...bound].flatMap(([inode, path]) => (this.#known.has(inode) ? [] : path));
    this.#known = bound;
    const found = added
      .filter((path) => isAbsolute(path))
      .flatMap((path) => {
        // Some servers bind to a temporary name, and then rename the file.
        const directory = getRealPath(dirname(path));
        return getRealPath(path) ?? (directory ? findSocketFiles(directory, false) : []);
      });
    const searched = added.every((path) => isAbsolute(path)) ? [] : this.#directories;
    for (const path of found.concat(searched.flatMap((root) => findSocketFiles(root, true)))) {
      this.#paths.add(path);
    }
    for (const path of this.#paths) if (!host.getStats(path)?.isSocket()) this.#paths.delete(path);
    return [...this.#paths];
  }
}
