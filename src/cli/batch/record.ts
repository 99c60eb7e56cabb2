import { hash } from 'node:crypto';

/** Users resume from files of these records. Change the format only with the version. */
export const VERSION = 1;

/** The prefix of every record. It distinguishes a truncated record from unrelated text. */
export const RECORD_START = '{"line":';

/** An error or a notice. */
export interface Diagnostic {
  readonly code: string;
  readonly message: string;
}

/** The notice for a line with decoding errors. A resume identifies such lines by its `code`. */
export const NOT_DECODED: Diagnostic = {
  code: 'not_decoded',
  message:
    'The record holds U+FFFD, which stands for bytes that did not decode. If the file was saved in another encoding, name that one (--encoding windows-1252).',
};

/** The outcome of a record: an `answer`, an `output` that matches the schema, or an `error`. */
export interface Outcome {
  readonly id?: string | number;
  readonly answer?: string;
  readonly output?: unknown;
  /** The tokens of all attempts. */
  readonly tokens?: number;
  readonly error?: Diagnostic;
  readonly notices?: readonly Diagnostic[];
}

/** One line of a batch's output. */
export interface ResultRecord extends Outcome {
  /** The input record's number. */
  readonly line: number;
  readonly version: number;
  /** The fingerprint of the instruction, and of the flags that shape the answer. */
  readonly job: string;
  /** The configured model, as `provider/model`. Absent from the output of version 0.1.0. */
  readonly model?: string;
  /** The fingerprint of the input record. */
  readonly input: string;
}

/** Hashes `text` to detect edits. It is short because a resume keeps one per line in memory. */
export function getFingerprint(text = ''): string {
  return hash('sha256', text).slice(0, 12);
}
