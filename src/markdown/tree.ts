/** A run of characters that a reader sees. Redaction rewrites `text` in place. */
export interface Leaf {
  readonly type: 'text' | 'code' | 'url';
  text: string;
}

/** Inline content is a flat list, so that no depth of emphasis needs recursion. */
export type Inline =
  | Leaf
  | { readonly type: 'break'; readonly isHard: boolean }
  | { readonly type: 'emphasis'; readonly marker: string; readonly isOpening: boolean }
  | { readonly type: 'linkStart' }
  | { readonly type: 'linkEnd'; readonly href: string };

export interface ListBlock {
  readonly type: 'list';
  /** The first number of an ordered list; undefined for a bullet list. */
  readonly start: number | undefined;
  readonly items: Block[][];
  isLoose: boolean;
}

export interface TableBlock {
  readonly type: 'table';
  /** Each column's cell in the delimiter row, such as `:-:`. */
  readonly delimiters: string[];
  readonly rows: Inline[][][];
}

/** The only constructs that the output can contain. There is no node for HTML or an image. */
export type Block =
  | { readonly type: 'paragraph'; readonly content: Inline[] }
  | { readonly type: 'heading'; readonly level: number; readonly content: Inline[] }
  | { readonly type: 'fence'; readonly language: string; readonly code: Leaf }
  | { readonly type: 'quote'; readonly children: Block[] }
  | { readonly type: 'rule' }
  | ListBlock
  | TableBlock;

export function isLeaf(node: Inline): node is Leaf {
  return 'text' in node;
}

/** Every leaf of `blocks`, in reading order. */
export function getLeaves(blocks: readonly Block[]): Leaf[] {
  return blocks.flatMap((block) => {
    if ('content' in block) return block.content.filter(isLeaf);
    if (block.type === 'fence') return block.code;
    if (block.type === 'quote') return getLeaves(block.children);
    if (block.type === 'list') return getLeaves(block.items.flat());
    return block.type === 'table' ? block.rows.flat(2).filter(isLeaf) : [];
  });
}
