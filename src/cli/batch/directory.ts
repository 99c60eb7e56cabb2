import { fstatSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ExternalMessage } from '../../index.ts';
import { getFutureRealPath } from '../../util/paths.ts';
import { getStats } from '../../util/trace-path.ts';
import { toCliError } from '../cli-error.ts';
import type { InputRecord, ReadOptions } from './input-record.ts';

/** Hidden files, and the metadata and lock files of Windows and Office. */
const IGNORED_NAME = /^\.|^~\$|^(?:thumbs\.db|desktop\.ini|__macosx)$/i;
const compareNames = new Intl.Collator('en', { numeric: true }).compare;

/** Yields each regular file below `directory` in name order. Its id is its relative path. */
export async function* readDirectory(
  directory: string,
  { encoding, out, signal, warn }: ReadOptions,
): AsyncGenerator<InputRecord, void> {
  const root = await realpath(directory);
  const isOutput = createOutputFilter(out);
  let fileCount = 0;
  for await (const id of listFiles(root, '', warn)) {
    signal.throwIfAborted();
    const path = join(root, id);
    if (isOutput(path)) continue;
    const number = ++fileCount;
    try {
      const { content } = await ExternalMessage.fromFile(path, { toolName: 'record', encoding });
      const text = typeof content === 'string' ? content : JSON.stringify(content);
      yield { number, id, text, content };
    } catch (error) {
      const cliError = toCliError(error);
      if (cliError.code === 'invalid_option') throw cliError;
      yield { number, id, content: cliError };
    }
  }
}

async function* listFiles(
  root: string,
  prefix: string,
  warn: ReadOptions['warn'],
): AsyncGenerator<string, void> {
  const entries = await readdir(join(root, prefix), { withFileTypes: true });
  for (const entry of entries.sort((a, b) => compareNames(a.name, b.name))) {
    const path = prefix + entry.name;
    if (IGNORED_NAME.test(entry.name)) continue;
    if (entry.isDirectory()) yield* listFiles(root, `${path}/`, warn);
    else if (entry.isFile()) yield path;
    // A symlink in an untrusted archive could point to a credential file.
    else warn(`Skipped ${JSON.stringify(path)}, which is a symlink or a special file.`);
  }
}

/** Matches the --out file, its lock and temporary files, and the targets of `>` and `2>`. */
function createOutputFilter(out: string | undefined): (path: string) => boolean {
  const outPath = out ? getFutureRealPath(resolve(out)) : '';
  const streams = [1, 2].map((fd) => fstatSync(fd));
  return (path) => {
    if ([path, path.replace(/\.(lock|\d+\.tmp)$/, '')].includes(outPath)) return true;
    const stats = getStats(path);
    return streams.some(({ dev, ino }) => dev === stats?.dev && ino === stats.ino);
  };
}
