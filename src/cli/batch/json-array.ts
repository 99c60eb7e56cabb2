import { pipeline } from 'node:stream';
import { parser, type Token } from 'stream-json/parser.js';
import { stringer } from 'stream-json/stringer.js';
import { ignore } from '../../util/promises.ts';
import { CliError } from '../cli-error.ts';
import { type Line, MAX_LINE_CHARS } from './lines.ts';

/** Yields each element of a JSON array as compact JSON, with its numbers as written. */
export async function* readJsonArray(
  chunks: AsyncIterable<string>,
  name: string,
): AsyncGenerator<Line, void> {
  const tokens: AsyncIterable<Token> = pipeline(
    chunks,
    parser.asStream({ packValues: false }),
    ignore, // The iterator throws the same error.
  );
  let [depth, elementCount, text] = [0, 0, ''];
  let stringify = stringer();
  try {
    for await (const token of tokens) {
      if (depth === 0 && token.name !== 'startArray') throw new Error('expected [');
      const outerDepth = depth;
      if (token.name.startsWith('start')) depth++;
      if (token.name.startsWith('end')) depth--;
      if (outerDepth === 0 || depth === 0) continue;
      const piece = stringify(token);
      if (typeof piece === 'string' && text.length <= MAX_LINE_CHARS) text += piece;
      if (depth > 1) continue;
      yield { number: ++elementCount, text: text.length > MAX_LINE_CHARS ? undefined : text };
      [text, stringify] = ['', stringer()];
    }
  } catch (error) {
    // An error with a code comes from the file or the abort signal, not from the parser.
    if ('code' in Object(error)) throw error;
    const reason = (error as Error).message.replace(/^Parser (cannot parse input:|has) /, '');
    throw new CliError(
      'invalid_input',
      `${name} is not a valid JSON array: ${reason}. \`jq empty\` shows the position of the error.`,
    );
  }
}
