/**
 * Finds the parts of the workspace's repository that lie outside it. The checkout controls the
 * pointers to them, so each needs a proof that the checkout could not have forged.
 */

import { join } from 'node:path';
import { getRealPath, isWithin, readSmallText } from '../../util/paths.ts';
import { appendPath, tracePath } from '../../util/trace-path.ts';
import { findCommonGitDirectory, locateRepository, queryGit } from '../scan/git.ts';
import { readGitConfig } from '../scan/git-config.ts';
import type { ImpliedPaths } from './implied-paths.ts';

/** How many recent commits are looked up in a reference repository. */
const MAX_COMMITS = 1000;
const MAX_ALTERNATES = 8;

/** Opens the git directory of a linked worktree or a submodule, and returns its real path. */
export function openGitDirectory(paths: ImpliedPaths, workspace: string): string | undefined {
  const { gitDirectory } = locateRepository(workspace);
  const trace = tracePath(gitDirectory);
  if (!trace.stats || paths.isUntrusted(trace.realPath)) return undefined;
  const own = trace.realPath;
  const worktree = new Map(readGitConfig([join(own, 'config')], paths.home).settings).get(
    'core.worktree',
  );
  const pointsBack = worktree && tracePath(appendPath(own, worktree)).realPath === workspace;
  const directory = pointsBack ? own : findCommonGitDirectory(workspace);
  const opened = directory && paths.open(directory);
  if (opened) paths.addSymlinks(trace);
  return opened;
}

/**
 * Opens the object directories that `git clone --reference` or `--shared` borrows from. They do not
 * point back, so the proof is a commit that both have: its id cannot be guessed.
 */
export async function openAlternates(paths: ImpliedPaths, gitDirectory: string): Promise<void> {
  const pending = readAlternates(join(gitDirectory, 'objects'));
  if (pending.length === 0) return;
  const input = readCommitIds(gitDirectory).join('\n');
  // A commit graph names parents by position, and could be a symlink to the other repository's.
  const options = ['--git-dir', gitDirectory, '-c', 'core.commitGraph=false'];
  const listArgs = ['rev-list', `--max-count=${MAX_COMMITS}`, '--ignore-missing', '--stdin'];
  const commitIds = await queryGit([...options, ...listArgs], input);

  for (const [index, alternate] of pending.entries()) {
    if (index >= MAX_ALTERNATES) break;
    const trace = tracePath(alternate);
    const objects = trace.realPath;
    if (paths.isUntrusted(objects) || !objects.endsWith('/objects')) continue;
    const args = ['--git-dir', join(objects, '..'), 'cat-file', '--batch-check'];
    if (!/^\w+ commit /m.test(await queryGit(args, commitIds))) continue;
    paths.open(objects);
    paths.addSymlinks(trace);
    pending.push(...readAlternates(objects));
  }
}

function readAlternates(objects: string): string[] {
  const lines = readSmallText(join(objects, 'info/alternates')).match(/^[^#\n].*/gm) ?? [];
  return lines.map((line) => appendPath(objects, line));
}

/** Git itself would follow a symlink to the other repository's refs, and so supply the proof. */
function readCommitIds(gitDirectory: string): string[] {
  const readOwnFile = (name: string): string => {
    const path = getRealPath(join(gitDirectory, name));
    return path && isWithin(path, gitDirectory) ? readSmallText(path) : '';
  };
  const head = readOwnFile('HEAD');
  const branch = /^ref: (.+)/.exec(head)?.[1];
  const texts = [head, branch ? readOwnFile(branch) : '', readOwnFile('packed-refs')];
  return texts.join('\n').match(/^([0-9a-f]{64}|[0-9a-f]{40})\b/gm) ?? [];
}
