/**
 * `Sandbox.workspaceWrite` writes the workspace without `grant.write`, so no scan follows its work.
 * As in Codex's own sandbox, it must not leave a new repository or new settings at the top level.
 */
import { join } from 'node:path';
import { createQuarantineNotices, quarantineEntry } from '../grant/scan/quarantine.ts';
import type { ResolvedGrant } from '../grant/scan/resolve-grant.ts';
import type { Notice } from '../results.ts';
import { isWithin, listNames } from '../util/paths.ts';
import { getStats, readSymlink } from '../util/trace-path.ts';

const RESERVED_NAMES = ['.git', '.codex', '.agents', '.aws'];

/** Whether `path` is missing or an empty directory. */
function isVacant(path: string): boolean {
  const stats = getStats(path);
  return !stats || (stats.isDirectory() && listNames(path)?.length === 0);
}

/** The reserved entries that no mount protects. Returns a function that quarantines the new ones. */
export function trackReservedEntries({ workspace, write }: ResolvedGrant): () => Notice[] {
  const entries = RESERVED_NAMES.map((name) => join(workspace, name))
    .filter((path) => !write.some((root) => isWithin(root, path) || isWithin(path, root)))
    .map((path) => ({ path, target: readSymlink(path) }))
    .filter(({ path, target }) => target !== undefined || isVacant(path));
  return () => {
    const created = entries
      .filter(({ path, target }) => !isVacant(path) && (!target || readSymlink(path) !== target))
      .map(({ path }) => path);
    for (const path of created) quarantineEntry(path);
    return createQuarantineNotices(created, []);
  };
}
