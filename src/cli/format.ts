import type { Access } from '../index.ts';

const BAR_WIDTH = 24;

/** Formats `1 line` or `10,000 lines`. Avoids Intl, which takes 20 ms to initialize. */
export function formatCount(amount: number, noun: string): string {
  return `${String(amount).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function formatDuration(ms: number): string {
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

export function formatProgressBar(done: number, total: number): string {
  const filled = Math.round(BAR_WIDTH * Math.min(1, done / Math.max(1, total)));
  return `${'█'.repeat(filled).padEnd(BAR_WIDTH, '░')} ${done}/${total}`;
}

/** Collapses `text` to one line of at most `length` characters. */
export function truncateLine(text: string, length: number): string {
  const start = text
    .slice(0, length * 8)
    .replace(/\s+/g, ' ')
    .trim();
  const isWhole = start.length <= length && text.length <= length * 8;
  return isWhole ? start : `${start.slice(0, length - 1).toWellFormed()}…`;
}

export function indent(text: string): string {
  return text.trimEnd().replace(/^/gm, '  ');
}

/** Formats `rows` as lines with aligned columns. */
export function formatTable(rows: readonly (readonly string[])[]): string[] {
  const widths = rows.reduce<number[]>(
    (widest, row) => row.map((cell, column) => Math.max(cell.length, widest[column] ?? 0)),
    [],
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

export function describeAccess(access: Access): string {
  if (access.under === 'none') return 'No tools: the model can only answer.';
  const fields = {
    read: [...access.read, 'the system directories'],
    write: access.write,
    ...(access.readOnly.length > 0 && { 'read-only': access.readOnly }),
    hidden: access.deny,
    network: access.network,
    environment: [access.env.join(' ')],
    'MCP servers': access.mcpServers,
    'web search': [access.webSearch ? 'on' : 'off'],
  };
  const rows = Object.entries(fields).flatMap(([name, values]) =>
    (values.length > 0 ? values : ['none']).map((value, index) => [index ? '' : name, value]),
  );
  return formatTable(rows).join('\n');
}
