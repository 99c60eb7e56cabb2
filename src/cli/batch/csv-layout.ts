import type { Options } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { CliError } from '../cli-error.ts';

const DELIMITERS = [',', ';', '\t', '|'];
/** The number of rows from which the layout is detected. */
export const SAMPLE_ROWS = 50;

export const PARSER_OPTIONS = {
  record_delimiter: ['\r\n', '\n', '\r'],
  relax_column_count: true,
  relax_quotes: true,
  ltrim: true,
} satisfies Options;

export interface CsvLayout {
  readonly delimiter: string;
  /** The 0-based index of the header row, counting empty rows. */
  readonly headerIndex: number;
  /** The nonempty rows above the header. */
  readonly titleRows: string[][];
}

/** The number of cells up to the last one that is not blank. */
export function getRowWidth(row: readonly string[]): number {
  return row.findLastIndex((cell) => cell.trim() !== '') + 1;
}

/** Selects the delimiter that gives the most rows of `head` as many cells as the header has. */
export function detectLayout(
  head: string,
  name: string,
  { delimiter, headerRow }: { delimiter?: string; headerRow?: number },
): CsvLayout {
  const candidates = (delimiter ? [delimiter] : DELIMITERS).map((candidate) => {
    const rows = parse(head, {
      ...PARSER_OPTIONS,
      delimiter: candidate,
      to: SAMPLE_ROWS + (headerRow ?? 0),
      skip_records_with_error: true, // `head` may end inside a quoted cell.
    });
    const headerIndex = headerRow ? headerRow - 1 : findHeaderIndex(rows);
    const cellCount = rows[headerIndex]?.length ?? 0;
    const score = cellCount > 1 ? rows.filter(({ length }) => length === cellCount).length : 0;
    return { delimiter: candidate, rows, headerIndex, cellCount, score };
  });
  const best = candidates.reduce((a, b) =>
    (b.score - a.score || b.cellCount - a.cellCount) > 0 ? b : a,
  );
  const { rows, headerIndex } = best;
  const rowsAbove = rows.slice(0, headerIndex);
  // Without padding or an empty row after it, a title may be the header of a single column.
  const [onlyRow, ...otherRows] = rowsAbove.slice(rowsAbove.findIndex(getRowWidth));
  if (!headerRow && onlyRow?.length === 1 && getRowWidth(onlyRow) > 0 && otherRows.length === 0) {
    throw new CliError(
      'invalid_input',
      `${name} has one cell in row ${headerIndex} and ${best.cellCount} in the next. Add --header-row ${headerIndex + 1} if row ${headerIndex} is a title, or --header-row ${headerIndex} if it is the header.`,
    );
  }
  const [namedCount = 0, nextCount = 0] = rows
    .slice(headerIndex, headerIndex + 2)
    .map((row) => row.filter((cell) => cell.trim()).length);
  // Group labels above the column names leave several cells of their row empty.
  if (!headerRow && nextCount - namedCount >= 2 && nextCount <= best.cellCount) {
    throw new CliError(
      'invalid_input',
      `${name} names only ${namedCount} of ${nextCount} columns in row ${headerIndex + 1}. Add --header-row ${headerIndex + 2} if the next row has the names, or --header-row ${headerIndex + 1} if it is data.`,
    );
  }
  return { delimiter: best.delimiter, headerIndex, titleRows: rowsAbove.filter(getRowWidth) };
}

/** The first row that is more than half as wide as the median row. */
function findHeaderIndex(rows: string[][]): number {
  const widths = rows.map(getRowWidth);
  const sortedWidths = widths.filter(Boolean).sort((a, b) => a - b);
  const medianWidth = sortedWidths[sortedWidths.length >> 1] ?? 0;
  return Math.max(
    0,
    widths.findIndex((width) => width * 2 > medianWidth),
  );
}
