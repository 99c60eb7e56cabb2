/** Finds the programs that the entries of a `bin` directory stand for. */

import { closeSync, constants, openSync, readSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getRealPath, isWithinAny, listEntries } from '../../util/paths.ts';
import { readSymlink } from '../../util/trace-path.ts';
import { tryCall } from '../../util/try-call.ts';
import { SYSTEM_DIRECTORIES } from './implied-paths.ts';

const SCRIPT_HEAD_BYTES = 1024;
/** A script's interpreter, or the program that a wrapper script runs. */
const SCRIPT_REFERENCE = /^(?:#! ?|[ \t]*(?:exec|'''exec') +["']?)(\/[^\s"'$]+)/gm;
/** The distribution's own scripts are many, and run only its own programs. */
const DISTRIBUTION_DIRECTORY = /^(\/usr)?\/s?bin$/;

/**
 * The symlinks in `directory`, and the paths that its scripts run, without those that stay in it
 * or in the system's directories.
 */
export function findProgramReferences(directory: string): string[] {
  const paths = listEntries(directory).flatMap((entry) => {
    const path = join(directory, entry.name);
    if (entry.isSymbolicLink()) return path;
    const isCandidate = entry.isFile() && !DISTRIBUTION_DIRECTORY.test(directory);
    return (isCandidate && tryCall(() => readScript(path))) || [];
  });
  return [...new Set(paths)].filter((path) => !isCovered(path, directory));
}

/** Whether the sandbox can follow `path` with `directory` and the system's directories alone. */
function isCovered(path: string, directory: string): boolean {
  const target = dirname(path) === directory ? readSymlink(path) : undefined;
  if (target && !target.includes('/')) return true;
  if (!DISTRIBUTION_DIRECTORY.test(directory)) return false;
  return isWithinAny(getRealPath(path) ?? directory, SYSTEM_DIRECTORIES);
}

function readScript(path: string): string[] {
  using stack = new DisposableStack();
  const descriptor = stack.adopt(openSync(path, constants.O_NONBLOCK), closeSync);
  const buffer = Buffer.allocUnsafe(SCRIPT_HEAD_BYTES);
  const head = buffer.toString('utf8', 0, readSync(descriptor, buffer));
  if (!head.startsWith('#!')) return [];
  return Array.from(head.matchAll(SCRIPT_REFERENCE), ([, program = '']) => program);
}
