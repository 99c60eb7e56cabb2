import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { stripVTControlCharacters } from 'node:util';
import type { FileTypeResult } from 'file-type';
import { CodexError, getErrorMessage } from '../errors.ts';
import { assertEncoding } from '../util/encoding.ts';
import { type Content, checkSize } from './content.ts';

/** How to turn bytes into text. */
export interface DecodeOptions {
  /** A WHATWG label such as `'windows-1252'`. A byte order mark overrides it. Default: UTF-8. */
  encoding?: string;
}

const IMAGE_TYPES = new Set(['image/gif', 'image/jpeg', 'image/png', 'image/apng', 'image/webp']);

/** As in git, only a prefix decides whether bytes are binary. */
const PREFIX_LENGTH = 8000;
/** A stray NUL does not make a log binary. In compressed data, a tenth are control characters. */
const MAX_CONTROL_RATIO = 0.01;

export interface DecodedContent {
  content: Content;
  repairs: string[];
}

/** Bytes, in memory or as a stream such as `response.body` or `child.stdout`. */
export type Bytes = Uint8Array | ArrayBuffer | AsyncIterable<Uint8Array>;

/** Reads a file, after checking its size against the limit. */
export async function readBytes(path: string): Promise<Buffer> {
  try {
    const stats = await stat(path);
    checkSize(stats.size, path);
    // A pipe or a device reports no size.
    return await (stats.isFile() ? readFile(path) : readStream(createReadStream(path), path));
  } catch (cause) {
    if (cause instanceof CodexError) throw cause;
    throw new CodexError('invalid_input', `Cannot read ${path}: ${getErrorMessage(cause)}`, {
      cause,
    });
  }
}

/** Returns `bytes` as one array. A stream is abandoned as soon as it exceeds the size limit. */
export async function collectBytes(bytes: Bytes, name: string): Promise<Uint8Array> {
  if (bytes instanceof Uint8Array) return bytes;
  if (bytes instanceof ArrayBuffer) return new Uint8Array(bytes);
  if (Symbol.asyncIterator in Object(bytes)) return readStream(bytes, name);
  throw createTypeError(name);
}

async function readStream(stream: AsyncIterable<Uint8Array>, name: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    if (!(chunk instanceof Uint8Array)) throw createTypeError(name);
    size += chunk.length;
    checkSize(size, name);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function createTypeError(name: string): CodexError {
  return new CodexError(
    'invalid_input',
    `${name} must be bytes, or a stream of them. For text, use new ExternalMessage({ toolName, content }).`,
  );
}

/** Returns an image or text, by the content of `bytes`. `name` identifies them in messages. */
export async function decodeBytes(
  bytes: Uint8Array,
  name: string,
  encoding = 'utf-8',
): Promise<DecodedContent> {
  checkSize(bytes.length, name);
  const { legacyHookDecode, normalizeEncoding } = await import('@exodus/bytes/encoding.js');
  await assertEncoding(encoding);

  // Signatures are short, so that "BMW" reads as a bitmap. They count only where text is implausible.
  const prefix = legacyHookDecode(bytes.subarray(0, 4 * PREFIX_LENGTH), encoding).slice(
    0,
    PREFIX_LENGTH,
  );
  const controlCount = stripVTControlCharacters(prefix).match(/[^\P{Cc}\s]/gu)?.length ?? 0;
  const isBinary = prefix.includes('\0') && controlCount > prefix.length * MAX_CONTROL_RATIO;
  const isGarbled = prefix.includes('\uFFFD') && controlCount > 0;
  const type =
    isBinary || isGarbled || prefix.startsWith('%PDF-') ? await detectType(bytes) : undefined;
  if (type && IMAGE_TYPES.has(type.mime)) {
    return { content: [{ type: 'input_image', image_url: toDataUrl(bytes, type) }], repairs: [] };
  }
  if (type) {
    throw new CodexError(
      'invalid_input',
      `${name} is binary (${type.ext.toUpperCase()}, ${type.mime}). Convert it to text, or to a PNG, JPEG, GIF or WebP image.`,
    );
  }
  if (isBinary) {
    throw new CodexError(
      'invalid_input',
      `${name} is binary, not text or a PNG, JPEG, GIF or WebP image. If it is UTF-16 with no byte order mark, set the encoding to utf-16le.`,
      { parameter: 'encoding' },
    );
  }

  const text = legacyHookDecode(bytes, encoding);
  const repair = `${name} has bytes that are not valid ${encoding}; each became U+FFFD. If it was saved in another encoding, such as windows-1252, set the encoding.`;
  // Valid UTF-8 can contain U+FFFD.
  const isLossless =
    !text.includes('\uFFFD') || (normalizeEncoding(encoding) === 'utf-8' && isUtf8(bytes));
  return { content: text, repairs: isLossless ? [] : [repair] };
}

/** Reads an image file into a `data:` URL. Whether it is valid is left to the runtime's decoder. */
export async function readImageUrl(path: string): Promise<string> {
  const bytes = await readBytes(path);
  return toDataUrl(bytes, await detectType(bytes));
}

/** The binary format of `bytes`, if it has a known signature. */
async function detectType(bytes: Uint8Array): Promise<FileTypeResult | undefined> {
  const { fileTypeFromBuffer } = await import('file-type');
  // A truncated file can make the parser throw.
  const type = await fileTypeFromBuffer(bytes).catch(() => undefined);
  return type && !/^text\/|^application\/xml$/.test(type.mime) ? type : undefined;
}

function toDataUrl(bytes: Uint8Array, type: FileTypeResult | undefined): string {
  return `data:${type?.mime.replace('apng', 'png') ?? 'image/png'};base64,${bytes.toBase64()}`;
}
