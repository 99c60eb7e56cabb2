import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { CliError } from '../cli-error.ts';

/**
 * Locks `path` against other batches on this machine, and returns the release function. Staleness
 * is detected by process id: lock libraries use age, which delays the resume of a killed batch.
 */
export function acquireLock(path: string): () => void {
  const file = `${path}.lock`;
  const release = (): void => rmSync(file, { force: true });
  for (;;) {
    try {
      writeFileSync(file, `${process.pid}\n`, { flag: 'wx' });
      return release;
    } catch (error) {
      const { code, message, syscall } = error as NodeJS.ErrnoException;
      if (code !== 'EEXIST') {
        // On a full disk the file is created but not written, and would block every later run.
        if (syscall === 'write') release();
        throw new CliError('invalid_option', `Cannot write ${path}: ${message}`);
      }
    }
    if (!hasExited(Number(readFileSync(file, 'utf8')))) {
      const advice = `Wait for it to end. If none is running, delete ${file}.`;
      throw new CliError('invalid_option', `Another batch is writing ${path}. ${advice}`);
    }
    release();
  }
}

function hasExited(pid: number): boolean {
  // In a container, successive runs often have the same process id.
  if (pid === process.pid) return true;
  try {
    if (pid > 0) process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
