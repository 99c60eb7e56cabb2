import { CodexError } from '../errors.ts';
import type {
  ApprovalsReviewer,
  AskForApproval,
  ThreadStartParams,
  TurnStartParams,
} from '../protocol/index.ts';
import type { Access } from '../results.ts';
import type { CodexConfig } from '../runtime/config.ts';
import { type AccessOptions, ApprovalMode } from './options.ts';
import type { ResolvedGrant } from './scan/resolve-grant.ts';

/** Who decides when the agent asks to leave the sandbox. */
export interface Approvals {
  approvalPolicy?: AskForApproval;
  approvalsReviewer?: ApprovalsReviewer;
}

/** Settings that the runtime must confirm before a turn is sent. */
export interface EnforcedSettings extends Required<Approvals> {
  permissions: string;
}

/** A thread's access at one moment. Exposure moves an `'elevated'` thread to `'granted'`. */
export type AccessState = {
  readonly access: Access;
  /** The parameters that start or resume a thread in this state. */
  readonly threadParams: Pick<
    ThreadStartParams,
    'cwd' | 'sandbox' | 'permissions' | keyof Approvals
  >;
} & (
  | { readonly kind: 'granted' | 'elevated'; readonly enforced: EnforcedSettings }
  | { readonly kind: 'unrestricted'; readonly enforced?: undefined }
);

/** What a thread is loaded against. */
export interface ThreadContext {
  /** The thread's `config` option. */
  readonly threadConfig: CodexConfig;
  /** The user's configuration with `threadConfig` on top. */
  readonly configured: CodexConfig;
  /** The features that this runtime has. */
  readonly featureNames: readonly string[];
}

/** Settings that cannot change while the thread is loaded. */
export interface ThreadSetup extends Pick<ThreadStartParams, 'baseInstructions'> {
  readonly config: CodexConfig;
}

/** Decides everything that depends on the kind of grant. It holds no mutable state. */
export interface AccessPolicy {
  /** Whether the agent can run commands and read files. */
  readonly hasEnvironment: boolean;
  /** The granted paths, where the grant has fields. */
  readonly resolvedGrant?: ResolvedGrant;
  /** The granted features that bring external content in during a turn, and so expose the thread. */
  readonly exposureSources?: readonly string[];
  /** Whether the runtime's prompt before an MCP tool call is to be accepted, within the budget. */
  readonly grantsMcpCalls?: boolean;
  /** Throws where the configuration conflicts with the grant. */
  getThreadSetup(context: ThreadContext): ThreadSetup;
  /** The state for `requested` on top of `current`. Throws where `requested` goes beyond the grant. */
  getAccessState(current: AccessOptions, requested: AccessOptions, isExposed: boolean): AccessState;
  /** What `options` add to `turn/start`. */
  getTurnParams(options: AccessOptions): Partial<TurnStartParams>;
  /** Whether `onApproval` may let an action out of the sandbox. */
  allowsApprovals(isExposed: boolean): boolean;
}

export const NO_APPROVALS = { approvalPolicy: 'never', approvalsReviewer: 'user' } as const;

export const NO_ACCESS = {
  read: [],
  write: [],
  readOnly: [],
  deny: [],
  network: [],
  env: [],
  mcpServers: [],
  webSearch: false,
} satisfies Omit<Access, 'under'>;

export function toApprovals(mode: ApprovalMode | undefined, hasHandler: boolean): Approvals {
  if (mode === ApprovalMode.denyAll) return { approvalPolicy: 'never' };
  if (mode === ApprovalMode.autoReview)
    return { approvalPolicy: 'on-request', approvalsReviewer: 'auto_review' };
  return hasHandler ? { approvalPolicy: 'on-request', approvalsReviewer: 'user' } : {};
}

export function createBeyondGrantError(
  message: string,
  parameter: string,
  value: unknown,
): CodexError {
  return new CodexError('beyond_grant', message, { parameter, value });
}

export function assertNoAutoReview(mode: ApprovalMode | undefined): void {
  if (mode !== ApprovalMode.autoReview) return;
  throw createBeyondGrantError(
    'An approved action runs outside the sandbox, so this thread asks for none. Remove approvalMode, and name what the agent needs in the grant, or offer it as a tool.',
    'approvalMode',
    mode,
  );
}
