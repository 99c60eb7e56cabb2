import { CliError } from './cli-error.ts';
import { type ContentFlags, type GrantFlags, toGrant } from './flags/shared.ts';

/** Sanitizes a string, or every string value inside a JSON value. */
export type Sanitizer = <T>(answer: T) => T;

/** Redacting a shorter value, as in `CI=1` or `DEBUG=false`, would corrupt ordinary text. */
const MIN_SECRET_LENGTH = 6;

/** Loads the sanitizer that the flags ask for. Without --sanitize, it changes nothing. */
export async function loadSanitizer(flags: ContentFlags & GrantFlags): Promise<Sanitizer> {
  if (!flags.sanitize) {
    if (flags.allowHost) throw new CliError('invalid_option', '--allow-host requires --sanitize.');
    return (answer) => answer;
  }
  const { sanitizeMarkdown } = await import('../markdown/index.ts');
  const secrets = Object.values(toGrant(flags).env ?? {}).filter(
    (value): value is string => typeof value === 'string' && value.length >= MIN_SECRET_LENGTH,
  );
  const options = { allowedHosts: flags.allowHost, secrets };
  sanitizeMarkdown('', options); // Rejects a bad --allow-host before any model call.

  const sanitizeValue = (_key: string, value: unknown): unknown =>
    typeof value === 'string' ? sanitizeMarkdown(value, options) : value;
  return (answer) => answer && JSON.parse(JSON.stringify(answer), sanitizeValue);
}
