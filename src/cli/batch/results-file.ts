import {
  appendFileSync,
  createReadStream,
  createWriteStream,
  existsSync,
  statSync,
  truncateSync,
} from 'node:fs';
import { chmod, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { tryParseJson } from '../../util/try-call.ts';
import { CliError } from '../cli-error.ts';
import { toEscapedJson } from '../escape.ts';
import { formatCount } from '../format.ts';
import { printWarning } from '../terminal.ts';
import type { InputRecord } from './input-record.ts';
import { readLines } from './lines.ts';
import { acquireLock } from './lock.ts';
import { getFingerprint, NOT_DECODED, RECORD_START, type ResultRecord, VERSION } from './record.ts';

const RENUMBERING_ADVICE = ' (deleting or inserting a record renumbers those after it)';

/** Identifies an input record across runs: by its path in a directory, otherwise by its number. */
type RecordKey = string | number;

/** The --out file. Each record is appended when ready, so a kill loses only the lines in flight. */
export class ResultsFile {
  /** The input's fingerprint, for each record that already has an answer. */
  readonly answered = new Map<RecordKey, string>();
  /** Answered records that had decoding errors. They are retried if --encoding now decodes them. */
  readonly #undecodedKeys = new Set<RecordKey>();
  readonly #path: string;
  readonly #job: string;
  readonly #isDirectory: boolean;
  #isTruncated = false;
  #storedModel: string | undefined;

  /** Locks the file until `stack` is disposed, and reads it. Nothing changes before `begin`. */
  static async open(
    path: string,
    job: string,
    isDirectory: boolean,
    stack: DisposableStack,
  ): Promise<ResultsFile> {
    if (existsSync(path) && !(await stat(path)).isFile()) {
      throw new CliError('invalid_option', `--out takes a file, which ${path} is not.`);
    }
    const file = new ResultsFile(await realpath(path).catch(() => path), job, isDirectory);
    stack.defer(acquireLock(file.#path));
    await file.#read();
    return file;
  }

  private constructor(path: string, job: string, isDirectory: boolean) {
    this.#path = path;
    this.#job = job;
    this.#isDirectory = isDirectory;
  }

  hasAnswer({ number, id }: InputRecord): boolean {
    return this.answered.has(this.#getKey(number, id));
  }

  /** Yields `records`, and throws unless each stored answer matches its input record's fingerprint. */
  async *validateInput(records: AsyncIterable<InputRecord>): AsyncGenerator<InputRecord> {
    const createInputError = (problem: string): CliError =>
      this.#createError(
        `is for another input: ${problem}${this.#isDirectory ? '' : RENUMBERING_ADVICE}`,
      );
    let matched = 0;
    for await (const record of records) {
      const key = this.#getKey(record.number, record.id);
      const expected = this.answered.get(key);
      if (expected && expected === getFingerprint(record.text)) matched++;
      else if (this.#undecodedKeys.has(key)) this.answered.delete(key);
      else if (expected) throw createInputError(`${describeKey(key)} has changed`);
      yield record;
    }
    if (matched < this.answered.size)
      throw createInputError('it answers records that this one lacks');
  }

  /** Removes error records, whose lines are retried, and a truncated last record. */
  async begin(model: string): Promise<void> {
    if ((this.#storedModel ?? model) !== model) {
      throw this.#createError(
        `was made with the model ${this.#storedModel}, and config.toml now selects ${model}`,
      );
    }
    if (!existsSync(this.#path)) return writeFile(this.#path, '');
    if (this.#isTruncated)
      printWarning(`The last line of ${this.#path} is incomplete, and will be done again.`);
    const redone = [...this.#undecodedKeys].filter((key) => !this.answered.has(key)).length;
    if (redone > 0)
      printWarning(`Doing ${formatCount(redone, 'record')} again that did not decode before.`);
    const temporary = `${this.#path}.${process.pid}.tmp`;
    const { mode } = await stat(this.#path);
    const isKept = ({ line, id }: ResultRecord): boolean =>
      this.answered.has(this.#getKey(line, id));
    try {
      await pipeline(
        this.#readAnswers(),
        async function* (answers) {
          for await (const { record, text } of answers) if (isKept(record)) yield `${text}\n`;
        },
        createWriteStream(temporary, { mode, flush: true }),
      );
      await chmod(temporary, mode); // Restores the bits that the umask cleared.
      await rename(temporary, this.#path);
    } finally {
      await rm(temporary, { force: true });
    }
  }

  append(record: ResultRecord): void {
    const { size } = statSync(this.#path);
    try {
      appendFileSync(this.#path, `${toEscapedJson(record)}\n`);
    } catch (error) {
      // A partial record followed by a complete one would make the file unreadable.
      truncateSync(this.#path, size);
      throw new CliError('system_error', `Cannot write ${this.#path}: ${(error as Error).message}`);
    }
  }

  async #read(): Promise<void> {
    if (!existsSync(this.#path)) return;
    for await (const { record } of this.#readAnswers()) {
      if (record.job !== this.#job) {
        throw this.#createError(
          'was made with another instruction, schema, model, tool name or --id-field',
        );
      }
      const key = this.#getKey(record.line, record.id);
      if (this.answered.has(key)) throw this.#createError(`answers ${describeKey(key)} twice`);
      this.answered.set(key, record.input);
      this.#storedModel ??= record.model;
      if (record.notices?.some(({ code }) => code === NOT_DECODED.code))
        this.#undecodedKeys.add(key);
    }
  }

  async *#readAnswers(): AsyncGenerator<{ record: ResultRecord; text: string }> {
    const createFormatError = (line: number): CliError =>
      this.#createError(`is not a batch's output, or is damaged: its line ${line} is no result`);
    let truncatedLine: number | undefined;
    for await (const { number, text = '' } of readLines(createReadStream(this.#path))) {
      if (truncatedLine) throw createFormatError(truncatedLine);
      const record = tryParseJson(text) as ResultRecord | undefined;
      if (!record && text && RECORD_START.startsWith(text.slice(0, RECORD_START.length))) {
        truncatedLine = number;
        this.#isTruncated = true;
        continue;
      }
      if (!Number.isInteger(record?.line) || !record?.job || !record.input)
        throw createFormatError(number);
      if (record.version !== VERSION) {
        throw this.#createError(
          `has format version ${record.version}, and this program reads ${VERSION}`,
        );
      }
      if (typeof record.answer === 'string' || 'output' in record) yield { record, text };
      else if (!record.error) throw createFormatError(number);
    }
  }

  #getKey(number: number, id: RecordKey | undefined): RecordKey {
    return this.#isDirectory ? String(id) : number;
  }

  #createError(problem: string): CliError {
    const advice = 'It was left as it is. Give --out a new name, or run the original command.';
    return new CliError('invalid_input', `${this.#path} ${problem}. ${advice}`);
  }
}

function describeKey(key: RecordKey): string {
  return typeof key === 'number' ? `record ${key}` : JSON.stringify(key);
}
