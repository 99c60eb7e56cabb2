import { stat } from 'node:fs/promises';
import { splitLines } from '../../util/lines.ts';
import { tryParseJson } from '../../util/try-call.ts';
import { CliError } from '../cli-error.ts';
import type { BatchFlags, BatchFormat } from '../flags/batch.ts';
import { readFileChunks, readStdinChunks } from '../input.ts';
import { printWarning } from '../terminal.ts';
import { type InputRecord, parseJsonRecord, type ReadOptions } from './input-record.ts';
import { decodeText, MAX_LINE_CHARS, peekText, toLines } from './lines.ts';

const SNIFFED_CHARS = 8000;

/** A batch's input. */
export interface Source {
  /** Only a pipe cannot be read twice. */
  readonly kind: 'file' | 'directory' | 'pipe';
  readRecords(): AsyncGenerator<InputRecord, void>;
}

export async function openSource(
  path: string,
  flags: BatchFlags,
  signal: AbortSignal,
): Promise<Source> {
  const name = path === '-' ? 'Standard input' : path;
  const stats =
    path === '-'
      ? undefined
      : await stat(path).catch((error) => {
          throw new CliError('invalid_input', `${name} cannot be read: ${error.message}`);
        });
  const kind = stats?.isDirectory() ? 'directory' : stats?.isFile() ? 'file' : 'pipe';
  if (kind === 'directory' && (flags.format ?? flags.idField ?? flags.headerRow) !== undefined) {
    const problem = `${name} is a directory: each file is one record, and its path is the id.`;
    throw new CliError(
      'invalid_option',
      `${problem} Remove --format, --id-field and --header-row.`,
    );
  }

  let passCount = 0;
  return {
    kind,
    async *readRecords() {
      const options = { ...flags, name, signal, warn: ++passCount === 1 ? printWarning : () => {} };
      const records =
        kind === 'directory'
          ? (await import('./directory.ts')).readDirectory(path, options)
          : readStream(stats ? readFileChunks(path, signal) : readStdinChunks(signal), options);
      let isEmpty = true;
      for await (const record of records) {
        isEmpty = false;
        yield record;
      }
      if (isEmpty) options.warn('The input has no records.');
    },
  };
}

async function* readStream(
  bytes: AsyncIterable<Buffer>,
  options: ReadOptions,
): AsyncGenerator<InputRecord, void> {
  const { name, idField, encoding, headerRow } = options;
  const { head, text } = await peekText(decodeText(bytes, encoding), isFormatDecidable);
  const [firstLine = ''] = splitLines(head.trimStart());
  // One stray NUL does not make a file binary.
  if (/\0.*\0/s.test(head.slice(0, SNIFFED_CHARS)) && tryParseJson(firstLine) === undefined) {
    const advice =
      'Save a spreadsheet as CSV. If it is UTF-16 with no byte order mark, add --encoding utf-16le.';
    throw new CliError('invalid_input', `${name} is binary. ${advice}`);
  }
  const format = options.format ?? (headerRow ? 'csv' : detectFormat(head, name));
  if (format === 'csv') return yield* (await import('./csv.ts')).readCsv(text, options);
  const lines =
    format === 'json' ? (await import('./json-array.ts')).readJsonArray(text, name) : toLines(text);
  for await (const line of lines) yield parseJsonRecord(line, idField);
}

/** One line decides, except that an array may be the whole input or the first of many lines. */
function isFormatDecidable(head: string): boolean {
  const text = head.trimStart();
  return head.length > MAX_LINE_CHARS || (text[0] === '[' ? /[\r\n][ \t]*\S/ : /[\r\n]/).test(text);
}

/** Detects CSV by the file extension, and tells a JSON array from JSON Lines by the first lines. */
function detectFormat(head: string, name: string): BatchFormat {
  if (/\.[ct]sv$/i.test(name)) return 'csv';
  const lines = splitLines(head).flatMap((line) => line.trim() || []);
  const [first = ''] = lines;
  const isJson = (line: string): boolean => tryParseJson(line) !== undefined;
  if (first.startsWith('[')) {
    const isJsonLinesName = /\.(jsonl|ndjson)$/i.test(name);
    if (isJsonLinesName) return /[[{,]$/.test(first) ? 'json' : 'jsonl';
    return lines.length > 1 && isJson(first) ? 'jsonl' : 'json';
  }
  if (/^\{(.*[[{,])?$/s.test(first)) {
    const advice = `Convert it with jq -c '.', or select an array in it with jq '.NAME'.`;
    throw new CliError('invalid_input', `${name} is a JSON object on many lines. ${advice}`);
  }
  if (lines.length > 1 && !first.startsWith('{') && !lines.some(isJson)) {
    const advice = 'For CSV, add --format csv. For lines of plain text, convert it with jq -R.';
    throw new CliError('invalid_input', `${name} is not JSON or JSON Lines. ${advice}`);
  }
  return 'jsonl';
}
