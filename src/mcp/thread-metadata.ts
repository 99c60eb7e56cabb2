/** Metadata stored with each thread. Later versions read it, so the format must not change. */
import { hash } from 'node:crypto';
import { resolve } from 'node:path';
import type { Codex, GrantFields } from '../index.ts';
import { listMcpAccess } from '../util/mcp-access.ts';
import { resolveWithin, type Settings } from './requested-options.ts';

const SETTINGS = { attachmentType: 'codex-hearsay-mcp', identityKey: 'settings' };

/** The `threadSource` values of a server's threads. */
export interface ThreadSources {
  readonly standard: string;
  readonly readOnly: string;
}

/**
 * A thread's history contains what it could read, so two servers share threads only if they have
 * the same workspace and the same read access.
 */
export function getThreadSources(workspace: string, grant: GrantFields): ThreadSources {
  const { read = [], write = [], deny = [], env = [], network = [] } = grant;
  const toAbsolutePath = (path: string): string => resolve(workspace, path);
  const outside = write.filter((path) => !resolveWithin(workspace, path));
  const readAccess = [
    [workspace],
    [...read, ...outside, ...(grant.cache ?? [])].map(toAbsolutePath),
    deny.map(toAbsolutePath),
    Array.isArray(env) ? env : Object.keys(env),
    network,
    listMcpAccess(grant.mcpServers),
  ].map((names) => [...new Set(names)].sort());
  const source = `hearsay-mcp-${hash('sha256', JSON.stringify(readAccess)).slice(0, 32)}`;
  return { standard: source, readOnly: `${source}-read-only` };
}

/** Stores the settings that a resume would lose. The thread must have had a turn. */
export async function saveSettings(
  codex: Codex,
  threadId: string,
  settings: Settings,
): Promise<void> {
  if (Object.values(settings).every((value) => value === undefined)) return;
  const payload = { version: 1, ...settings };
  await codex.request('thread/attachment/add', { threadId, ...SETTINGS, payload });
}

export async function readSettings(codex: Codex, threadId: string): Promise<Settings> {
  const { data } = await codex.request('thread/attachment/list', { threadId });
  const attachment = data.find(({ attachmentType }) => attachmentType === SETTINGS.attachmentType);
  return Object(attachment?.payload);
}
