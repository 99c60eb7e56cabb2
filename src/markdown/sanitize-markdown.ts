import { CodexError } from '../errors.ts';
import { parseFields, STRINGS } from '../util/option-types.ts';
import { assertLength } from './limits.ts';
import { createLinkPolicy } from './link-policy.ts';
import { parseBlocks } from './parse.ts';
import { Redactor } from './redactor.ts';
import { serializeBlocks } from './serialize-blocks.ts';
import { getLeaves } from './tree.ts';

const OPTION_TYPES = { allowedHosts: STRINGS, secrets: { ...STRINGS, isSecret: true } };

/** The options of {@link sanitizeMarkdown}. */
export interface SanitizeOptions {
  /** The hosts that HTTPS links may point to, matched exactly, such as `'github.com'`. Default: none. */
  allowedHosts?: readonly string[];
  /** Values to replace with `[redacted]`, in code too. An empty value is ignored. */
  secrets?: readonly string[];
}

/**
 * Rewrites untrusted Markdown so that it can be posted on GitHub. Rendered, the result loads
 * nothing, links only to `allowedHosts`, mentions nobody, references no issue and hides no text.
 * What is disarmed stays readable, and sanitizing the result again changes nothing.
 *
 * @throws {CodexError} `input_too_large` if the input or the result exceeds 2,097,152 characters.
 * @example
 * const body = sanitizeMarkdown(answer, { allowedHosts: ['github.com'], secrets: [token] });
 */
export function sanitizeMarkdown(markdown: string, options: SanitizeOptions = {}): string {
  if (typeof markdown !== 'string') {
    const message = `markdown must be a string; received ${markdown === null ? 'null' : typeof markdown}.`;
    throw new CodexError('invalid_input', message, { parameter: 'markdown' });
  }
  const { secrets = [], allowedHosts = [] } = parseFields(
    'sanitizeMarkdown',
    options,
    OPTION_TYPES,
  );
  const redactor = new Redactor(secrets);
  const linkPolicy = createLinkPolicy(allowedHosts, redactor);
  assertLength(markdown.length, 'input');

  const blocks = parseBlocks(redactor.redactSource(markdown), linkPolicy, redactor);
  redactor.redactLeaves(getLeaves(blocks));
  return serializeBlocks(blocks, linkPolicy);
}
