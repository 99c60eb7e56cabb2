import type {
  ThreadItem,
  ThreadTokenUsage,
  TokenUsageBreakdown,
  TurnError,
  TurnStatus,
} from './protocol/index.ts';

/**
 * What became of a turn's input.
 *
 * - `'yes'`: the model responded to a request that held it.
 * - `'no'`: it is not in the thread. Sending it again cannot double it.
 * - `'unknown'`: it may be in the thread, and reach the model with a later turn.
 */
export type Delivered = 'yes' | 'no' | 'unknown';

/** The form in which an external message reaches the provider. */
export type Delivery = 'native' | 'paired';

/** Something that happened to a turn's content or access, short of an error. */
export interface Notice {
  /** A stable name for the kind of notice. */
  readonly code:
    | 'text_repaired'
    | 'text_moved'
    | 'text_truncated'
    | 'control_tokens_escaped'
    | 'host_blocked'
    | 'procfs_missing'
    | 'image_downscaled'
    | 'media_dropped'
    | 'result_dropped'
    | 'access_narrowed'
    | 'path_quarantined'
    | 'request_declined'
    | 'tool_call_declined'
    | 'history_compacted'
    | 'history_not_saved'
    | 'message_resent'
    | 'answer_missing'
    | 'delivery_unconfirmed';
  /** One or two sentences for a person. */
  readonly message: string;
}

/** Whether external content has entered a thread, or can at any moment. Exposure never ends. */
export interface Exposure {
  /** Once true, the thread runs under its grant alone. */
  readonly exposed: boolean;
  /**
   * The causes, in order: `'message:<toolName>'`, `'tool:<name>'` once a tool's result has entered,
   * `'resume'`, `'fork'`, `'tools'`, `'mcpServers'`,
   * `'webSearch'` or `'network'`.
   */
  readonly sources: readonly string[];
}

/** What an agent may do, with every path resolved. */
export interface Access {
  /**
   * Where the limits come from: the thread's `grant`, its `sandbox` option before exposure, or one
   * of the two named grants. With `'unrestricted'` Codex's own settings rule, and the rest is empty.
   */
  readonly under: 'grant' | 'sandbox' | 'none' | 'unrestricted';
  /** Readable paths, beside the writable ones and the operating system's own directories. */
  readonly read: readonly string[];
  /** Writable directories. */
  readonly write: readonly string[];
  /** The paths of `grant.readOnly`. */
  readonly readOnly: readonly string[];
  /** Paths that are hidden although they lie in a readable directory. */
  readonly deny: readonly string[];
  /** Hosts that commands may reach. */
  readonly network: readonly string[];
  /** The names of the variables that commands see. */
  readonly env: readonly string[];
  /** The granted MCP servers: `server` for a whole one, and `server=tool` for a single tool. */
  readonly mcpServers: readonly string[];
  /** Whether the model may search the web. */
  readonly webSearch: boolean;
}

/** Token counts: `last` for the latest model request, and `total` for the whole thread. */
export interface Usage extends ThreadTokenUsage {
  /** The tokens of this turn alone. */
  readonly turn: TokenUsageBreakdown;
}

/** How a command ended. Its output is untrusted, because an exposed thread can influence it. */
export interface ExecResult {
  /** As a shell reports it: 128 plus the signal's number, if one ended the command. */
  readonly exitCode: number;
  /** All that it wrote to standard output. */
  readonly stdout: string;
  /** All that it wrote to standard error. */
  readonly stderr: string;
  /** The paths that were quarantined after the command. Absent if there were none. */
  readonly notices?: readonly Notice[];
}

/** Receives a line of a command's output, without its line terminator. */
export type OnLine = (line: string, from: 'stdout' | 'stderr') => void;

/** The last run of a turn's `check`. The output has no colour codes. */
export interface CheckResult {
  /** 0 if the check passed. */
  readonly exitCode: number;
  /** The command's standard output. The agent's code wrote it, so it is untrusted. */
  readonly stdout: string;
  /** The command's standard error. */
  readonly stderr: string;
  /** How many turns the agent took. */
  readonly attempts: number;
}

/** The outcome of a turn. On an error it is partial, and found at `error.result`. */
export interface TurnResult<Output = undefined> {
  /** The turn's id. */
  readonly id: string;
  /** The id of the thread that it ran on. */
  readonly threadId: string;
  /** `'completed'`, or `'interrupted'` after `turn.interrupt()`. A failed turn throws. */
  readonly status: TurnStatus;
  /** What the runtime said of a turn that failed or was interrupted. */
  readonly error: TurnError | null;
  /** The model's answer, or `null` if it gave none. After exposure this is untrusted. */
  readonly finalResponse: string | null;
  /** The answer, parsed and validated by the turn's `schema`. */
  readonly output: Output;
  /** Present if the turn had the option `check`. */
  readonly check?: CheckResult;
  /** What was sent and what the agent did, in order. */
  readonly items: readonly ThreadItem[];
  /** The token counts, or `null` if the provider reported none. */
  readonly usage: Usage | null;
  /** Always `'yes'` for a completed turn. */
  readonly delivered: Delivered;
  /** The thread's exposure during the turn. */
  readonly exposure: Exposure;
  /** What the turn ran under. */
  readonly access: Access;
  /** Text repaired or moved, access narrowed, a request declined, history compacted. */
  readonly notices: readonly Notice[];
  /** When the turn began, in Unix seconds. */
  readonly startedAt: number | null;
  /** When the turn ended, in Unix seconds. */
  readonly completedAt: number | null;
  /** How long the turn took, as the runtime measured it. */
  readonly durationMs: number | null;
}
