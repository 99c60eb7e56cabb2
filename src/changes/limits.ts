import { CodexError } from '../errors.ts';

export const MAX_FILE_COUNT = 10_000;
/** Of the old and the new content of all changed files. */
export const MAX_CONTENT_BYTES = 100 * 1024 * 1024;
/** Leaves room for a directory prefix within Linux's `PATH_MAX`. */
export const MAX_PATH_BYTES = 2048;

/** The error for changes past a limit. `path` is where the limit was reached. */
export function createLimitError(limit: string, path: string): CodexError {
  return new CodexError(
    'changes_too_large',
    `The changes exceed ${limit}, at ${JSON.stringify(path.slice(0, 200))}. The thread keeps them. Delete generated files with thread.exec, or add them to the checkout's .gitignore, and try again.`,
  );
}
