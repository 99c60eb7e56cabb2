import { CommanderError } from 'commander';
import { CodexError, type ErrorCode, hasCode } from '../errors.ts';
import { truncateLine } from './format.ts';

/** The exit codes, which are public API. A signal exits with 128 plus its number. */
export const EXIT = {
  ok: 0,
  failed: 1,
  usage: 2,
  setup: 3,
  inconclusive: 4,
  temporary: 75,
  timeout: 124,
  closedPipe: 141,
} as const;

const EXIT_BY_CODE: Partial<Record<ErrorCode, number>> = {
  invalid_input: EXIT.usage,
  invalid_option: EXIT.usage,
  invalid_grant: EXIT.usage,
  invalid_schema: EXIT.usage,
  input_too_large: EXIT.usage,
  beyond_grant: EXIT.usage,
  sandbox_unavailable: EXIT.setup,
  runtime_not_found: EXIT.setup,
  runtime_too_old: EXIT.setup,
  login_required: EXIT.setup,
  usage_limit: EXIT.setup,
  timeout: EXIT.timeout,
};

/** Library parameters whose flag is the last part of their name, in kebab case. */
const SAME_NAMED_PARAMETER =
  /^(grant\.\w+|cwd|model|effort|schema|namespace|live|only|profile|max(Steps|Tokens)|codexPath)$/;

/** The flags of other parameters, with an example value where the fix is to add the flag. */
const FLAG_BY_PARAMETER = new Map([
  ['copyOnWrite', '--patch'],
  ['grant.mcpServers', '--mcp-server'],
  ['allowedHosts', '--allow-host'],
  ['modelProvider', '--provider'],
  ['toolName', '--tool'],
  ['payloads', '--payload'],
  ['encoding', '--encoding utf-16le'],
  ['overflow', '--overflow truncate'],
]);

/** An error that the CLI reports as a message and an exit code, without a stack trace. */
export class CliError extends Error {
  readonly code: ErrorCode;
  readonly exitCode: number;

  constructor(
    code: ErrorCode,
    message: string,
    exitCode: number = EXIT_BY_CODE[code] ?? EXIT.failed,
  ) {
    super(message);
    this.code = code;
    this.exitCode = exitCode;
  }
}

/** Converts `error` for reporting. If `signal` is aborted, its reason is the root cause. */
export function toCliError(error: unknown, signal?: AbortSignal): CliError {
  const cause: unknown = signal?.aborted ? signal.reason : error;
  if (cause instanceof CliError) return cause;
  if (cause instanceof CommanderError) {
    return new CliError('invalid_option', cause.message, cause.exitCode && EXIT.usage);
  }
  if (!(cause instanceof Error)) return new CliError('system_error', String(cause));
  if (!(cause instanceof CodexError)) {
    const isOurBug = !('syscall' in cause);
    return new CliError('system_error', (isOurBug && cause.stack) || cause.message);
  }
  const { code, message, retryable, result, parameter = '', value } = cause;
  const exitCode = EXIT_BY_CODE[code] ?? (retryable ? EXIT.temporary : EXIT.failed);
  const details = [message, formatFlag(parameter, value)];
  if (code === 'invalid_output')
    details.push(`The answer was: ${truncateLine(result?.finalResponse ?? '', 500)}`);
  return new CliError(code, details.filter(Boolean).join(' '), exitCode);
}

/** Explains the runtime's refusal of a thread id. Any other error stays as it is. */
export function toThreadError(error: unknown, problem: string): unknown {
  if (!hasCode(error, 'request_refused')) return error;
  return new CliError(
    'invalid_option',
    `${problem}; \`hearsay threads\` lists the ids. ${error.message}`,
  );
}

/** Names the flag that sets the library's `parameter`, with its example or the rejected value. */
function formatFlag(parameter: string, value: unknown): string | undefined {
  const kebabName = parameter.replace('grant.', '').replace(/[A-Z]/g, '-$&').toLowerCase();
  const sameNamed = SAME_NAMED_PARAMETER.test(parameter) ? [`--${kebabName}`] : [];
  const [flag, example] = FLAG_BY_PARAMETER.get(parameter)?.split(' ') ?? sameNamed;
  const shownValue =
    example ?? (typeof value === 'string' && JSON.stringify(truncateLine(value, 100)));
  return flag && `(${shownValue ? `${flag} ${shownValue}` : flag})`;
}
