import { revealInvisible } from './invisible.ts';
import { assertLength, createLimitError } from './limits.ts';
import type { LinkPolicy } from './link-policy.ts';
import { serializeInline } from './serialize-inline.ts';
import type { Block, ListBlock, TableBlock } from './tree.ts';

/** GitHub's parser closes a longer fence at this length. */
const MAX_FENCE_LENGTH = 255;
const MAX_LIST_NUMBER = 999_999_999;
/** The content of an empty list item or quote: `- - -` would be a rule. */
const PLACEHOLDER = '&nbsp;';
const ESCAPED_CHECKBOX = /^\\\[([ xX])\\\](?= \S)/;
const ESCAPED_ALERT = /^\\\[(!(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION))\\\](?=\n|$)/;

interface Context {
  readonly linkPolicy: LinkPolicy;
  readonly isTopLevel: boolean;
}

interface WrittenBlock {
  readonly block: Block;
  readonly markdown: string;
}

/** Writes `blocks` in a subset of Markdown on which parsers agree. */
export function serializeBlocks(blocks: readonly Block[], linkPolicy: LinkPolicy): string {
  return joinBlocks(writeBlocks(blocks, { linkPolicy, isTopLevel: true }), '\n\n');
}

function joinBlocks(blocks: readonly WrittenBlock[], separator: string): string {
  const markdown = blocks.map((block) => block.markdown).join(separator);
  assertLength(markdown.length, 'output');
  return markdown;
}

function writeBlocks(blocks: readonly Block[], context: Context): WrittenBlock[] {
  const written: WrittenBlock[] = [];
  for (const block of blocks) {
    const markdown = writeBlock(block, written.at(-1), context);
    if (markdown !== '') written.push({ block, markdown });
  }
  return written;
}

function writeBlock(block: Block, previous: WrittenBlock | undefined, context: Context): string {
  const { linkPolicy, isTopLevel } = context;
  switch (block.type) {
    case 'paragraph':
      return serializeInline(block.content, 'paragraph', linkPolicy);
    case 'heading':
      return `${'#'.repeat(block.level)} ${serializeInline(block.content, 'heading', linkPolicy)}`.trim();
    case 'rule':
      return isTopLevel ? '---' : '___';
    case 'fence':
      return writeFence(block.language, revealInvisible(block.code.text), isTopLevel);
    case 'table':
      return writeTable(block, linkPolicy);
    case 'list':
      return writeList(block, previous, { linkPolicy, isTopLevel: false });
    case 'quote': {
      const children = writeBlocks(block.children, { linkPolicy, isTopLevel: false });
      const content = joinBlocks(children, '\n\n').replace(ESCAPED_ALERT, '[$1]');
      return prefixLines(content || PLACEHOLDER, '> ', '> ');
    }
  }
}

function prefixLines(text: string, firstPrefix: string, prefix: string): string {
  const blankLine = prefix.trimEnd();
  return text
    .split('\n')
    .map((line, index) => (line === '' ? blankLine : (index === 0 ? firstPrefix : prefix) + line))
    .join('\n');
}

function writeFence(language: string, code: string, isTopLevel: boolean): string {
  const length = code.matchAll(/`{3,}/g).reduce((max, [run]) => Math.max(max, run.length + 1), 3);
  if (length > MAX_FENCE_LENGTH) {
    throw createLimitError(`has a code block that needs more than ${MAX_FENCE_LENGTH} backticks`);
  }
  const fence = '`'.repeat(length);
  const body = code === '' || code.endsWith('\n') ? code : `${code}\n`;
  const markdown = `${fence}${language}\n${body}${fence}`;
  // Bots match commands in the source, code included. An indented fence renders the same code.
  return isTopLevel && /^[/!.@]\p{L}/mu.test(code) ? prefixLines(markdown, ' ', ' ') : markdown;
}

function writeTable({ rows, delimiters }: TableBlock, linkPolicy: LinkPolicy): string {
  return rows
    .map((row) => row.map((cell) => serializeInline(cell, 'cell', linkPolicy)))
    .toSpliced(1, 0, delimiters)
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

function writeList(list: ListBlock, previous: WrittenBlock | undefined, context: Context): string {
  const items = list.items.map((item) => writeBlocks(item, context));
  const isLoose = list.isLoose || items.some((item) => item.some(needsBlankLine));
  const separator = isLoose ? '\n\n' : '\n';
  // With the same marker, this list would continue the previous one.
  const previousMarker = previous?.block.type === 'list' && /\D/.exec(previous.markdown)?.[0];
  const bullet = previousMarker === '-' ? '* ' : '- ';
  const delimiter = previousMarker === '.' ? ') ' : '. ';
  return items
    .map((item, index) => {
      const marker =
        list.start === undefined
          ? bullet
          : Math.min(list.start + index, MAX_LIST_NUMBER) + delimiter;
      const content = joinBlocks(item, separator).replace(ESCAPED_CHECKBOX, '[$1]');
      return prefixLines(content || PLACEHOLDER, marker, ' '.repeat(marker.length));
    })
    .join(separator);
}

/** Whether a block would be read as part of the one before it, with no blank line between them. */
function needsBlankLine({ block }: WrittenBlock, index: number, item: WrittenBlock[]): boolean {
  const previousType = item[index - 1]?.block.type;
  const isSelfDelimiting = (type: string): boolean => ['fence', 'heading', 'rule'].includes(type);
  if (!previousType || isSelfDelimiting(previousType) || isSelfDelimiting(block.type)) return false;
  if (block.type === 'quote') return previousType === 'quote';
  return block.type !== 'list' || (block.start ?? 1) !== 1;
}
