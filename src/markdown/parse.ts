import type { Token } from 'markdown-it';
import type { LinkPolicy } from './link-policy.ts';
import type { Redactor } from './redactor.ts';
import { tokenize } from './tokenizer.ts';
import type { Block, Inline, ListBlock, TableBlock } from './tree.ts';

const LANGUAGE_NAME = /^[a-z][\w+#.-]{0,19}$/i;
/** GitHub or GitLab draws these instead of showing their source, and a diagram can load and link. */
const RENDERED_LANGUAGE = /^(?:mermaid|mmd|math|geojson|topojson|stla?|plantuml|kroki|glql)\b/i;
const COLUMN_DELIMITERS: Record<string, string> = {
  'text-align:left': ':--',
  'text-align:center': ':-:',
  'text-align:right': '--:',
};

/** Parses `markdown` into a tree in which every link has passed `linkPolicy`. */
export function parseBlocks(markdown: string, linkPolicy: LinkPolicy, redactor: Redactor): Block[] {
  const tokens = tokenize(markdown).values();
  const readContent = (): Inline[] => toInlines(tokens.next().value?.children ?? [], linkPolicy);

  function readBlocks(closingType?: string, parentList?: ListBlock): Block[] {
    const blocks: Block[] = [];
    for (const token of tokens) {
      const { type } = token;
      if (type === closingType) break;
      if (type === 'paragraph_open') {
        if (parentList && !token.hidden) parentList.isLoose = true;
        blocks.push({ type: 'paragraph', content: readContent() });
      } else if (type === 'heading_open') {
        blocks.push({ type: 'heading', level: Number(token.tag[1]), content: readContent() });
      } else if (type === 'blockquote_open') {
        blocks.push({ type: 'quote', children: readBlocks('blockquote_close') });
      } else if (type === 'fence' || type === 'code_block')
        blocks.push(...toFence(token, redactor));
      else if (type.endsWith('_list_open')) blocks.push(readList(token));
      else if (type === 'table_open') blocks.push(readTable());
      else if (type === 'hr') blocks.push({ type: 'rule' });
    }
    return blocks;
  }

  function readList(opening: Token): ListBlock {
    const start = opening.tag === 'ol' ? Number(opening.attrGet('start') ?? 1) : undefined;
    const list: ListBlock = { type: 'list', start, items: [], isLoose: false };
    while (tokens.next().value?.type === 'list_item_open') {
      list.items.push(readBlocks('list_item_close', list));
    }
    return list;
  }

  function readTable(): TableBlock {
    const table: TableBlock = { type: 'table', delimiters: [], rows: [] };
    for (const token of tokens) {
      const { type } = token;
      if (type === 'table_close') break;
      if (type === 'tr_open') table.rows.push([]);
      if (type === 'th_open' || type === 'td_open') table.rows.at(-1)?.push(readContent());
      if (type === 'th_open') {
        table.delimiters.push(COLUMN_DELIMITERS[token.attrGet('style') ?? ''] ?? '---');
      }
    }
    return table;
  }

  return readBlocks();
}

/** An info string is not rendered, so whatever is not a language moves to a line above the code. */
function toFence(token: Token, redactor: Redactor): Block[] {
  const info = token.info.trim();
  const [name = ''] = info.split(/\s/, 1);
  const isLanguage =
    LANGUAGE_NAME.test(name) && !RENDERED_LANGUAGE.test(name) && !redactor.containsSecret(name);
  const language = isLanguage ? name : '';
  const caption = info.slice(language.length).trim();
  const fence: Block = { type: 'fence', language, code: { type: 'code', text: token.content } };
  if (caption === '') return [fence];
  return [{ type: 'paragraph', content: [{ type: 'code', text: caption }] }, fence];
}

function toInlines(tokens: readonly Token[], linkPolicy: LinkPolicy): Inline[] {
  const nodes: Inline[] = [];
  let link: { opening: Token; startIndex: number } | undefined;
  for (let index = 0; index < tokens.length; index++) {
    const token = tokens[index] as Token;
    const { type, content: text, markup } = token;
    if (type === 'link_open' && markup === 'autolink') {
      nodes.push({ type: 'url', text: tokens[index + 1]?.content ?? '' });
      index += 2;
    } else if (type === 'link_open') link = { opening: token, startIndex: nodes.length };
    else if (type === 'link_close' && link) {
      const label = nodes.splice(link.startIndex);
      for (const node of toLink(link.opening, label, linkPolicy)) nodes.push(node);
    } else if (type === 'softbreak' || type === 'hardbreak') {
      nodes.push({ type: 'break', isHard: type === 'hardbreak' });
    } else if (token.nesting !== 0) {
      nodes.push({ type: 'emphasis', marker: markup, isOpening: token.nesting === 1 });
    } else if (type === 'code_inline') nodes.push({ type: 'code', text });
    else if (type !== 'image_marker' || tokens[index + 1]?.type !== 'link_open') {
      nodes.push({ type: 'text', text });
    }
  }
  return nodes;
}

/** A link that may not stay becomes its label and its destination as code. A title becomes text. */
function toLink(opening: Token, label: Inline[], linkPolicy: LinkPolicy): Inline[] {
  const destination = String(opening.attrGet('href') ?? '');
  const title = opening.attrGet('title');
  const suffix: Inline[] = title ? [{ type: 'text', text: ` "${title}"` }] : [];
  // At the start of a paragraph, [`a]: b`](url) would be read as a link reference definition.
  const isAmbiguous = label.some((node) => 'text' in node && node.text.includes(']:'));
  const href = isAmbiguous ? undefined : linkPolicy(destination);
  if (href) return [{ type: 'linkStart' }, ...label, { type: 'linkEnd', href }, ...suffix];

  const code: Inline = { type: 'code', text: destination };
  const labelText = label.map((node) => ('text' in node ? node.text : '')).join('');
  if (destination === '') return [...label, ...suffix];
  if (labelText === '' || labelText === destination) return [code, ...suffix];
  return [...label, { type: 'text', text: ' (' }, code, { type: 'text', text: ')' }, ...suffix];
}
