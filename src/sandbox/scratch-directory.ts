import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Scratch } from '../grant/scan/resolve-grant.ts';
import { createTempDirectory, removeTempDirectory } from '../util/temp-directory.ts';

const WRITE_CHUNK_CHARS = 1 << 20;

type ScratchPaths = Scratch & { readonly state: string };

/** A thread's private directories on the host, created on first use. */
export class ScratchDirectory implements AsyncDisposable {
  #paths: ScratchPaths | undefined;

  get paths(): ScratchPaths {
    if (this.#paths) return this.#paths;
    const root = createTempDirectory();
    this.#paths = {
      temp: join(root, 'tmp'),
      inbox: join(root, 'inbox'),
      state: join(root, 'state'),
    };
    for (const directory of Object.values(this.#paths)) mkdirSync(directory);
    return this.#paths;
  }

  /** Writes a file that the agent can read and cannot change, and returns its path. */
  readonly saveFile = async (content: string | Uint8Array, name: string): Promise<string> => {
    const path = join(this.paths.inbox, `${randomUUID().slice(0, 8)}-${name}.txt`);
    const chunks = typeof content === 'string' ? splitIntoChunks(content) : content;
    await writeFile(path, chunks, { mode: 0o400, flag: 'wx' }).catch(async (error) => {
      await rm(path, { force: true });
      throw error;
    });
    return path;
  };

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#paths) await removeTempDirectory(dirname(this.#paths.temp));
  }
}

/** Avoids a second copy of a large text in memory. No chunk ends inside a surrogate pair. */
function* splitIntoChunks(text: string): Generator<string> {
  for (let start = 0; start < text.length;) {
    let end = start + WRITE_CHUNK_CHARS;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield text.slice(start, end);
    start = end;
  }
}
