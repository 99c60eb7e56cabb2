import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { CodexError, getErrorMessage, hasCode } from '../errors.ts';
import type { AccessState, EnforcedSettings } from '../grant/policy.ts';
import type { Reply, ThreadSettings, ThreadStartParams } from '../protocol/index.ts';
import { createConfigError } from '../runtime/config.ts';
import type { Connection } from '../runtime/connection.ts';
import { waitForNotification } from '../runtime/wait-for-notification.ts';
import { retryWithBackoff } from '../util/backoff.ts';
import { ignore } from '../util/promises.ts';
import { withTimeout } from '../util/timeout.ts';
import { startWithCacheKey } from './cache-key.ts';
import type { StoredThread } from './storage/stored-thread.ts';

const EVENT_TIMEOUT_MS = 30_000;
const CLOSING_RETRY = {
  baseMs: 10,
  maxRetries: 8,
  shouldRetry: (error: unknown) =>
    hasCode(error, 'request_refused') && error.message.includes('is closing'),
};

/** Where a thread comes from. */
export type Origin =
  | {
      readonly kind: 'start';
      /** The `prompt_cache_key` of an ephemeral thread with no tools. Default: the thread's id. */
      readonly cacheKey?: string;
    }
  | {
      readonly kind: 'resume' | 'fork';
      readonly threadId: string;
      /** Absent when a session reloads its own thread after a crash. */
      readonly stored?: StoredThread;
      /** Closes the open handle on the thread. It runs only once the runtime has accepted the options. */
      closeHandle?(): Promise<void>;
    };

export type LoadReply = Reply<'thread/start' | 'thread/resume' | 'thread/fork'>;

/** A thread that names no environment gets every one in the runtime, also other threads' sandboxes. */
export function toEnvironments(
  environmentId: string | undefined,
  cwd: string,
): NonNullable<ThreadStartParams['environments']> {
  return environmentId === undefined ? [] : [{ environmentId, cwd }];
}

/** Loads a thread into the runtime, and checks that it got the access that was asked for. */
export async function loadThread(
  connection: Connection,
  origin: Origin,
  params: ThreadStartParams,
  accessState: AccessState,
): Promise<LoadReply> {
  const reply = await requestLoad(connection, origin, {
    ...params,
    ...accessState.threadParams,
  }).catch(rethrowAsConfigError);
  try {
    if (accessState.enforced) assertApplied(accessState.enforced, reply);
    // A resume and a fork ignore `environments`.
    if (origin.kind !== 'start' || origin.cacheKey) {
      const update = { threadId: reply.thread.id, environments: params.environments };
      await connection.request('thread/settings/update', update);
    }
    return reply;
  } catch (error) {
    await connection.request('thread/unsubscribe', { threadId: reply.thread.id }).catch(ignore);
    throw error;
  }
}

/** Throws what loading a thread with `params` would, and changes no stored or open thread. */
export async function assertLoadable(
  connection: Connection,
  params: ThreadStartParams,
  accessState: AccessState,
): Promise<void> {
  const ephemeral = { ...params, ephemeral: true };
  const { thread } = await loadThread(connection, { kind: 'start' }, ephemeral, accessState);
  await unloadThread(connection, thread.id, false);
}

async function requestLoad(
  connection: Connection,
  origin: Origin,
  params: ThreadStartParams,
): Promise<LoadReply> {
  if (origin.kind === 'start') {
    if (origin.cacheKey) return startWithCacheKey(connection, origin.cacheKey, params);
    return connection.request('thread/start', params);
  }
  const stored = {
    ...params,
    ephemeral: params.ephemeral ?? undefined,
    threadId: origin.threadId,
    excludeTurns: true,
  };
  try {
    return await retryWithBackoff(
      () => connection.request(`thread/${origin.kind}`, stored),
      CLOSING_RETRY,
    );
  } catch (error) {
    if (!hasCode(error, 'request_refused')) throw error;
    if (Object(error.cause).data?.type === 'modelProviderNotConfigured') {
      const message = `${error.message} To move the thread to another provider, fork it with the modelProvider option.`;
      throw new CodexError('invalid_option', message, { cause: error, parameter: 'modelProvider' });
    }
    if (!error.message.includes('active writer')) throw error;
    const message = `Thread ${origin.threadId} is open in another Codex process. Close it there, or fork it.`;
    throw new CodexError('thread_busy', message, { cause: error });
  }
}

function rethrowAsConfigError(error: unknown): never {
  const [, problem] = /failed to load configuration: (.*)/s.exec(getErrorMessage(error)) ?? [];
  if (!problem) throw error;
  throw createConfigError(problem, error);
}

/** Moves an idle thread to other access, and waits for the runtime to confirm it. */
export async function switchAccess(
  connection: Connection,
  threadId: string,
  enforced: EnforcedSettings,
): Promise<void> {
  // A command keeps the access that it started with, and the model can write to its stdin.
  await stopCommands(connection, threadId);
  using updated = waitForNotification(connection, threadId, 'thread/settings/updated');
  await connection.request('thread/settings/update', { threadId, ...enforced });
  const { threadSettings } = await withTimeout(
    { timeoutMs: EVENT_TIMEOUT_MS },
    () => updated.promise,
  ).catch((error) => {
    if (hasCode(error, 'timeout')) connection.abandon('did not confirm a change of access');
    throw error;
  });
  assertApplied(enforced, threadSettings);
}

/** Takes a thread out of the runtime's memory. Until it is out, a resume would keep its old access. */
export async function unloadThread(
  connection: Connection,
  threadId: string,
  isStored: boolean,
): Promise<void> {
  using closed = waitForNotification(connection, threadId, 'thread/closed');
  const { status } = await connection.request('thread/unsubscribe', { threadId });
  if (isStored && status === 'unsubscribed')
    await withTimeout({ timeoutMs: EVENT_TIMEOUT_MS }, () => closed.promise);
}

/** Ends a thread's background commands, and says whether there were any. */
export async function stopCommands(connection: Connection, threadId: string): Promise<boolean> {
  const hasCommands = async (): Promise<boolean> =>
    (await connection.request('thread/backgroundTerminals/list', { threadId, limit: 1 })).data
      .length > 0;
  if (!(await hasCommands())) return false;
  await withTimeout({ timeoutMs: EVENT_TIMEOUT_MS }, async (signal) => {
    do await connection.request('thread/backgroundTerminals/clean', { threadId });
    while ((await hasCommands()) && (await sleep(10, true, { signal })));
  });
  return true;
}

function assertApplied(
  expected: EnforcedSettings,
  applied: Pick<ThreadSettings, 'activePermissionProfile' | 'approvalPolicy' | 'approvalsReviewer'>,
): void {
  const { activePermissionProfile: profile, approvalPolicy, approvalsReviewer } = applied;
  if (
    profile?.id === expected.permissions &&
    isDeepStrictEqual(approvalPolicy, expected.approvalPolicy) &&
    approvalsReviewer === expected.approvalsReviewer
  )
    return;
  throw new CodexError(
    'sandbox_unavailable',
    `Codex did not apply the grant (it reports ${JSON.stringify({ profile, approvalPolicy, approvalsReviewer })}), so nothing was sent. A managed requirements.toml may forbid custom permission profiles, or a raw request may hold the thread open.`,
  );
}
