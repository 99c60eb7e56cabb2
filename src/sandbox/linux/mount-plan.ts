/** Translates a grant into the file system of its sandbox. */
import { dirname, join, sep } from 'node:path';
import type { ResolvedGrant } from '../../grant/scan/resolve-grant.ts';
import { SYSTEM_DIRECTORIES } from '../../grant/toolchain/implied-paths.ts';
import {
  getAncestors,
  getOutermostPaths,
  getRealPath,
  isDirectory,
  isWithin,
} from '../../util/paths.ts';

/** Where Vite, Vitest, Babel, tsc and others write inside `node_modules`. */
const MODULE_CACHE_NAMES = ['.cache', '.tmp', '.vite', '.vite-temp'];
/** What bubblewrap's `--dev` mounts from the host. */
const DEVICE_NAMES = ['null', 'zero', 'full', 'random', 'urandom', 'tty'];

/** What the sandbox has at one path. */
export type Mount =
  /** The host's file or directory at the same path. */
  | { readonly type: 'bind'; readonly isWritable: boolean }
  /** A read-only bind mount inside a writable directory. */
  | { readonly type: 'protected' }
  /** A writable bind mount inside a writable directory, only there because it cannot be renamed. */
  | { readonly type: 'pin' }
  /** A writable directory that belongs to the thread. */
  | { readonly type: 'private' }
  /** The host's directory, with writes going to a layer that belongs to the thread. */
  | { readonly type: 'overlay' }
  /** The host's entry with the changes in `upper`, which is part of a `copyOnWrite` layer. */
  | { readonly type: 'layer'; readonly upper: string; readonly isWritable: boolean }
  /** The host's directory, read-only, with these subdirectories added as mount points. */
  | { readonly type: 'extended'; readonly names: readonly string[] }
  /** An entry that can be neither read nor replaced. */
  | { readonly type: 'mask' }
  /** A generated file, read-only. */
  | { readonly type: 'file'; readonly content: string }
  /** A device node of the host's, read-only: that blocks `chmod`, and no write to the device. */
  | { readonly type: 'device' }
  | { readonly type: 'symlink'; readonly target: string }
  /** `'empty'` is a read-only directory that holds only the mounts below it. */
  | { readonly type: 'empty' | 'tmpfs' | 'dev' | 'proc' };

/** Mounts by their absolute path in the sandbox. The longest path wins. */
export type MountPlan = Map<string, Mount>;

const READ_ONLY: Mount = { type: 'bind', isWritable: false };
const WRITABLE: Mount = { type: 'bind', isWritable: true };

/** The innermost mount at or above `path`. */
function findMount(plan: MountPlan, path: string): Mount | undefined {
  const parent = dirname(path);
  return plan.get(path) ?? (parent === path ? undefined : findMount(plan, parent));
}

/** Whether the sandbox shows the host's entry at `path`. */
export function isVisible(plan: MountPlan, path: string): boolean {
  const type = findMount(plan, path)?.type;
  return ['bind', 'protected', 'pin', 'overlay', 'extended'].includes(type ?? '');
}

export function isWritable(plan: MountPlan, path: string): boolean {
  const mount = findMount(plan, path);
  return (
    mount?.type === 'overlay' ||
    mount?.type === 'pin' ||
    (mount?.type === 'bind' && mount.isWritable)
  );
}

/** The mounts for `grant`, as the disk is now. `sockets` are the host's socket files. */
export function planMounts(
  grant: ResolvedGrant,
  sockets: readonly string[],
  hasProc: boolean,
): MountPlan {
  const plan = planRoots(grant, hasProc);
  const resolvePaths = (paths: readonly string[]): string[] =>
    paths.flatMap((path) => getRealPath(path) ?? []);

  const readOnly = resolvePaths(grant.readOnly).filter(
    (path) => isWritable(plan, path) && !grant.write.includes(path),
  );
  for (const path of getOutermostPaths(readOnly)) plan.set(path, { type: 'protected' });
  const denied = getOutermostPaths([...resolvePaths(grant.deny), ...sockets]);
  const masked = denied.filter((path) => isVisible(plan, path));
  const deniedSet = new Set(denied);
  for (const path of plan.keys())
    if (getAncestors(path).some((ancestor) => deniedSet.has(ancestor))) plan.delete(path);
  for (const path of masked) plan.set(path, { type: 'mask' });

  // Renaming a directory would move a file out from under its rule. A mount point cannot be renamed.
  for (const ancestor of new Set([...plan.keys()].flatMap(getAncestors))) {
    if (plan.has(ancestor)) continue;
    const outer = findMount(plan, ancestor);
    if (outer === WRITABLE || outer?.type === 'pin') plan.set(ancestor, { type: 'pin' });
    // A command could otherwise leave a symlink on the way to a mount point of the next sandbox.
    else if (plan.get(dirname(ancestor))?.type === 'private') plan.set(ancestor, { type: 'empty' });
  }
  return plan;
}

