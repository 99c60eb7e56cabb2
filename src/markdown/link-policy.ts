import { unescape as percentDecode } from 'node:querystring';
import { createOptionError } from '../util/objects.ts';
import { REDACTED, type Redactor } from './redactor.ts';

/** Returns the normalized URL if `destination` may stay a link, and otherwise undefined. */
export type LinkPolicy = (destination: string) => string | undefined;

/** A link to one of these adds an event to its timeline, and after "Fixes" it closes an issue. */
const REFERENCE_PATH =
  /\/(?:issues?|pulls?|discussions|merge_requests)\/+\d|\/commits?\/+[\da-f]{7}/i;
/** Parsers disagree on whether to decode a character reference in a URL. */
const CHARACTER_REFERENCE = /&#?\w+;/;
const MARKDOWN_SYNTAX = /[()[\]<>\\`|$ ]/g;

export function createLinkPolicy(allowedHosts: readonly string[], redactor: Redactor): LinkPolicy {
  const origins = new Set(allowedHosts.map(toOrigin));
  return (destination) => {
    const url = /^https:\/\//i.test(destination) ? URL.parse(destination) : null;
    if (!url || !origins.has(url.origin) || url.username || url.password) return undefined;
    const { href, pathname } = url;
    if (REFERENCE_PATH.test(percentDecode(pathname)) || CHARACTER_REFERENCE.test(href)) {
      return undefined;
    }
    if (href.includes(REDACTED) || redactor.containsSecret(href)) return undefined;
    return href.replace(MARKDOWN_SYNTAX, (character) => `%${Buffer.from(character).toHex()}`);
  };
}

function toOrigin(host: string): string {
  const url = /^[\p{L}\p{M}\p{N}.-]+(?::\d+)?$/u.test(host) ? URL.parse(`https://${host}`) : null;
  if (url) return url.origin;
  const expected = "a list of host names such as 'github.com', with no scheme, path or wildcard";
  throw createOptionError('allowedHosts', expected, host);
}
