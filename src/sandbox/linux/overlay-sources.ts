/**
 * Bubblewrap mounts an overlay's source by path, not by descriptor. Another agent that writes the
 * workspace could replace the source with a symlink during the mount, and restore it afterwards.
 */

import { dirname } from 'node:path';
import { getPathAndAncestors, getRealPath, isWithin } from '../../util/paths.ts';
import { readVersion } from '../../util/trace-path.ts';
import type { MountPlan } from './mount-plan.ts';

/** Returns a function that throws if an overlay's source may have been replaced since this call. */
export function trackOverlaySources(plan: MountPlan, workspace: string): () => void {
  const sources = [...plan].flatMap(([path, { type }]) =>
    type === 'overlay' || type === 'layer' || type === 'extended' ? path : [],
  );
  const paths = new Set(sources.flatMap(getPathAndAncestors));
  const versions = new Map(paths.values().map((path) => [path, readVersion(path)]));
  const symlink = sources.find((path) => (getRealPath(path) ?? path) !== path);
  const hasChanged = (path: string): boolean => readVersion(path) !== versions.get(path);
  // A rename changes the ctime of both the entry and its parent. Other work seldom does.
  const wasRenamed = (path: string): boolean =>
    isWithin(path, workspace) && hasChanged(path) && hasChanged(dirname(path));
  return () => {
    const replaced = symlink ?? paths.values().find(wasRenamed);
    if (replaced) throw new Error(`${replaced} was replaced while the sandbox started.`);
  };
}
