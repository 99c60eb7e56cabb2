/** Resolves `grant.cache`, and makes each cache appear where its tool looks for it. */
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, isAbsolute, join, relative } from 'node:path';
import { getRealPath, isDirectory, isWithin, isWithinAny } from '../../util/paths.ts';
import { createGrantError } from '../validate-grant.ts';

/** Throws unless `path` can be a cache. It must contain none of `otherRoots`. */
export function assertCacheDirectory(path: string, otherRoots: readonly string[]): void {
  const inner = otherRoots.find((root) => isWithin(root, path));
  const problem =
    (process.platform !== 'linux' && 'needs overlayfs, which only Linux has.') ||
    (!isDirectory(path) && `must name directories, and ${path} is a file.`) ||
    (inner && `would discard the writes to ${inner}, or show all of it. Name the cache itself.`);
  if (problem)
    throw createGrantError(`grant.cache ${problem}`, { parameter: 'grant.cache', value: path });
}

/**
 * Links each cache in the host's home into the agent's, at the same relative path. Returns the
 * host's environment variables that point into a cache, such as `GOCACHE`.
 */
export function linkCaches(
  caches: readonly string[],
  hostEnv: NodeJS.ProcessEnv,
  hostHome: string,
  agentHome: string,
): Record<string, string> {
  const xdgCache = getRealPath(hostEnv.XDG_CACHE_HOME ?? '');
  for (const cache of caches) {
    const [from, to] =
      xdgCache && isWithin(cache, xdgCache)
        ? [xdgCache, join(agentHome, '.cache')]
        : [hostHome, agentHome];
    if (!isWithin(cache, from)) continue;
    const symlink = join(to, relative(from, cache));
    if (getRealPath(symlink)) continue;
    mkdirSync(dirname(symlink), { recursive: true });
    symlinkSync(cache, symlink);
  }
  const variables = Object.entries(caches.length > 0 ? hostEnv : {}).flatMap(
    ([name, value = '']) => {
      const path = isAbsolute(value) && getRealPath(value);
      return path && isWithinAny(path, caches) ? [[name, path]] : [];
    },
  );
  return Object.fromEntries(variables);
}
