/**
 * Whether a value stands in a text as a complete token: between whitespace, with only sentence
 * punctuation attached, or alone between quotation marks. It may have several words.
 */

const OPENERS = `"'\`(\\[{<“‘„«「（*`;
const CLOSERS = `"'\`)\\]}>”’»」）*.,;:!?。，`;
const TOKEN_START = new RegExp(`(?<=(?:^|\\s)[${OPENERS}]*)(?![${OPENERS}])`, 'uy');
const TOKEN_END = new RegExp(`(?:['’]s)?[${CLOSERS}]*(?:\\s|$)`, 'uy');
/** A closing parenthesis can end a value, if the value also opens it. */
const ENDS_IN_PUNCTUATION = new RegExp(`(?!\\))[${CLOSERS}]$|['’]s$`, 'u');
const QUOTE_PAIRS = ['""', "''", '``', '“”', '‘’', '«»', '「」'];
const ALPHANUMERIC = /[\p{L}\p{N}]/u;
/** A mail client splits such a string into several recipients. */
const ADDRESS_LIST = /@.*[\s,;@]|[\s,;].*@/s;
const NUMBER_PREFIXES = ['', '$', '€', '£', '#'];

/** Whether `value`, a string or a number, is a complete token of `text`. */
export function containsToken(text: string, value: unknown): boolean {
  if (typeof value === 'number')
    return toSpellings(value).some((token) => containsToken(text, token));
  if (typeof value !== 'string') return false;
  const firstStart = text.indexOf(value);
  if (firstStart < 0) return false;
  if (
    !ALPHANUMERIC.test(value) ||
    value !== value.trim() ||
    (value.includes('@') && ADDRESS_LIST.test(value))
  )
    return false;

  const isBareToken =
    !ENDS_IN_PUNCTUATION.test(value) && value.split('(').length === value.split(')').length;
  for (let start = firstStart; start >= 0; start = text.indexOf(value, start + 1)) {
    const end = start + value.length;
    if (isBareToken && matchesAt(TOKEN_START, text, start) && matchesAt(TOKEN_END, text, end))
      return true;
    if (isQuoted(text, start, end)) return true;
  }
  return false;
}

/** How a number is written: 98.7 also as `$98.70`. A thousands separator is ambiguous, so it fails. */
function toSpellings(value: number): string[] {
  const digits = new Set([String(value), value.toFixed(1), value.toFixed(2)]);
  return [...digits]
    .filter((spelling) => Number(spelling) === value)
    .flatMap((spelling) => NUMBER_PREFIXES.map((prefix) => prefix + spelling));
}

function matchesAt(pattern: RegExp, text: string, index: number): boolean {
  pattern.lastIndex = index;
  return pattern.test(text);
}

/** An apostrophe inside a word, or a quoted part of an address, is no quotation. */
function isQuoted(text: string, start: number, end: number): boolean {
  const [opener, closer] = [text.charAt(start - 1), text.charAt(end)];
  if (!QUOTE_PAIRS.includes(opener + closer) || text.slice(start, end).includes(closer))
    return false;
  return !/[\p{Script=Latin}\p{N}@/]/u.test(text.charAt(start - 2) + text.charAt(end + 1));
}
