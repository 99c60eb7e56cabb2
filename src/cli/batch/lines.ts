import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { assertEncoding } from '../../util/encoding.ts';
import { LineSplitter } from '../../util/lines.ts';

/** A longer line is not kept in memory. */
export const MAX_LINE_CHARS = 16 * 1024 * 1024;
const LONG_HEAD_CHARS = 1024 * 1024;

/** A line that is not blank. */
export interface Line {
  /** The 1-based line number, counting blank lines. */
  readonly number: number;
  /** Trimmed. Absent if the line is too long. */
  readonly text: string | undefined;
}

/** Decodes `bytes` and yields the lines that are not blank, in constant memory. */
export function readLines(bytes: AsyncIterable<Buffer>): AsyncGenerator<Line, void> {
  return toLines(decodeText(bytes));
}

/** Yields the lines of `chunks` that are not blank. */
export async function* toLines(chunks: AsyncIterable<string>): AsyncGenerator<Line, void> {
  const splitter = new LineSplitter(MAX_LINE_CHARS);
  let lineCount = 0;
  const numberLines = (texts: string[]): Line[] =>
    texts
      .map((text) => ({
        number: ++lineCount,
        text: text.length > MAX_LINE_CHARS ? undefined : text.trim(),
      }))
      .filter(({ text }) => text !== '');
  for await (const chunk of chunks) yield* numberLines(splitter.push(chunk));
  yield* numberLines(splitter.end());
}

/** Reads `chunks` until `head` satisfies `isEnough`. `text` is the whole stream, `head` included. */
export async function peekText(
  chunks: AsyncGenerator<string>,
  isEnough: (head: string) => boolean,
): Promise<{ head: string; text: AsyncGenerator<string> }> {
  const headChunks: string[] = [];
  let [head, testedLength] = ['', 0];
  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    headChunks.push(next.value);
    head += next.value;
    // A long head is tested only when it has doubled, which keeps the time linear.
    if (testedLength > LONG_HEAD_CHARS && head.length < 2 * testedLength) continue;
    testedLength = head.length;
    if (isEnough(head)) break;
  }
  async function* replay(): AsyncGenerator<string> {
    yield* headChunks;
    yield* chunks;
  }
  return { head, text: replay() };
}

/** A byte order mark overrides `encoding`. */
export async function* decodeText(
  bytes: AsyncIterable<Buffer>,
  encoding = 'utf-8',
): AsyncGenerator<string> {
  await assertEncoding(encoding);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of bytes) {
    decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? encoding);
    yield decoder.decode(chunk, { stream: true });
  }
  yield decoder?.decode() ?? '';
}
