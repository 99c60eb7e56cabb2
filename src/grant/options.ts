/** Codex's own access levels. They apply to your instructions, until the thread is exposed. */
export const Sandbox = {
  /** Read the whole disk. */
  readOnly: 'read-only',
  /** Read the whole disk and write the workspace. */
  workspaceWrite: 'workspace-write',
  /** No sandbox. It needs `grant: 'unrestricted'`. */
  fullAccess: 'full-access',
} as const;

/** One of the {@link Sandbox} levels. */
export type Sandbox = (typeof Sandbox)[keyof typeof Sandbox];

/** Who decides when the agent asks to leave the sandbox, where there is no `onApproval`. */
export const ApprovalMode = {
  /** The agent may not ask. */
  denyAll: 'deny-all',
  /** A second model decides. Not for exposed threads. */
  autoReview: 'auto-review',
} as const;

/** One of the {@link ApprovalMode} values. */
export type ApprovalMode = (typeof ApprovalMode)[keyof typeof ApprovalMode];

/** The options that bear on access, on a thread or a turn. On a turn, they stay for later turns. */
export interface AccessOptions {
  /** The workspace. Default: this process's directory. Under a grant, a turn may move only within it. */
  cwd?: string;
  /** More access for your own instructions. It ends when the thread is exposed. */
  sandbox?: Sandbox;
  /** Who decides when the agent asks to leave the sandbox. Default: `onApproval`, else nobody. */
  approvalMode?: ApprovalMode;
}
