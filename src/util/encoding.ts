import { CodexError } from '../errors.ts';

/** Throws unless `encoding` is a label. Those of "replacement" would turn a text into one U+FFFD. */
export async function assertEncoding(encoding: string): Promise<void> {
  const { normalizeEncoding } = await import('@exodus/bytes/encoding.js');
  if (![null, 'replacement'].includes(normalizeEncoding(encoding))) return;
  const message = `${JSON.stringify(encoding)} is not an encoding. Use a label such as utf-16le, windows-1252 or shift_jis.`;
  throw new CodexError('invalid_option', message, { parameter: 'encoding', value: encoding });
}
