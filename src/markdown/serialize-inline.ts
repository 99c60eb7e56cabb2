import { disarmText } from './disarm-text.ts';
import { removeInvisible, revealInvisible } from './invisible.ts';
import { assertLength, createLimitError } from './limits.ts';
import type { LinkPolicy } from './link-policy.ts';
import { tokenizeInline } from './tokenizer.ts';
import type { Inline } from './tree.ts';

/** The block that holds inline content. Only a paragraph can span lines. */
export type Container = 'paragraph' | 'heading' | 'cell';

/** GitHub's parser does not read a longer run of backticks as the delimiter of a code span. */
const MAX_CODE_SPAN_DELIMITER = 80;
const INLINE_SYNTAX = /[\\`*[\]~|]|<(?! )|&(?=#?\w+;)|(?<![a-z\d])_|_(?![a-z\d])/gi;
/** The position of the backslash before a block marker, or before a command such as `!deploy`. */
const LINE_START_SYNTAX = /^(?=[-+=>#:!./])|(?<=^\d{1,9})(?=[.)](?:\s|$))/;

/** Writes `nodes` as Markdown in which all text is escaped and all active syntax is code. */
export function serializeInline(
  nodes: readonly Inline[],
  container: Container,
  linkPolicy: LinkPolicy,
): string {
  const write = (content: readonly Inline[]): string =>
    writeNodes(disarmNodes(normalizeNodes(content, container)), container, linkPolicy);
  const markdown = write(nodes);
  assertLength(markdown.length, 'output');
  if (isEmphasisIntact(nodes, markdown)) return markdown;
  return write(nodes.filter((node) => node.type !== 'emphasis'));
}

/** Whether a marker is emphasis depends on its neighbours, and disarming can change those. */
function isEmphasisIntact(nodes: readonly Inline[], markdown: string): boolean {
  const expected = nodes.filter((node) => node.type === 'emphasis');
  if (expected.length === 0) return true;
  // Nested strikethrough at the start of a line would open a code fence.
  if (/^~~~/m.test(markdown)) return false;
  const actual = tokenizeInline(markdown).filter(({ nesting, tag }) => nesting && tag !== 'a');
  return expected.every(
    ({ marker, isOpening }, index) =>
      actual[index]?.markup === marker && actual[index].nesting === (isOpening ? 1 : -1),
  );
}

/** Merges adjacent text, and removes invisible characters, empty lines and space around lines. */
function normalizeNodes(nodes: readonly Inline[], container: Container): Inline[] {
  const result: Inline[] = [];
  const isLineStart = (): boolean => (result.at(-1)?.type ?? 'break') === 'break';
  let pendingText = '';
  let hasLabel = false;
  const flushText = (isLineEnd: boolean): void => {
    let text = removeInvisible(pendingText.replaceAll('\n', ' '));
    if (isLineStart()) text = text.trimStart();
    if (isLineEnd) text = text.trimEnd();
    if (text !== '') result.push({ type: 'text', text });
    hasLabel ||= text.trim() !== '';
    pendingText = '';
  };

  for (const node of nodes) {
    if (node.type === 'text' || ('text' in node && node.text === '')) pendingText += node.text;
    else if (node.type === 'break' && container !== 'paragraph') pendingText += ' ';
    else {
      flushText(node.type === 'break');
      if (node.type === 'linkEnd' && !hasLabel) result.push({ type: 'code', text: node.href });
      if (node.type !== 'break' || !isLineStart()) result.push(node);
      hasLabel = node.type !== 'linkStart' && (hasLabel || 'text' in node);
    }
  }
  flushText(true);
  if (isLineStart()) result.pop();
  return result;
}

function disarmNodes(nodes: readonly Inline[]): Inline[] {
  const text = nodes.map((node) => (node.type === 'text' ? node.text : '')).join('');
  const hasMathDelimiters = text.indexOf('$') !== text.lastIndexOf('$');
  return nodes.flatMap((node, index): Inline | Inline[] => {
    if (node.type !== 'text') return node;
    return disarmText(node.text, { isLineStart: startsLine(nodes, index), hasMathDelimiters });
  });
}

function startsLine(nodes: readonly Inline[], index: number): boolean {
  return index === 0 || nodes[index - 1]?.type === 'break';
}

function writeNodes(
  nodes: readonly Inline[],
  container: Container,
  linkPolicy: LinkPolicy,
): string {
  let isInLink = false;
  let codeEndIndex = -1;
  const parts = nodes.map((node, index) => {
    if (node.type === 'emphasis') return node.marker;
    if (node.type === 'break') return node.isHard ? '\\\n' : '\n';
    if (node.type === 'linkStart' || node.type === 'linkEnd') {
      isInLink = node.type === 'linkStart';
      return node.type === 'linkStart' ? '[' : `](${node.href})`;
    }
    if (node.type === 'text') return writeText(node.text, nodes, index, container);

    const href = node.type === 'url' && !isInLink ? linkPolicy(node.text) : undefined;
    if (href) return `<${href}>`;
    // The delimiters of two adjacent code spans would form one run.
    const separator = codeEndIndex === index ? ' ' : '';
    codeEndIndex = index + 1;
    return separator + writeCodeSpan(node.text, container);
  });
  return parts.join('');
}

function writeText(
  text: string,
  nodes: readonly Inline[],
  index: number,
  container: Container,
): string {
  let escaped = text.replace(INLINE_SYNTAX, '\\$&');
  // A cell has no other way to break a line.
  if (container === 'cell') escaped = escaped.replace(/\\(<br ?\/?>)/g, '$1');
  else if (container === 'heading') escaped = escaped.replace(/#$/, '\\#');
  else if (startsLine(nodes, index)) escaped = escaped.replace(LINE_START_SYNTAX, '\\');
  // `[^` would start a footnote, and `![` an image.
  if (nodes[index - 1]?.type === 'linkStart') escaped = escaped.replace(/^\^/, '\\^');
  if (nodes[index + 1]?.type === 'linkStart' && escaped !== '\\!')
    escaped = escaped.replace(/!$/, '\\!');
  return escaped;
}

function writeCodeSpan(text: string, container: Container): string {
  let code = revealInvisible(text.replaceAll('\n', ' '));
  // Parsers disagree on whether `\\|` ends a cell, so a space separates the two.
  if (container === 'cell') code = code.replaceAll('\\|', '\\ |').replaceAll('|', '\\|');

  const runLengths = new Set(code.match(/`+/g)?.map((run) => run.length));
  let length = 1;
  while (runLengths.has(length)) length++;
  if (length > MAX_CODE_SPAN_DELIMITER) {
    throw createLimitError(
      `has a code span that needs more than ${MAX_CODE_SPAN_DELIMITER} backticks`,
    );
  }
  const needsPadding = /^`|`$/.test(code) || (/^ .* $/s.test(code) && /[^ ]/.test(code));
  const delimiter = '`'.repeat(length);
  return [delimiter, code, delimiter].join(needsPadding ? ' ' : '');
}
