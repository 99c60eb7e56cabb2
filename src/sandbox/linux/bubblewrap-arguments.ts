/** Translates a mount plan into bubblewrap's arguments, and prepares what they refer to. */

import { hash } from 'node:crypto';
import {
  closeSync,
  constants,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  rmSync,
  statfsSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { createMovedRootError } from '../../grant/scan/resolve-grant.ts';
import { isDirectory, O_PATH } from '../../util/paths.ts';
import { getStats } from '../../util/trace-path.ts';
import { BATCH_PATHS, formatMountTable } from './batch-mounts.ts';
import type { Mount, MountPlan } from './mount-plan.ts';

const OVERLAYFS_MAGIC = 0x794c7630;

/** A descriptor for the entry at `path`. Throws if a symlink leads to it. */
export function openRealPath(path: string): number {
  const descriptor = openSync(path, O_PATH | constants.O_RDONLY);
  if (readlinkSync(`/proc/self/fd/${descriptor}`) === path) return descriptor;
  closeSync(descriptor);
  throw createMovedRootError(path);
}

/** Bubblewrap's mount arguments, and the open descriptors that they name. */
export class MountArguments implements Disposable {
  readonly args: string[] = [];
  /** For the child, numbered from `firstDescriptor`. */
  readonly descriptors: number[] = [];
  readonly #stateDirectory: string;
  readonly #firstDescriptor: number;

  /** `stateDirectory` holds the thread's private directories and layers. No sandbox shows it. */
  constructor(stateDirectory: string, firstDescriptor: number) {
    this.#stateDirectory = stateDirectory;
    this.#firstDescriptor = firstDescriptor;
  }

  /** Adds the arguments for `plan`, outer mounts first. `batch` is left to `mount --all`. */
  addPlan(plan: MountPlan, batch: MountPlan): void {
    const mounts = [...plan]
      .filter(([path]) => !batch.has(path))
      .sort(([first], [second]) => first.length - second.length);
    for (const [path, mount] of mounts) {
      if (plan.get(dirname(path))?.type === 'private') this.#clearMountPoint(path, mount);
      this.args.push(...this.#prepareMount(path, mount));
    }
    if (batch.size > 0) {
      const table = join(this.#stateDirectory, 'fstab');
      writeFileSync(table, formatMountTable(batch));
      this.args.push('--ro-bind', table, BATCH_PATHS.table);
      this.args.push('--ro-bind', this.#createMask(false), BATCH_PATHS.mask);
    }
    for (const [path, { type }] of mounts)
      if (type === 'empty') this.args.push('--remount-ro', path);
  }

  [Symbol.dispose](): void {
    for (const descriptor of this.descriptors) closeSync(descriptor);
  }

  #prepareMount(path: string, mount: Mount): string[] {
    switch (mount.type) {
      case 'bind':
        return [mount.isWritable ? '--bind-fd' : '--ro-bind-fd', this.#open(path), path];
      case 'protected':
        return ['--ro-bind-fd', this.#open(path), path];
      case 'pin':
        return ['--bind-fd', this.#open(path), path];
      case 'private':
        return ['--bind-fd', this.#open(this.#createDirectory('private', path)), path];
      case 'overlay':
        return ['--overlay-src', path, ...this.#prepareUpperLayer(path), path];
      case 'layer':
        return this.#prepareLayer(path, mount);
      case 'extended': {
        const layer = this.#createDirectory('mount-points', path);
        for (const name of mount.names) mkdirSync(join(layer, name), { recursive: true });
        return ['--overlay-src', path, '--overlay-src', layer, '--ro-overlay', path];
      }
      case 'mask':
        return ['--ro-bind', this.#createMask(isDirectory(path)), path];
      case 'file': {
        const source = join(this.#createDirectory('file', path), 'content');
        writeFileSync(source, mount.content);
        return ['--ro-bind', source, path];
      }
      case 'symlink':
        return ['--symlink', mount.target, path];
      case 'device':
        return [];
      case 'empty':
        return path === '/' ? [] : ['--tmpfs', path];
      default:
        return [`--${mount.type}`, path];
    }
  }

  /** Mounting by descriptor leaves no moment in which another process could swap in a symlink. */
  #open(path: string): string {
    this.descriptors.push(openRealPath(path));
    return String(this.#firstDescriptor + this.descriptors.length - 1);
  }

  #createDirectory(purpose: string, mountPath: string): string {
    const directory = join(this.#stateDirectory, `${purpose}-${hash('sha1', mountPath)}`);
    mkdirSync(directory, { recursive: true });
    return directory;
  }

  /** An overlay cannot be the upper layer of another, so in such a container the layer is in memory. */
  #prepareUpperLayer(path: string): string[] {
    const upper = this.#createDirectory('upper', path);
    if (statfsSync(upper).type === OVERLAYFS_MAGIC) return ['--tmp-overlay'];
    return ['--overlay', upper, this.#createDirectory('work', path)];
  }

  #prepareLayer(path: string, { upper, isWritable }: Mount & { type: 'layer' }): string[] {
    // A file, or a directory that the host does not have, is the layer's alone.
    if (!isDirectory(path) || !isDirectory(upper)) return ['--bind-fd', this.#open(upper), path];
    const layers = isWritable
      ? ['--overlay', upper, this.#createDirectory('work', path)]
      : ['--overlay-src', upper, '--ro-overlay'];
    return ['--overlay-src', path, ...layers, path];
  }

  #createMask(isDirectoryMask: boolean): string {
    const path = join(this.#stateDirectory, isDirectoryMask ? 'mask-directory' : 'mask-file');
    if (getStats(path)) return path;
    if (isDirectoryMask) mkdirSync(path, { mode: 0 });
    else writeFileSync(path, '', { mode: 0 });
    return path;
  }

  /**
   * Bubblewrap would follow a symlink that a command left where a mount point is needed. It also
   * fails if a command has replaced a symlink of the plan.
   */
  #clearMountPoint(path: string, { type }: Mount): void {
    const hostPath = join(this.#createDirectory('private', dirname(path)), basename(path));
    if (lstatSync(hostPath, { throwIfNoEntry: false })?.isSymbolicLink()) unlinkSync(hostPath);
    else if (type === 'symlink') rmSync(hostPath, { recursive: true, force: true });
  }
}
