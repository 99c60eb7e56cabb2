import MarkdownIt, {
  type StateBlock,
  type StateCore,
  type StateInline,
  type Token,
} from 'markdown-it';
import { createLimitError } from './limits.ts';

/** A quote is one level and a list two. Deeper markers are read as text. */
const MAX_BLOCK_LEVEL = 32;
/** markdown-it rescans up to the next blank line for each quote, which can be quadratic. */
const MAX_QUOTE_SCAN_LINES = 2_000_000;

// Without these rules, HTML, definitions and footnotes are ordinary text, so they hide nothing.
// markdown-it discards blocks past `maxNesting`, so `limitBlocks` must apply first.
const parser = new MarkdownIt({ html: false, maxNesting: MAX_BLOCK_LEVEL + 4 }).disable(
  'reference',
);
parser.validateLink = () => true;
parser.normalizeLink = (url) => url;
parser.normalizeLinkText = (url) => url;
parser.block.ruler.before('table', 'limit_blocks', limitBlocks);
parser.core.ruler.after('block', 'keep_excess_cells', keepExcessCells);
parser.inline.ruler.at('image', readImageMarker);
const readParagraph = parser.block.ruler.getRules('').at(-1);

/** Splits a document into block tokens, whose `inline` tokens have children. */
export function tokenize(markdown: string): Token[] {
  return parser.parse(markdown, { quoteScanLines: 0 });
}

/** Splits the content of one paragraph into inline tokens. */
export function tokenizeInline(markdown: string): Token[] {
  return parser.parseInline(markdown, {})[0]?.children ?? [];
}

function limitBlocks(state: StateBlock, startLine: number, endLine: number): boolean {
  if (state.level >= MAX_BLOCK_LEVEL)
    return readParagraph?.(state, startLine, endLine, false) ?? false;
  if (state.src[(state.bMarks[startLine] ?? 0) + (state.tShift[startLine] ?? 0)] !== '>')
    return false;

  let line = startLine;
  while (line < endLine && !state.isEmpty(line)) line++;
  const lineCount = Number(state.env.quoteScanLines) + line - startLine;
  state.env.quoteScanLines = lineCount;
  if (lineCount <= MAX_QUOTE_SCAN_LINES) return false;
  throw createLimitError(
    `has too many block quotes with no blank line between them: parsing would scan more than ${MAX_QUOTE_SCAN_LINES} lines`,
  );
}

/** Appends the cells that a row has beyond the header's to its last cell, where they are seen. */
function keepExcessCells({ src, tokens }: StateCore): void {
  let lines: string[] | undefined;
  let rowIndex = 0;
  for (const [index, { type }] of tokens.entries()) {
    if (type === 'tr_open') rowIndex = index;
    if (type !== 'tr_close' || tokens[index - 1]?.type !== 'td_close') continue;
    lines ??= src.split('\n');
    const row = lines[tokens[rowIndex]?.map?.[0] ?? 0] ?? '';
    const cells = tokens.slice(rowIndex, index).filter((token) => token.type === 'inline');
    const sources = row
      .trim()
      .replace(/^[\s>]*\||(?<!\\)\|$/g, '')
      .split(/(?<!\\)\|/);
    const lastCell = cells.at(-1);
    if (lastCell && sources.length > cells.length) {
      lastCell.content = [lastCell.content, ...sources.slice(cells.length)].join('|');
    }
  }
}

/** Reads the `!` of an image as a token of its own, so that the rest is parsed as a link. */
function readImageMarker(state: StateInline, isSilent: boolean): boolean {
  if (!state.src.startsWith('![', state.pos)) return false;
  if (!isSilent) state.push('image_marker', '', 0).content = '!';
  state.pos++;
  return true;
}
