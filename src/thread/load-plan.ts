import { getErrorMessage } from '../errors.ts';
import type { AccessState } from '../grant/policy.ts';
import type { Provider } from '../runtime/provider.ts';
import type { Backend, Supervisor } from '../runtime/supervisor.ts';
import {
  assertLoadable,
  type LoadReply,
  loadThread,
  type Origin,
  toEnvironments,
} from './loading.ts';
import type { Plan } from './plan.ts';
import { injectChangedInstructions } from './storage/stored-thread.ts';
import { toThreadParams } from './thread-params.ts';

/** A thread as one runtime process holds it. */
export interface LoadedThread {
  readonly backend: Backend;
  readonly reply: LoadReply;
  readonly provider: Provider;
  /** Where the agent's tools act. Absent under `grant: 'none'`. */
  readonly environmentId: string | undefined;
  /** The access that the runtime has confirmed. */
  readonly accessState: AccessState;
  /** Whether a turn has started in this process, and so has sent the settings of earlier turns. */
  readonly hasHadTurn: boolean;
}

/** Loads the thread that `plan` describes into the current runtime. */
export async function loadPlan(
  supervisor: Supervisor,
  plan: Plan,
  origin: Origin,
  accessState: AccessState,
): Promise<LoadedThread> {
  const backend = await supervisor.getBackend();
  const { connection } = backend;
  const { sandbox, policy } = plan;
  const { params, configured, getProvider } = await toThreadParams(
    supervisor,
    backend,
    plan,
    origin,
  );
  await sandbox?.applyAccessState(accessState);
  const hostEnvironmentId = policy.hasEnvironment ? 'local' : undefined;
  const environmentId = (await sandbox?.register(connection)) ?? hostEnvironmentId;
  params.environments = toEnvironments(environmentId, accessState.threadParams.cwd ?? plan.cwd);
  const { stored, closeHandle } = origin.kind === 'start' ? {} : origin;
  if (closeHandle) await assertLoadable(connection, params, accessState).then(closeHandle);
  const reply = await loadThread(connection, origin, params, accessState).catch(async (error) => {
    if (!getErrorMessage(error).includes('saved permission profile')) throw error;
    // An unrestricted load names no profile, so the runtime looks for that of the thread's last grant.
    const { default_permissions, sandbox_mode } = configured;
    const access = default_permissions
      ? { default_permissions }
      : { sandbox_mode: sandbox_mode ?? 'read-only' };
    const config = { ...params.config, ...access } as typeof params.config;
    return loadThread(connection, origin, { ...params, config }, accessState);
  });
  const { id } = reply.thread;
  if (stored) await injectChangedInstructions(connection, id, params.developerInstructions, stored);
  const provider = getProvider(reply.modelProvider);
  sandbox?.bindThread(id, !provider.isOpenAi);
  return { backend, reply, provider, environmentId, accessState, hasHadTurn: false };
}
