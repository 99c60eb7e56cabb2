import type { CopyOnWritePlan } from '../changes/copy-on-write.ts';
import type { Layer } from '../changes/layer.ts';
import { CodexError } from '../errors.ts';
import { createAnswerOnlyPolicy } from '../grant/answer-only-policy.ts';
import { createGrantPolicy } from '../grant/grant-policy.ts';
import type { AccessPolicy } from '../grant/policy.ts';
import { resolveDirectory } from '../grant/scan/workspace.ts';
import { createUnrestrictedPolicy } from '../grant/unrestricted-policy.ts';
import type { Grant } from '../grant/validate-grant.ts';
import type { Supervisor } from '../runtime/supervisor.ts';
import type { ScratchDirectory } from '../sandbox/scratch-directory.ts';
import { compileTools, type Toolbox } from '../tools/compile-tools.ts';
import { getFutureRealPath } from '../util/paths.ts';
import { ignore } from '../util/promises.ts';
import type { ThreadOptions } from './options.ts';

/**
 * What is decided once for a thread, and holds across restarts of the runtime. It has a `sandbox` where
 * the grant has fields.
 */
export interface Plan extends Partial<CopyOnWritePlan> {
  readonly options: ThreadOptions;
  readonly cwd: string;
  readonly policy: AccessPolicy;
  readonly tools: Toolbox;
  readonly scratch: ScratchDirectory;
}

/** Resolves the directory, the tools and the grant of `options`, whose types are already checked. */
export async function createPlan(
  supervisor: Supervisor,
  options: ThreadOptions,
  scratch: ScratchDirectory,
): Promise<Plan> {
  const cwd = resolveDirectory(options.cwd ?? '.');
  const tools = await compileTools(options.tools);
  return {
    options,
    cwd,
    tools,
    scratch,
    ...(await createPolicy(supervisor, options, cwd, scratch)),
  };
}

/** Only this file tests the kind of grant. All other code asks the policy. */
async function createPolicy(
  supervisor: Supervisor,
  { grant = {}, ...options }: ThreadOptions,
  cwd: string,
  scratch: ScratchDirectory,
): Promise<Pick<Plan, 'policy' | keyof CopyOnWritePlan>> {
  const hasApprovalHandler = options.onApproval !== undefined;
  if (options.copyOnWrite && typeof grant === 'string') {
    const message = `Option copyOnWrite conflicts with grant: '${grant}'. Use a grant such as { write: ['.'] }.`;
    throw new CodexError('invalid_option', message, { parameter: 'copyOnWrite', value: true });
  }
  if (grant === 'unrestricted')
    return { policy: createUnrestrictedPolicy(cwd, options.sandbox, hasApprovalHandler) };
  if (grant === 'none') {
    const { codexHome } = (await supervisor.getBackend()).info;
    return { policy: createAnswerOnlyPolicy(cwd, getFutureRealPath(codexHome)) };
  }

  supervisor.assertOpen();
  // The runtime starts during the import. `planSandbox` reports a failure.
  const { launcher } = supervisor;
  const backend = supervisor.getBackend();
  backend.catch(ignore);
  const { planSandbox } = await import('./plan-sandbox.ts');
  const [resolved, plan] = await planSandbox(
    launcher,
    backend,
    grant,
    { ...options, cwd },
    scratch,
  );
  return { ...plan, policy: createGrantPolicy(grant, resolved, hasApprovalHandler) };
}

/** Whether a thread with this grant depends on its working directory. */
export function usesWorkspace(grant: Grant | undefined): boolean {
  return grant !== 'none';
}

/** Whether the model can do nothing but answer. */
export function isToolless({ policy, tools }: Pick<Plan, 'policy' | 'tools'>): boolean {
  return !policy.hasEnvironment && tools.size === 0;
}

/** The layer of a thread, for a method that needs one. */
export function requireLayer({ layer }: Plan, method: string): Layer {
  if (layer) return layer;
  const message = `${method} needs a thread that was started with copyOnWrite: true.`;
  throw new CodexError('invalid_option', message, { parameter: 'copyOnWrite' });
}
