import { dirname } from 'node:path';
import type { SandboxMode, SandboxPolicy } from '../protocol/index.ts';
import { type CodexConfig, isTable } from '../runtime/config.ts';
import { Sandbox } from './options.ts';
import { type AccessPolicy, NO_ACCESS, toApprovals } from './policy.ts';
import { findCheckoutRoot, findCommonGitDirectory } from './scan/git.ts';

const WIRE_FORMS: Record<Sandbox, { mode: SandboxMode; policy: SandboxPolicy }> = {
  [Sandbox.readOnly]: { mode: 'read-only', policy: { type: 'readOnly', networkAccess: false } },
  [Sandbox.workspaceWrite]: {
    mode: 'workspace-write',
    policy: {
      type: 'workspaceWrite',
      writableRoots: [],
      networkAccess: false,
      excludeTmpdirEnvVar: false,
      excludeSlashTmp: false,
    },
  },
  [Sandbox.fullAccess]: { mode: 'danger-full-access', policy: { type: 'dangerFullAccess' } },
};

/** The policy of `grant: 'unrestricted'`: options pass straight through, and exposure changes nothing. */
export function createUnrestrictedPolicy(
  workspace: string,
  threadSandbox: Sandbox | undefined,
  hasApprovalHandler: boolean,
): AccessPolicy {
  return {
    hasEnvironment: true,
    getThreadSetup: ({ configured }) => ({
      config: toTrustConfig(workspace, threadSandbox, configured),
    }),
    getAccessState(current, requested) {
      const { cwd, sandbox, approvalMode } = { ...current, ...requested };
      const approvals = toApprovals(approvalMode, hasApprovalHandler);
      return {
        kind: 'unrestricted',
        access: { ...NO_ACCESS, under: 'unrestricted' },
        threadParams: { cwd, sandbox: sandbox && WIRE_FORMS[sandbox].mode, ...approvals },
      };
    },
    getTurnParams({ cwd, sandbox, approvalMode }) {
      const sandboxPolicy = sandbox && WIRE_FORMS[sandbox].policy;
      return { cwd, sandboxPolicy, ...toApprovals(approvalMode, false) };
    },
    allowsApprovals: () => true,
  };
}

/** The runtime trusts a new writable project and writes that into config.toml. This trusts it for one thread only. */
function toTrustConfig(
  cwd: string,
  sandbox: Sandbox | undefined,
  configured: CodexConfig,
): CodexConfig {
  const level =
    sandbox ?? configured.default_permissions ?? configured.sandbox_mode ?? Sandbox.readOnly;
  if (level === Sandbox.readOnly || level === ':read-only') return {};

  const checkout = findCheckoutRoot(cwd);
  const common = findCommonGitDirectory(checkout);
  const keys = [cwd, checkout, ...(common ? [dirname(common)] : [])];
  const { projects } = configured;
  if (isTable(projects) && keys.some((key) => projects[key])) return {};
  return { projects: Object.fromEntries(keys.map((key) => [key, { trust_level: 'trusted' }])) };
}
