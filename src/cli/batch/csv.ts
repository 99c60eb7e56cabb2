import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { parse as parseSync } from 'csv-parse/sync';
import { ignore } from '../../util/promises.ts';
import { CliError } from '../cli-error.ts';
import { formatCount, truncateLine } from '../format.ts';
import { detectLayout, getRowWidth, PARSER_OPTIONS, SAMPLE_ROWS } from './csv-layout.ts';
import type { InputRecord, ReadOptions } from './input-record.ts';
import { MAX_LINE_CHARS, peekText } from './lines.ts';

/** The line with which Excel declares the delimiter. */
const SEPARATOR_LINE = /^"?sep=([^\r\n])"?\1*(?:\r\n?|\n)/i;
const SAMPLE_CHARS = 65_536;

/** Yields each nonempty row below the header as a JSON object of strings, keyed by column name. */
export async function* readCsv(
  chunks: AsyncGenerator<string>,
  { name, idField, headerRow, warn }: ReadOptions,
): AsyncGenerator<InputRecord, void> {
  const { head, text } = await peekText(
    chunks,
    (text) => text.length >= SAMPLE_CHARS || text.split('\n').length > SAMPLE_ROWS,
  );
  const [separatorLine = '', declared] = SEPARATOR_LINE.exec(head) ?? [];
  const layout = detectLayout(head.slice(separatorLine.length), name, {
    delimiter: declared,
    headerRow,
  });
  for (const row of headerRow ? [] : layout.titleRows) {
    const title = JSON.stringify(truncateLine(row.join(' '), 60));
    warn(`Skipped the title ${title}. If it is the header, set --header-row.`);
  }

  let [columns, idIndex, rowCount] = [undefined as string[] | undefined, -1, 0];
  const headerIndex = layout.headerIndex + (separatorLine ? 1 : 0);
  for await (const row of readRows(text, name, layout.delimiter, headerIndex)) {
    if (!columns) {
      columns = toColumnNames(row);
      idIndex = findIdColumn(columns, name, idField);
      continue;
    }
    const width = getRowWidth(row);
    const fields = columns
      .map((column, index) => [column, row[index]?.replace(/\r\n?/g, '\n') ?? ''])
      .filter(([column, cell], index) => cell || column !== getDefaultColumnName(index));
    // An object would move the columns with integer names to the front.
    const json = `{${fields.map((field) => field.map((item) => JSON.stringify(item)).join(':')).join(',')}}`;
    const problem = `The row has ${formatCount(width, 'cell')}, and the header has ${columns.length}. Quote each cell that contains ${JSON.stringify(layout.delimiter)}.`;
    yield {
      number: ++rowCount,
      id: row[idIndex]?.trim() || undefined,
      text: json,
      content: width > columns.length ? new CliError('invalid_input', problem) : json,
    };
  }
}

/** Yields the nonempty rows from `firstIndex` on. */
async function* readRows(
  text: AsyncIterable<string>,
  name: string,
  delimiter: string,
  firstIndex: number,
): AsyncGenerator<string[], void> {
  const options = { ...PARSER_OPTIONS, delimiter };
  const parser = parse({ ...options, raw: true, max_record_size: MAX_LINE_CHARS });
  let rowNumber = 0;
  try {
    // The iterator throws the pipeline's error.
    for await (const { record, raw } of pipeline(text, parser, ignore)) {
      if (++rowNumber <= firstIndex || getRowWidth(record) === 0) continue;
      // `relax_quotes` accepts `5" disk`, but would also let an unclosed quote merge rows.
      if (record.some((cell: string) => cell.startsWith('"') && /[\r\n]/.test(cell)))
        parseSync(raw, { ...options, relax_quotes: false });
      yield record;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const row = error.code === 'CSV_INVALID_CLOSING_QUOTE' ? rowNumber : parser.info.records + 1;
    const problem =
      error.code === 'CSV_MAX_RECORD_SIZE'
        ? 'is over the limit of 16 MB, or has a quote that is not closed'
        : 'has a quote that is not closed. In a quoted cell, write a quote as ""';
    throw new CliError('invalid_input', `${name} is not valid CSV: row ${row} ${problem}.`);
  }
}

function getDefaultColumnName(index: number): string {
  return `column_${index + 1}`;
}

/** Makes the names nonempty and unique, so that no cell is lost. */
function toColumnNames(header: string[]): string[] {
  const names = new Set<string>();
  for (const [index, cell] of header.entries()) {
    let name = cell.trim().replace(/\r\n?/g, '\n') || getDefaultColumnName(index);
    while (names.has(name)) name += `_${index + 1}`;
    names.add(name);
  }
  return [...names];
}

/** An exact match takes precedence over a case-insensitive one. */
function findIdColumn(columns: string[], name: string, idField: string | undefined): number {
  const field = idField ?? 'id';
  const index = columns.includes(field)
    ? columns.indexOf(field)
    : columns.findIndex((column) => column.toLowerCase() === field.toLowerCase());
  if (index >= 0 || idField === undefined) return index;
  throw new CliError(
    'invalid_option',
    `${name} has no column for --id-field ${JSON.stringify(idField)}. Its columns are: ${truncateLine(columns.join(', '), 300)}`,
  );
}
