/** Redirects a sandbox's writes in the workspace to a layer, at the same paths. */

import { chmodSync, closeSync, copyFileSync, lstatSync, mkdirSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { ResolvedGrant } from '../../grant/scan/resolve-grant.ts';
import { getPathsDownTo, isDirectory, isWithin, isWithinAny } from '../../util/paths.ts';
import { getStats } from '../../util/trace-path.ts';
import { openRealPath } from './bubblewrap-arguments.ts';
import { isWritable, type MountPlan } from './mount-plan.ts';

/**
 * Replaces each writable bind mount of the workspace in `plan`. All upper directories are parts of
 * one tree that mirrors the workspace, so every sandbox of the thread sees the same changes.
 */
export function redirectWrites(plan: MountPlan, { workspace, deny, layer }: ResolvedGrant): void {
  if (!layer) return;
  const toUpperPath = (path: string): string => join(layer.upper, relative(workspace, path));
  /** Whether the layer hides the host's entry with one of another type, such as a whiteout. */
  const isReplaced = (path: string): boolean => {
    const stats = lstatSync(toUpperPath(path), { throwIfNoEntry: false });
    return stats !== undefined && !stats.isDirectory() && (!stats.isFile() || isDirectory(path));
  };

  const isWorkspaceWritable = isWritable(plan, workspace);
  for (const [path, mount] of plan) {
    if (!isWithin(path, workspace)) continue;
    // No overlay lets a directory of the host's be renamed, so none needs a mount to pin it.
    const isWritableBind = mount.type === 'pin' || (mount.type === 'bind' && mount.isWritable);
    // Bubblewrap would follow the agent's symlink to create the mount point.
    if (isWritableBind || getPathsDownTo(workspace, path).some(isReplaced)) plan.delete(path);
  }
  plan.set(workspace, { type: 'layer', upper: layer.upper, isWritable: isWorkspaceWritable });

  // These are mount points in every sandbox, so no command can replace one or a directory above it.
  for (const root of layer.roots.filter((path) => path !== workspace && !isWithinAny(path, deny))) {
    for (const path of getPathsDownTo(workspace, root)) {
      if (isReplaced(path)) throw new Error(`${path} was replaced in the thread's layer.`);
      copyToLayer(path, toUpperPath(path));
    }
    plan.set(root, { type: 'layer', upper: toUpperPath(root), isWritable: true });
  }
}

/** A directory is created empty. A file is copied, because it cannot be the root of an overlay. */
function copyToLayer(path: string, upperPath: string): void {
  if (getStats(upperPath)) return;
  if (getStats(path)?.isFile()) {
    using cleanup = new DisposableStack();
    const descriptor = cleanup.adopt(openRealPath(path), closeSync);
    return copyFileSync(`/proc/self/fd/${descriptor}`, upperPath);
  }
  mkdirSync(upperPath);
  if (isDirectory(path)) chmodSync(upperPath, statSync(path).mode | 0o700);
}
