import { join, resolve } from 'node:path';
import { CodexError } from '../../errors.ts';
import {
  getAncestors,
  getPathsDownTo,
  getRealPath,
  isDirectory,
  isWithin,
  readSmallFile,
} from '../../util/paths.ts';
import { findCheckoutRoot } from './git.ts';

const INSTRUCTION_FILES = ['AGENTS.override.md', 'AGENTS.md'];

/** The real path of a thread's working directory. */
export function resolveDirectory(cwd: string): string {
  const realPath = getRealPath(resolve(cwd));
  if (realPath && isDirectory(realPath)) return realPath;
  throw new CodexError(
    'invalid_option',
    `cwd ${JSON.stringify(cwd)} is not a directory. Create it first.`,
    { parameter: 'cwd', value: cwd },
  );
}

/** The `node_modules` directories of the workspace, and of each package that holds a write root. */
export function findModuleDirectories(workspace: string, write: readonly string[]): string[] {
  const packages = write.flatMap(getAncestors).filter((path) => isWithin(path, workspace));
  const own = [...new Set([workspace, ...packages])].map((path) => join(path, 'node_modules'));
  return [...own, ...findHoistedModules(workspace)];
}

/** The `node_modules` directories above the workspace, where Node looks for packages. */
export function findHoistedModules(workspace: string): string[] {
  // Anyone may have created a symlink there, with any target.
  return getAncestors(workspace)
    .map((directory) => join(directory, 'node_modules'))
    .filter((path) => getRealPath(path) === path);
}

/**
 * The `AGENTS.md` files from the repository's root down to the workspace. The runtime loads them only
 * for a trusted project, and would then load its `.codex` settings too.
 */
export function readInstructions(workspace: string): string[] {
  const root = findCheckoutRoot(workspace);
  return getPathsDownTo(root, workspace).flatMap((directory) => {
    const path = INSTRUCTION_FILES.map((name) => getRealPath(join(directory, name))).find(Boolean);
    const text = path && isWithin(path, root) && readSmallFile(path);
    return text ? `# AGENTS.md instructions for ${directory}\n\n${text}` : [];
  });
}
