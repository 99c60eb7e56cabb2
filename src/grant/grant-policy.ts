import { resolve } from 'node:path';
import { CodexError } from '../errors.ts';
import type { Access } from '../results.ts';
import { type CodexConfig, mergeConfig } from '../runtime/config.ts';
import { listMcpAccess } from '../util/mcp-access.ts';
import { getOutermostPaths, isWithin, isWithinAny } from '../util/paths.ts';
import { getCommandEnvironment } from './environment.ts';
import { createLockdown } from './lockdown.ts';
import { MCP_CALL_APPROVALS } from './mcp-servers.ts';
import { type AccessOptions, Sandbox } from './options.ts';
import {
  type AccessPolicy,
  assertNoAutoReview,
  createBeyondGrantError,
  NO_APPROVALS,
  toApprovals,
} from './policy.ts';
import { createProfileId, toThreadProfile } from './profile.ts';
import type { ResolvedGrant } from './scan/resolve-grant.ts';
import type { GrantFields } from './validate-grant.ts';

/** One permission profile of the thread. */
interface Level {
  readonly id: string;
  readonly profile: CodexConfig;
  readonly access: Access;
}

/** The policy of the default grant and of a grant with fields. */
export function createGrantPolicy(
  fields: GrantFields,
  grant: ResolvedGrant,
  hasApprovalHandler: boolean,
): AccessPolicy {
  const { webSearch = false, network = [] } = fields;
  const readOnly = (fields.readOnly ?? []).map((path) => resolve(grant.workspace, path));
  const mcpServers = listMcpAccess(fields.mcpServers);
  const grantsMcpCalls = mcpServers.length > 0;
  const env = Object.keys(getCommandEnvironment(grant));
  const shared = { readOnly, deny: grant.deny, network, env, mcpServers, webSearch };
  const createLevel = (under: Access['under'], read = grant.read, write = grant.write): Level => ({
    id: createProfileId(),
    profile: toThreadProfile({ ...grant, read, write }, fields.read, readOnly),
    access: { under, read, write: [...write, grant.temp], ...shared },
  });
  const granted = createLevel('grant');
  // The levels before exposure, by option `sandbox`. The runtime can switch only to a profile that
  // the thread started with.
  const withWorkspace = getOutermostPaths([grant.workspace, ...grant.write]);
  const elevated = new Map<Sandbox | undefined, Level>([
    [undefined, createLevel('grant')],
    [Sandbox.readOnly, createLevel('sandbox', ['/'])],
    [Sandbox.workspaceWrite, createLevel('sandbox', ['/'], withWorkspace)],
  ]);
  const sources = { mcpServers: grantsMcpCalls, webSearch, network: network.length > 0 };

  return {
    hasEnvironment: true,
    resolvedGrant: grant,
    exposureSources: Object.entries(sources).flatMap(([name, isOn]) => (isOn ? name : [])),
    grantsMcpCalls,
    getThreadSetup(context) {
      const lockdown = createLockdown(fields, grant.workspace, context, {
        // On Linux the proxy is ours. Elsewhere it is Codex's, so managed settings must leave it on.
        features: {
          network_proxy: process.platform !== 'linux',
          ...(grantsMcpCalls && { tool_call_mcp_elicitation: true }),
        },
      });
      const levels = [granted, ...elevated.values()];
      const config = mergeConfig(lockdown, {
        default_permissions: granted.id,
        permissions: Object.fromEntries(levels.map(({ id, profile }) => [id, profile])),
        // The runtime would start a sandbox on every turn to look for the checkout's root.
        ...(!fields.trustWorkspace && { project_root_markers: [] }),
      });
      return { config };
    },
    getAccessState(current, requested, isExposed) {
      // Exposure ends the elevated access that the thread had. Only requesting it again is an error.
      const options = { ...(isExposed ? { cwd: current.cwd } : current), ...requested };
      assertWithinGrant(grant, options, isExposed);
      const { cwd, sandbox, approvalMode } = options;
      const approvals = isExposed ? {} : toApprovals(approvalMode, hasApprovalHandler);
      const isElevated =
        !isExposed && (sandbox !== undefined || approvals.approvalPolicy === 'on-request');
      const { id, access } = (isElevated && elevated.get(sandbox)) || granted;
      const mcpApprovals = grantsMcpCalls && { approvalPolicy: MCP_CALL_APPROVALS };
      const enforced = { ...NO_APPROVALS, ...mcpApprovals, ...approvals, permissions: id };
      const kind = isElevated ? 'elevated' : 'granted';
      return { kind, access, enforced, threadParams: { ...enforced, cwd } };
    },
    // The profiles name absolute paths, so they do not move with `cwd`.
    getTurnParams: ({ cwd }) => ({ cwd }),
    allowsApprovals: (isExposed) => !isExposed,
  };
}

function assertWithinGrant(
  { workspace, write, deny }: ResolvedGrant,
  { cwd, sandbox, approvalMode }: AccessOptions,
  isExposed: boolean,
): void {
  if (sandbox === Sandbox.fullAccess) {
    const message = "Sandbox.fullAccess cannot be narrowed later. It needs grant: 'unrestricted'.";
    throw createBeyondGrantError(message, 'sandbox', sandbox);
  }
  if (sandbox === Sandbox.readOnly && write.length > 0) {
    const message = 'Sandbox.readOnly conflicts with grant.write. Remove one of them.';
    throw new CodexError('invalid_option', message, { parameter: 'sandbox', value: sandbox });
  }
  if (cwd && !isWithin(cwd, workspace)) {
    const message = `cwd ${cwd} is outside the workspace. Resume or fork the thread with that cwd instead.`;
    throw createBeyondGrantError(message, 'cwd', cwd);
  }
  if (cwd && isWithinAny(cwd, deny))
    throw createBeyondGrantError(`cwd ${cwd} is hidden by grant.deny.`, 'cwd', cwd);
  if (!isExposed) return;
  if (sandbox === Sandbox.workspaceWrite && !isWithinAny(workspace, write)) {
    const message =
      "An exposed thread runs under its grant, which does not write the workspace. Instead of the sandbox option, start, resume or fork it with grant: { write: ['.'] }.";
    throw createBeyondGrantError(message, 'sandbox', sandbox);
  }
  assertNoAutoReview(approvalMode);
}
