import type { AccessOptions } from '../grant/options.ts';
import type { Grant } from '../grant/validate-grant.ts';
import type { ThreadStartParams } from '../protocol/index.ts';
import type { CodexConfig } from '../runtime/config.ts';
import type { ApprovalHandler } from '../tools/approvals.ts';
import type { ToolApprovalHandler, ToolSchemas, Tools } from '../tools/tool.ts';
import type { CallOptions } from '../util/timeout.ts';

/** The options that choose and tune the model. On a turn, they stay for later turns. */
export interface ModelOptions {
  /** The model's name. Default: from the Codex configuration. */
  model?: string;
  /** The service tier, such as `'priority'`. */
  serviceTier?: string;
  /** The agent's style. Current models ignore it. */
  personality?: NonNullable<ThreadStartParams['personality']>;
}

/**
 * Limits on one turn, with the attempts of its `check`. Past either, the turn is stopped and the call
 * fails with `budget_exceeded`. On a thread, they are the defaults of its turns.
 */
export interface BudgetOptions {
  /** The most model requests. Default: 4 for `ask`, 1,000 on an exposed thread, and else no limit. */
  maxSteps?: number;
  /** The most input and output tokens, as the provider reports them after each request. */
  maxTokens?: number;
}

/** Options for starting a thread. */
export interface ThreadOptions<T extends ToolSchemas = ToolSchemas>
  extends AccessOptions,
    ModelOptions,
    BudgetOptions,
    CallOptions {
  /**
   * What the agent may do once external content has entered the thread. Default: read the workspace.
   * @example { write: ['.'], network: ['registry.example.com'] }
   */
  grant?: Grant;
  /**
   * Sends the agent's writes to a private layer, which lasts until `close()`. The checkout changes
   * only through `applyChanges`. It needs Linux and git.
   */
  copyOnWrite?: boolean;
  /** Functions of yours that the model may call. They expose the thread from its start. */
  tools?: Tools<T>;
  /** Decides on each tool call that violates `allow` or needs approval. Without it, those are declined. */
  onToolApproval?: ToolApprovalHandler;
  /** Decides when the agent asks to leave the sandbox. An exposed thread never asks. */
  onApproval?: ApprovalHandler;
  /** Stores nothing. The thread cannot be resumed, and ends with the runtime. */
  ephemeral?: boolean;
  /** Codex configuration for this thread. A key that the grant owns is an error. */
  config?: CodexConfig;
  /** A provider from the Codex configuration. */
  modelProvider?: string;
  /** Replaces Codex's own system prompt. */
  baseInstructions?: string;
  /** Adds instructions in the developer role. */
  developerInstructions?: string;
  /**
   * Also streams the model's own calls and their outputs, as `rawResponseItem/completed`. A call
   * that the runtime rejects shows in no other event or item.
   */
  rawEvents?: boolean;
  /** Your integration's name, for Codex's metrics. */
  serviceName?: string;
  /** A label for where the thread came from. */
  threadSource?: string;
  /** Why the session started, as hooks see it. */
  sessionStartSource?: NonNullable<ThreadStartParams['sessionStartSource']>;
}

/** Options for forking a thread. Nothing about access is stored, so state the grant again. */
export type ForkOptions<T extends ToolSchemas = ToolSchemas> = Omit<
  ThreadOptions<T>,
  'rawEvents' | 'serviceName' | 'sessionStartSource'
>;

/** Options for resuming a thread. Nothing about access is stored, so state the grant again. */
export type ResumeOptions<T extends ToolSchemas = ToolSchemas> = Omit<
  ForkOptions<T>,
  'ephemeral' | 'threadSource'
>;
