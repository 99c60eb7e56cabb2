import { CodexError, type ErrorCode } from '../errors.ts';
import type { ThreadItem, TurnError } from '../protocol/index.ts';

/** Codes by `codexErrorInfo` kind, or by HTTP status. */
const CODES = new Map<unknown, ErrorCode>([
  ['unauthorized', 'login_required'],
  [401, 'login_required'],
  ['rateLimitExceeded', 'rate_limited'],
  [429, 'rate_limited'],
  ['usageLimitExceeded', 'usage_limit'],
  ['sessionBudgetExceeded', 'usage_limit'],
  ['apiKeySpendLimitExceeded', 'usage_limit'],
  ['gatewaySpendLimitExceeded', 'usage_limit'],
  ['projectSpendLimitExceeded', 'usage_limit'],
  ['organizationSpendLimitExceeded', 'usage_limit'],
  ['contextWindowExceeded', 'context_full'],
  ['serverOverloaded', 'provider_unavailable'],
  ['internalServerError', 'provider_unavailable'],
  ['flexUnavailable', 'provider_unavailable'],
  ['httpConnectionFailed', 'provider_unavailable'],
  ['responseStreamConnectionFailed', 'provider_unavailable'],
  ['responseStreamDisconnected', 'provider_unavailable'],
  ['responseTooManyFailedAttempts', 'provider_unavailable'],
  ['sandboxError', 'sandbox_unavailable'],
  ['cyberPolicy', 'content_refused'],
  ['bioPolicy', 'content_refused'],
  ['misalignmentPolicyViolation', 'content_refused'],
  ['inferenceHookDenied', 'content_refused'],
  ['policyCapacityUnavailable', 'provider_unavailable'],
  [408, 'provider_unavailable'],
  [413, 'input_too_large'],
]);

/** Causes that the runtime reports only as text. The same request would fail again with each. */
const PERMANENT_CAUSES: readonly (readonly [RegExp, ErrorCode])[] = [
  // OpenAI and Azure.
  [/\bcontent_(filter|policy_violation)\b|flagged as potentially violating/, 'content_refused'],
  [/Request too large for .* tokens per min/, 'input_too_large'],
  [/\binvalid_json_schema\b/, 'invalid_schema'],
  // llama.cpp, vLLM, LM Studio and Anthropic.
  [
    /exceed_context_size|exceeds the available context size|maximum context length is|context length of only|prompt is too long/,
    'context_full',
  ],
];

const ADVICE: Partial<Record<ErrorCode, string>> = {
  login_required:
    'The provider refused the credentials. Run `hearsay login`, or check the API key.',
  invalid_schema: 'The provider rejected the schema.',
  rate_limited: 'The provider is limiting requests. Wait, or run fewer at once.',
  usage_limit: "The account's usage limit is reached. Raise it, or wait for it to reset.",
  context_full: "The model's context is full. Send less, compact the thread, or start a new one.",
  content_refused: "The provider's content policy blocked the request or the response.",
  input_too_large:
    "The request alone exceeds the provider's size or per-minute token limit. Send less, or raise the limit.",
  provider_unavailable:
    'The provider did not answer. Check its address and your network, or try later.',
};

const IMAGE_REJECTION = /image|\bvision\b|multi-?modal/i;
const IMAGE_ADVICE =
  "The provider rejected an image. It stays in the thread's history and fails every later turn, so start another thread without it.";

/** The error for a failed turn, classified by what the caller can do about it. */
export function toTurnFailure(error: TurnError | null): CodexError {
  const code = findPermanentCause(error) ?? classifyErrorInfo(error);
  const text = getErrorText(error);
  const advice = ADVICE[code] ?? (IMAGE_REJECTION.test(text) ? IMAGE_ADVICE : 'The turn failed.');
  return new CodexError(code, `${advice} Codex said: ${text}`, {
    cause: error,
    retryAfterMs: parseRetryAfterMs(text),
  });
}

/** The code for a failure that no retry can resolve, although the runtime may attempt one. */
export function findPermanentCause(error: TurnError | null): ErrorCode | undefined {
  const text = getErrorText(error);
  return PERMANENT_CAUSES.find(([pattern]) => pattern.test(text))?.[1];
}

/** Explains a completed turn with no answer. */
export const MISSING_ANSWER_MESSAGE =
  'The turn completed with no answer. The likely cause is a refusal by the model, whose text Codex discards.';

function getErrorText(error: TurnError | null): string {
  return [error?.message, error?.additionalDetails].filter(Boolean).join(' ');
}

function classifyErrorInfo(error: TurnError | null): ErrorCode {
  const info = error?.codexErrorInfo ?? 'other';
  const [kind, details] = typeof info === 'string' ? [info] : (Object.entries(info)[0] ?? []);
  const status = (details as { httpStatusCode?: number | null } | undefined)?.httpStatusCode;
  if (status && status < 500) return CODES.get(status) ?? 'turn_failed';
  // The runtime reports a dropped stream as "other".
  return (
    CODES.get(kind) ??
    (error?.message.startsWith('stream disconnected') ? 'provider_unavailable' : 'turn_failed')
  );
}

/** The runtime renders a 429's `Retry-After` as a time, and quotes an in-stream error's delay. */
function parseRetryAfterMs(text: string): number | undefined {
  const deadline = /Try again at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC)/.exec(text)?.[1];
  if (deadline) return Math.max(0, Date.parse(deadline) - Date.now());
  const [, minutes = 0, amount, unit] =
    /try again in (?:(\d+)m)?(\d+(?:\.\d+)?) ?(ms|s)/i.exec(text) ?? [];
  if (!amount) return undefined;
  return Math.ceil(Number(minutes) * 60_000 + Number(amount) * (unit === 'ms' ? 1 : 1000));
}

/** The last final answer, else the last message with no phase. Commentary and asides never count. */
export function getFinalResponse(items: readonly ThreadItem[]): string | null {
  const messages = items
    .filter((item) => item.type === 'agentMessage')
    .filter(({ delivery }) => delivery !== 'async');
  const answer =
    messages.findLast(({ phase }) => phase === 'final_answer') ??
    messages.findLast(({ phase }) => !phase);
  return answer?.text ?? null;
}