function planRoots(grant: ResolvedGrant, hasProc: boolean): MountPlan {
  const plan: MountPlan = new Map([[sep, { type: 'empty' }]]);
  for (const path of getOutermostPaths(grant.read))
    if (getRealPath(path)) plan.set(path, READ_ONLY);
  for (const path of grant.write) if (getRealPath(path)) plan.set(path, WRITABLE);
  for (const path of grant.cache)
    if (getRealPath(path) === path) plan.set(path, { type: 'overlay' });
  for (const path of SYSTEM_DIRECTORIES) {
    const target = getRealPath(path);
    if (!target || isVisible(plan, path)) continue;
    if (target !== path) plan.set(path, { type: 'symlink', target });
    if (!isVisible(plan, target)) plan.set(target, READ_ONLY);
  }
  // A read root inside a write root is writable.
  for (const [path, mount] of plan) {
    if (mount === READ_ONLY && isWritable(plan, dirname(path))) plan.delete(path);
  }

  for (const directory of grant.moduleDirectories) {
    const isReadOnly = findMount(plan, directory) === READ_ONLY;
    if (!isReadOnly || getRealPath(directory) !== directory) continue;
    const names = MODULE_CACHE_NAMES.filter((name) => isFreeMountPoint(join(directory, name)));
    plan.set(directory, { type: 'extended', names });
    for (const path of names.map((name) => join(directory, name))) {
      if (!plan.has(path)) plan.set(path, { type: 'private' });
    }
  }

  if (!isVisible(plan, '/tmp')) plan.set('/tmp', { type: 'private' });
  plan.set(grant.temp, WRITABLE);
  plan.set('/dev', { type: 'dev' });
  // Root owns the host's device nodes, and needs no capability to change their mode.
  if (process.geteuid?.() === 0)
    for (const name of DEVICE_NAMES) plan.set(`/dev/${name}`, { type: 'device' });
  plan.set('/proc', { type: hasProc ? 'proc' : 'tmpfs' });
  planToolMounts(plan, grant);
  return plan;
}

/** None of these replaces a mount that the grant names, or changes a writable directory. */
function planToolMounts(plan: MountPlan, { toolMounts, workspace }: ResolvedGrant): void {
  if (!toolMounts) return;
  const isVacant = (path: string): boolean =>
    !plan.has(path) && ['empty', 'private'].includes(findMount(plan, path)?.type ?? '');
  for (const path of toolMounts.privateDirectories)
    if (isVacant(path)) plan.set(path, { type: 'private' });
  for (const path of toolMounts.layers) {
    const isReadOnly = findMount(plan, path) === READ_ONLY && !isWithin(workspace, path);
    if (isReadOnly && getRealPath(path) === path) plan.set(path, { type: 'overlay' });
  }
  for (const [path, target] of toolMounts.symlinks)
    if (isVacant(path)) plan.set(path, { type: 'symlink', target });
  for (const [path, content] of toolMounts.files) {
    const isReplaceable =
      !plan.has(path) && findMount(plan, path) === READ_ONLY && getRealPath(path) === path;
    if (isVacant(path) || isReplaceable) plan.set(path, { type: 'file', content });
  }
}

/** Whether `path` is a directory or does not exist. */
function isFreeMountPoint(path: string): boolean {
  const realPath = getRealPath(path);
  return realPath === undefined || (realPath === path && isDirectory(path));
}
