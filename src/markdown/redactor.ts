import { unescape as percentDecode } from 'node:querystring';
import type { Leaf } from './tree.ts';

export const REDACTED = '[redacted]';
/** Masks an earlier redaction during a search: a letter that no match can span. */
const BARRIER = 'ǂ'.repeat(REDACTED.length);
/** With this many letters and digits, a secret is recognized by those alone. */
const MIN_DISTINCTIVE_LENGTH = 8;
const NOT_ALPHANUMERIC = /[^\p{L}\p{N}]|\p{Default_Ignorable_Code_Point}/gu;
const NOT_VISIBLE = /[\s\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

/** Strings to find in text from which the `ignored` characters have been removed. */
interface Search {
  readonly ignored: RegExp;
  readonly needles: string[];
}

/** Finds secrets, also where markup, whitespace or punctuation splits them. */
export class Redactor {
  readonly #literals: RegExp;
  readonly #searches: Search[];

  constructor(secrets: readonly string[]) {
    const literals = secrets.filter((secret) => secret.trim() !== '');
    const patterns = literals.toSorted((a, b) => b.length - a.length).map(RegExp.escape);
    this.#literals = new RegExp([String.raw`(\[redacted\\?\])`, ...patterns].join('|'), 'g');

    const distinctive: Search = { ignored: NOT_ALPHANUMERIC, needles: [] };
    const short: Search = { ignored: NOT_VISIBLE, needles: [] };
    for (const secret of literals) {
      const isDistinctive = project(secret, NOT_ALPHANUMERIC).length >= MIN_DISTINCTIVE_LENGTH;
      const { ignored, needles } = isDistinctive ? distinctive : short;
      const spellings = isDistinctive ? [secret, ...getEncodings(secret)] : [secret];
      needles.push(...spellings.map((spelling) => project(spelling, ignored)).filter(Boolean));
    }
    this.#searches = [distinctive, short].filter(({ needles }) => needles.length > 0);
  }

  /** Redacts exact occurrences, before the parser can read a part of one as markup. */
  redactSource(markdown: string): string {
    return markdown.replace(this.#literals, (_, earlierRedaction) => earlierRedaction ?? REDACTED);
  }

  /** Whether `text` contains a secret, as it is or after percent-decoding. */
  containsSecret(text: string): boolean {
    return this.#isMatch(text) || this.#isMatch(percentDecode(text));
  }

  /** Redacts the secrets in the concatenation of `leaves`. */
  redactLeaves(leaves: readonly Leaf[]): void {
    if (this.#searches.length === 0) return;
    for (const leaf of leaves) {
      leaf.text = leaf.text.replace(/\S+/g, (word) =>
        word.includes('%') && !this.#isMatch(word) && this.containsSecret(word) ? REDACTED : word,
      );
    }
    const text = leaves.map((leaf) => leaf.text).join('');
    const isSecret = new Uint8Array(text.length);
    for (const search of this.#searches) markMatches(text, search, isSecret);

    let index = 0;
    for (const leaf of leaves) {
      const end = index + leaf.text.length;
      if (isSecret.subarray(index, end).includes(1)) {
        leaf.text = '';
        for (; index < end; index++) {
          if (!isSecret[index]) leaf.text += text[index];
          else if (!isSecret[index - 1]) leaf.text += REDACTED;
        }
      }
      index = end;
    }
  }

  #isMatch(text: string): boolean {
    return this.#searches.some(({ ignored, needles }) => {
      const projection = project(text, ignored);
      return needles.some((needle) => projection.includes(needle));
    });
  }
}

/** Hexadecimal, and Base64 at each of the three alignments that a longer text can give it. */
function getEncodings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const base64 = [0, 1, 2].map((start) =>
    bytes.toString('base64', start, bytes.length - ((bytes.length - start) % 3)),
  );
  return [bytes.toString('hex'), ...base64];
}

/** Lowercases ASCII letters and masks earlier redactions, keeping every index. */
function fold(text: string): string {
  return text.replaceAll(REDACTED, BARRIER).replace(/[A-Z]+/g, (run) => run.toLowerCase());
}

function project(text: string, ignored: RegExp): string {
  return fold(text).replace(ignored, '');
}

function markMatches(text: string, { ignored, needles }: Search, isSecret: Uint8Array): void {
  const projection = project(text, ignored);
  const found = needles.filter((needle) => projection.includes(needle));
  if (found.length === 0) return;

  const padded = fold(text).replace(ignored, (match) => ' '.repeat(match.length));
  const textIndexes: number[] = [];
  for (let index = 0; index < padded.length; index++) {
    if (padded[index] !== ' ') textIndexes.push(index);
  }
  for (const needle of found) {
    let start = projection.indexOf(needle);
    while (start >= 0) {
      const end = start + needle.length;
      isSecret.fill(1, textIndexes[start], (textIndexes[end - 1] ?? 0) + 1);
      start = projection.indexOf(needle, end);
    }
  }
}
