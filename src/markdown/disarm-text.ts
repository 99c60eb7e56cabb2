import type { Leaf } from './tree.ts';

/** A run without whitespace. Scripts that are written without spaces end a word too. */
const WORD = /[^\s\u2e80-\ud7a3\uff00-\uffef]+/gu;
/** What GitHub turns into a link or a notification wherever it is outside code. */
const ACTIVE_SYNTAX = new RegExp(
  [
    '@', // A user, a team, an e-mail address, owner/repo@commit
    String.raw`#\d|gh-\d|/(?:issues|pull|discussions)/\d`, // An issue, a pull request, a discussion
    String.raw`://|www\.`,
    String.raw`\bcve-\d{4}-\d|\bghsa-\w{4}-`, // A security advisory
    String.raw`\b(?=[a-f]{0,39}\d)(?=\d{0,39}[a-f])[\da-f]{7,40}\b`, // A commit
  ].join('|'),
  'i',
);
const SLASH_COMMAND = /^\/\p{L}/u;
/** Splits a word into its opening punctuation, its core, and the punctuation that follows. */
const WORD_PARTS = /^([("'“‘[]*)(.*[^.,;:!?)"'”’\]])(.*)$/s;

/** Where a run of text is. */
export interface TextContext {
  readonly isLineStart: boolean;
  /** Whether the paragraph has two dollar signs, which can delimit math. Math can hide text. */
  readonly hasMathDelimiters: boolean;
}

/** Splits `text` so that each word that GitHub or a bot would act on is a `code` or `url` leaf. */
export function disarmText(text: string, context: TextContext): Leaf[] {
  const leaves: Leaf[] = [];
  let textStart = 0;
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const isActive =
      ACTIVE_SYNTAX.test(word) ||
      (context.hasMathDelimiters && word.includes('$')) ||
      (context.isLineStart && index === 0 && SLASH_COMMAND.test(word));
    if (!isActive) continue;

    const [, prefix = '', stem = word, suffix = ''] = WORD_PARTS.exec(word) ?? [];
    const core = suffix.startsWith(')') && stem.includes('(') ? `${stem})` : stem;
    const coreStart = index + prefix.length;
    if (coreStart > textStart)
      leaves.push({ type: 'text', text: text.slice(textStart, coreStart) });
    leaves.push({ type: core.includes('://') ? 'url' : 'code', text: core });
    textStart = coreStart + core.length;
  }
  if (textStart < text.length) leaves.push({ type: 'text', text: text.slice(textStart) });
  return leaves;
}
