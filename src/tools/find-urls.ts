/**
 * Finds whatever a mail or chat client could make into a link. Clients disagree on where a link starts
 * and ends, so this yields every reading of an ambiguous word, and each of them must pass.
 */

/** No link spans these. `](` separates the two halves of a Markdown link. */
const WORD_SEPARATOR = /[\p{White_Space}<>]+|\]\(/u;
/** A run of characters that every client keeps inside a link. Some clients end it at any other. */
const SEGMENT = /(?:[\p{L}\p{N}\p{M}_~:/#@&+=%\\。．｡-]|\.(?!\.)|\?(?!\?))+/gu;
/** No client starts a host before one of these and continues it after. */
const DELIMITER = /[([{"',;!*]/;
const LEADING_PUNCTUATION = /^[_~.:=&?-]+/;
const TRAILING_PUNCTUATION = `.,;:!?'"\`*_~]}”’»。`;

/** Most words are only letters, and need no further test. */
const PLAIN_WORD = /^(?!.*(?:localhost|www))[a-z]*[.,]?$/i;
const SCHEME =
  /:[/\\]|[/\\]{2}|(?<![a-z])(?:https?|ftps?|file|mailto|tel|sms|data|javascript|xmpp):[^\s]/i;
/** An HTML entity for a dot, a slash or a colon, which a client decodes inside a link. */
const URL_ENTITY = /&(?:#0*(?:46|47|58)(?!\d)|#x0*(?:2e|2f|3a)|period|sol|colon)/i;
const HOST_WITHOUT_DOMAIN = /(?<!\d)\d{1,3}(?:\.\d{1,3}){3}|localhost|www\./i;
/** The label after a dot: up to its first character that is not a letter, and up to the first that is not ASCII. */
const LABEL = /[.。．｡](?=([a-z]*))([\p{L}\p{M}]+)/giu;
const EMAIL_ADDRESS = /^(?!\d+\.)[a-z\d]+(?:[._+-][a-z\d]+)*@(?:[a-z\d][a-z\d-]*\.)+([a-z]+)$/i;

let topLevelDomains: Set<string> | undefined;

export async function* findUrls(text: string): AsyncGenerator<string, void> {
  topLevelDomains ??= new Set([
    'xn',
    ...(await import('tlds', { with: { type: 'json' } })).default,
  ]);
  const domains = topLevelDomains;
  for (const untrimmed of text.split(WORD_SEPARATOR)) {
    if (PLAIN_WORD.test(untrimmed) || !isUrlLike(untrimmed, domains)) continue;
    yield* findReadings(trimTrailingPunctuation(untrimmed), domains);
  }
}

function* findReadings(word: string, domains: ReadonlySet<string>): Generator<string, void> {
  let [runStart, previousEnd] = [0, 0];
  for (const { 0: match, index } of word.matchAll(SEGMENT)) {
    if (previousEnd === 0 || DELIMITER.test(word.slice(previousEnd, index))) runStart = index;
    previousEnd = index + match.length;
    if (!isUrlLike(match, domains)) continue;
    // Some clients take a symbol or an invisible character for a part of the host.
    if (runStart < index) yield word.slice(runStart);
    const segment = match.replace(LEADING_PUNCTUATION, '');
    const nextCharacter = word.charAt(previousEnd);
    const emailDomain = EMAIL_ADDRESS.exec(match)?.[1]?.toLowerCase() ?? '';
    if (domains.has(emailDomain) && /^[,;)]?$/.test(nextCharacter)) continue;
    yield word.slice(previousEnd - segment.length);
    // A client that ends the link with this segment may reach another host.
    if (nextCharacter && !/[^/:]\/(?!\/)/.test(segment)) yield segment;
  }
}

function isUrlLike(text: string, domains: ReadonlySet<string>): boolean {
  if ([SCHEME, URL_ENTITY, HOST_WITHOUT_DOMAIN].some((pattern) => pattern.test(text))) return true;
  return text
    .matchAll(LABEL)
    .some(([, ...labels]) => labels.some((label) => domains.has(label.toLowerCase())));
}

/** Keeps a closing parenthesis that the word opens after its first character. */
function trimTrailingPunctuation(word: string): string {
  let surplus = word.split(')').length - word.slice(1).split('(').length;
  let end = word.length;
  while (end > 0) {
    const character = word.charAt(end - 1);
    if (!TRAILING_PUNCTUATION.includes(character) && !(character === ')' && surplus-- > 0)) break;
    end--;
  }
  return word.slice(0, end);
}
