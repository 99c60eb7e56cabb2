import { execFile } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CodexError, getErrorMessage } from '../errors.ts';
import { ignore } from './promises.ts';
import { tryCall } from './try-call.ts';

const liveDirectories = new Set<string>();

/** An agent can leave a read-only directory. That must not change the exit code. */
function removeLiveDirectories(): void {
  for (const path of liveDirectories) tryCall(() => rmSync(path, { recursive: true, force: true }));
}

/**
 * Creates a directory with mode 0700, which is removed at exit if not before. `parent` is the value
 * of the environment variable `variableName`, which an error names.
 */
export function createTempDirectory(parent: string = tmpdir(), variableName = 'TMPDIR'): string {
  let directory: string;
  try {
    directory = realpathSync.native(mkdtempSync(join(parent, 'hearsay-')));
  } catch (cause) {
    throw new CodexError(
      'system_error',
      `Cannot create a temporary directory in ${parent}. Set ${variableName} to a writable directory. ${getErrorMessage(cause)}`,
      { cause, parameter: `env.${variableName}`, value: parent },
    );
  }
  if (liveDirectories.size === 0) process.on('exit', removeLiveDirectories);
  liveDirectories.add(directory);
  return directory;
}

/** Removes a directory from {@link createTempDirectory}. Never rejects. */
export async function removeTempDirectory(directory: string): Promise<void> {
  const remove = (): Promise<void> =>
    rm(directory, { recursive: true, force: true, maxRetries: 3 });
  await remove()
    // Some tools, such as Go, leave read-only directories. `chmod -R` follows no nested symlink.
    .catch(() => promisify(execFile)('/bin/chmod', ['-R', 'u+rwx', directory]).then(remove))
    .catch(ignore);
  liveDirectories.delete(directory);
  if (liveDirectories.size === 0) process.off('exit', removeLiveDirectories);
}
