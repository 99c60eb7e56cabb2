/**
 * Text past the inline limit is in a file, and the history has only its path. A stored thread keeps a
 * copy under `CODEX_HOME`, so that the agent can still read the text after a resume or a fork.
 */
import { existsSync } from 'node:fs';
import { copyFile, cp, mkdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Backend } from '../../runtime/supervisor.ts';
import type { Session } from '../session.ts';
import { injectDeveloperMessage } from './stored-thread.ts';

/** Stored with users' threads. Never change it. */
function getStoreDirectory({ info }: Backend, threadId: string): string {
  return join(info.codexHome, 'hearsay', 'messages', basename(threadId));
}

/** Writes a file that the agent can read and cannot change, and returns its path. */
export async function saveMessageFile(
  session: Session,
  content: string | Uint8Array,
  name: string,
): Promise<string> {
  const path = await session.plan.scratch.saveFile(content, name);
  if (session.plan.options.ephemeral) return path;
  const directory = getStoreDirectory(await session.ensureLoaded(), session.id);
  await mkdir(directory, { recursive: true, mode: 0o700 })
    .then(() => copyFile(path, join(directory, basename(path))))
    .catch(async (error) => {
      await rm(path);
      throw error;
    });
  return path;
}

/** Gives a resumed or forked thread the files of `sourceId`, and tells the model where they are. */
export async function restoreMessageFiles(session: Session, sourceId: string): Promise<void> {
  const backend = await session.ensureLoaded();
  const source = getStoreDirectory(backend, sourceId);
  if (!existsSync(source)) return;
  if (session.id !== sourceId && !session.plan.options.ephemeral)
    await cp(source, getStoreDirectory(backend, session.id), { recursive: true });
  if (!session.plan.policy.hasEnvironment) return;
  const { inbox } = session.plan.scratch.paths;
  await cp(source, inbox, { recursive: true });
  const text = `The files that hold the whole text of earlier messages are now in ${inbox}, under the same names.`;
  await injectDeveloperMessage(backend.connection, session.id, text);
}

export async function deleteMessageFiles(backend: Backend, threadId: string): Promise<void> {
  await rm(getStoreDirectory(backend, threadId), { recursive: true, force: true });
}
