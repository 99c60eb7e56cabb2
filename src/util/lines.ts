import type { Readable } from 'node:stream';

/** Splits chunks of text at LF, CRLF and CR in linear time. Unlike readline, it keeps U+2028. */
export class LineSplitter {
  readonly #maxLength: number;
  #pending = '';
  #endsInReturn = false;

  /** A longer line is cut to `maxLength + 1` characters, which bounds memory and marks the line. */
  constructor(maxLength: number = Number.POSITIVE_INFINITY) {
    this.#maxLength = maxLength;
  }

  /** Returns the lines that `chunk` completes, without their endings. */
  push(chunk: string): string[] {
    const text = this.#endsInReturn && chunk[0] === '\n' ? chunk.slice(1) : chunk;
    if (chunk) this.#endsInReturn = chunk.endsWith('\r');
    const lines = text.split(text.includes('\r') ? /\r\n?|\n/ : '\n').map((piece, index) => {
      const prefix = index === 0 ? this.#pending : '';
      return prefix + piece.slice(0, this.#maxLength + 1 - prefix.length);
    });
    this.#pending = lines.pop() ?? '';
    return lines;
  }

  /** Returns the last line, if it has no ending. */
  end(): string[] {
    return this.#pending ? [this.#pending] : [];
  }
}

/** Splits a complete text into lines. */
export function splitLines(text: string): string[] {
  const splitter = new LineSplitter();
  return [...splitter.push(text), ...splitter.end()];
}

/** The words of `groups`, for long lists of names. */
export function splitWords(...groups: string[]): string[] {
  return groups.flatMap((group) => group.split(/\s+/));
}

/** Calls `onLine` with each line of a UTF-8 stream. The caller handles the stream's errors. */
export function readLines(input: Readable, onLine: (line: string) => void): void {
  const splitter = new LineSplitter();
  const emit = (lines: string[]): void => {
    for (const line of lines) onLine(line);
  };
  input.setEncoding('utf8').on('data', (chunk: string) => emit(splitter.push(chunk)));
  input.on('end', () => emit(splitter.end()));
}
