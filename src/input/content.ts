import { CodexError } from '../errors.ts';
import type { FunctionCallOutputContentItem } from '../protocol/index.ts';

/** A content part in the format of the Responses API: text, an image or audio. */
export type ContentItem = Exclude<FunctionCallOutputContentItem, { type: 'encrypted_content' }>;

/** The content of an external message. */
export type Content = string | readonly ContentItem[];

/** The maximum size of the text of one turn. */
const MAX_TEXT_BYTES = 256 * 1024 * 1024;

/** Validates content that may come from plain JavaScript or JSON, and returns a frozen copy. */
export function checkContent(content: unknown): Content {
  if (typeof content !== 'string' && !Array.isArray(content)) {
    throw new CodexError(
      'invalid_input',
      'ExternalMessage.content must be a string or an array of content items. For other values, use ExternalMessage.fromJson or ExternalMessage.fromBytes.',
    );
  }
  const copy =
    typeof content === 'string' ? content : Object.freeze(Array.from(content, checkItem));
  checkSize(countTextBytes(copy), 'The message');
  return copy;
}

function checkItem(item: Record<string, unknown> | null, index: number): ContentItem {
  const { type, text, image_url, audio_url, file_id } = item ?? {};
  const url = type === 'input_image' ? image_url : audio_url;
  const isMedia = type === 'input_image' || type === 'input_audio';
  if (isMedia && typeof url === 'string' && !url.startsWith('data:')) {
    throw new CodexError(
      'invalid_input',
      `ExternalMessage.content[${index}] is a remote URL, which Codex does not fetch. Download it and pass a data: URL.`,
    );
  }
  const body = isMedia ? (url ?? file_id) : type === 'input_text' ? text : undefined;
  if (typeof body !== 'string') {
    throw new CodexError(
      'invalid_input',
      `ExternalMessage.content[${index}] must be { type: 'input_text', text }, { type: 'input_image', image_url } or { type: 'input_audio', audio_url }.`,
    );
  }
  return Object.freeze({ ...item }) as ContentItem;
}

export function checkSize(bytes: number, subject: string): void {
  if (bytes <= MAX_TEXT_BYTES) return;
  throw new CodexError(
    'input_too_large',
    `${subject} is over the limit of 256 MB. Send a part, or put it in a directory that the grant lets the agent read.`,
  );
}

export function createTextItem(text: string): ContentItem {
  return { type: 'input_text', text };
}

export function toItems(content: Content): readonly ContentItem[] {
  return typeof content === 'string' ? [createTextItem(content)] : content;
}

export function getTexts(content: Content): string[] {
  return toItems(content).flatMap((item) => (item.type === 'input_text' ? item.text : []));
}

export function getMedia(content: Content): ContentItem[] {
  return toItems(content).filter((item) => item.type !== 'input_text');
}

export function countTextBytes(content: Content): number {
  return getTexts(content).reduce((sum, text) => sum + Buffer.byteLength(text), 0);
}
