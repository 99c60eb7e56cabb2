import type { Delivered, TurnResult } from './results.ts';

/** Every error code, with whether the same call may succeed later. */
const RETRYABLE = {
  invalid_input: false,
  invalid_option: false,
  invalid_grant: false,
  invalid_schema: false,
  input_too_large: false,
  output_too_large: false,
  beyond_grant: false,
  budget_exceeded: false,
  sandbox_unavailable: false,
  runtime_not_found: false,
  runtime_too_old: false,
  runtime_exited: true,
  runtime_unresponsive: true,
  runtime_overloaded: true,
  request_refused: false,
  thread_busy: true,
  closed: false,
  aborted: false,
  timeout: true,
  login_required: false,
  rate_limited: true,
  usage_limit: false,
  context_full: false,
  content_refused: false,
  provider_unavailable: true,
  turn_failed: false,
  not_delivered: true,
  no_answer: true,
  invalid_output: true,
  protected_path: false,
  changes_conflict: false,
  changes_too_large: false,
  system_error: false,
} as const;

/** The stable name of an error's cause. */
export type ErrorCode = keyof typeof RETRYABLE;

/** What a {@link CodexError} carries beside its code and message. */
export interface ErrorDetails {
  /** The error or reply behind this one. */
  cause?: unknown;
  /** The delay that the provider asked for before a retry. */
  retryAfterMs?: number;
  /** What the turn had produced. */
  result?: TurnResult;
  /** What became of the turn's input. */
  delivered?: Delivered;
  /** The option or argument that caused the error, as a path such as `'grant.write'`. */
  parameter?: string;
  /** The value of `parameter`, or the element of it that caused the error. */
  value?: unknown;
}

/**
 * Every error that this package throws.
 *
 * @example
 * if (error instanceof CodexError && error.retryable && error.delivered === 'no') sendAgain();
 */
export class CodexError extends Error {
  override readonly name = 'CodexError';
  /** The cause, as a stable string. Messages may change. */
  readonly code: ErrorCode;
  /** Whether the same call may succeed later. On a thread, check `delivered` before you resend. */
  readonly retryable: boolean;
  /** The delay that the provider asked for before a retry, if Codex reported one. */
  readonly retryAfterMs: number | undefined;
  /** What the turn had produced, where one had begun. */
  readonly result: TurnResult | undefined;
  /** What became of the input. Set on every error from `run`, `turn` and `ask`. */
  readonly delivered: Delivered | undefined;
  /** The option or argument that caused the error, as a path such as `'grant.write'`. */
  readonly parameter: string | undefined;
  /** The value of `parameter`, or the element of it that caused the error. Never a secret. */
  readonly value: unknown;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    const { cause, result, delivered, parameter, value } = details;
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.retryable = RETRYABLE[code];
    this.retryAfterMs = details.retryAfterMs;
    this.result = result;
    this.delivered = delivered;
    this.parameter = parameter;
    this.value = value;
  }
}

/** The message of anything that was thrown. */
export function getErrorMessage(error: unknown): string {
  return String(Object(error).message ?? error);
}

/** Whether `error` is a {@link CodexError} with this code. */
export function hasCode(error: unknown, code: ErrorCode): error is CodexError {
  return error instanceof CodexError && error.code === code;
}

/** A fresh error with details added: one failure, such as a dead runtime, can end many turns. */
export function toCodexError(error: unknown, details: ErrorDetails = {}): CodexError {
  if (!(error instanceof CodexError)) {
    return new CodexError('system_error', getErrorMessage(error), { cause: error, ...details });
  }
  return new CodexError(error.code, error.message, { ...error, cause: error.cause, ...details });
}
