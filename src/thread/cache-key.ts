/**
 * The runtime derives `prompt_cache_key` from a thread's id, except that an ephemeral fork uses its
 * source's. Forks of one empty source therefore share a key and nothing else.
 */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import type { Reply, ThreadStartParams } from '../protocol/index.ts';
import type { Connection } from '../runtime/connection.ts';
import { createTempDirectory, removeTempDirectory } from '../util/temp-directory.ts';

/** Starts an empty ephemeral thread whose `prompt_cache_key` is the UUID `cacheKey`. */
export async function startWithCacheKey(
  connection: Connection,
  cacheKey: string,
  params: ThreadStartParams,
): Promise<Reply<'thread/fork'>> {
  await using cleanup = new AsyncDisposableStack();
  // The source is a rollout file outside CODEX_HOME, which exists only during the request.
  const path = join(cleanup.adopt(createTempDirectory(), removeTempDirectory), 'source.jsonl');
  const timestamp = new Date().toISOString();
  const payload = {
    ...{ id: cacheKey, session_id: cacheKey, timestamp, cwd: params.cwd },
    ...{ originator: manifest.name, cli_version: manifest.version },
  };
  await writeFile(path, `${JSON.stringify({ timestamp, type: 'session_meta', payload })}\n`);
  const source = { threadId: cacheKey, path, excludeTurns: true };
  return await connection.request('thread/fork', { ...params, ...source, ephemeral: true });
}
