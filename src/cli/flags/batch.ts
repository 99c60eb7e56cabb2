import { Option } from 'commander';
import { type CommandSpec, type ContentFlags, createOptions } from './shared.ts';

const FORMATS = ['csv', 'json', 'jsonl'] as const;
export type BatchFormat = (typeof FORMATS)[number];

export interface BatchFlags extends ContentFlags {
  format?: BatchFormat;
  idField?: string;
  headerRow?: number;
  out?: string;
  concurrency: number;
}

export const BATCH: CommandSpec = {
  signature: 'batch [instruction] [file]',
  usage: '[options] <instruction> <file | directory | ->',
  summary: 'ask about each record of CSV, JSON, JSON Lines or a directory',
  commonFlags: ['--out', '--schema', '--id-field', '--format', '--concurrency', '--model'],
  groups: {
    'Data (a file, a directory, or - for standard input):': [
      new Option('--id-field <name>', 'copy this field to each result (default: id)'),
      new Option('--format <name>', 'input format').choices(FORMATS),
      createOptions.integer('--header-row <n>', 'the CSV row with the column names', 1000),
      createOptions.content(),
    ],
    'Model:': createOptions.model(),
    'Options:': [
      new Option('-o, --out <file>', 'write the results here; a rerun resumes'),
      createOptions.integer('-j, --concurrency <n>', 'concurrent records', 64).default(8),
      createOptions.instructionAndSchema(),
      createOptions.budget('a record'),
      createOptions.sanitize(),
      createOptions.timeout('a record'),
      createOptions.quiet(),
    ],
  },
};
