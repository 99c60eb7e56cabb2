import { rm } from 'node:fs/promises';
import { CodexError, getErrorMessage } from '../errors.ts';
import type { Notice } from '../results.ts';
import { checkSize, countTextBytes, createTextItem, getMedia, getTexts } from './content.ts';
import { ExternalMessage } from './external-message.ts';

/** The maximum size of the external text that one turn sends inline. */
export const INLINE_BYTES = 400 * 1024;
/** The size of the inline excerpt of a text that is moved to a file. */
const EXCERPT_BYTES = 16 * 1024;
/** Reserved for the marker that replaces the omitted text. */
const MARKER_BYTES = 512;
/** The runtime rounds each content part up to a whole token of four bytes. */
const PART_OVERHEAD_BYTES = 3;

/** What to do with text past 400 KB: move it to a file that the agent can read, or cut its middle. */
export type Overflow = 'file' | 'truncate';

/** Writes `text` to a file that the agent can read, and returns its path. */
export type SaveText = (text: string, name: string) => Promise<string>;

/** Shortens the longest messages until all fit inline. `save` is absent if the agent reads no files. */
export async function fitInline(
  messages: readonly ExternalMessage[],
  overflow: Overflow,
  save: SaveText | undefined,
): Promise<{ messages: ExternalMessage[]; notices: Notice[] }> {
  const sizes = messages.map(
    ({ content }) =>
      countTextBytes(content) + PART_OVERHEAD_BYTES * Math.max(getTexts(content).length - 1, 0),
  );
  const total = sizes.reduce((sum, size) => sum + size, 0);
  if (total <= INLINE_BYTES) return { messages: [...messages], notices: [] };

  checkSize(total, "The turn's text");
  const quota = getQuota(sizes);
  if (quota < 2 * MARKER_BYTES) {
    const message = `${messages.length} messages of this size do not fit in one turn. Join them into one.`;
    throw new CodexError('input_too_large', message);
  }

  const paths: string[] = [];
  const saveFile: SaveText = async (text, name) => {
    if (!save) {
      const message = `The text exceeds ${INLINE_BYTES} bytes, and this agent cannot read it from a file. Use a thread that can read files, or allow truncation.`;
      throw new CodexError('input_too_large', message, { parameter: 'overflow' });
    }
    const path = await save(text, name).catch(async (cause) => {
      await Promise.all(paths.map((saved) => rm(saved, { force: true })));
      const message = `Cannot write a large message to the temp directory: ${getErrorMessage(cause)}`;
      throw new CodexError('system_error', message, { cause });
    });
    paths.push(path);
    return path;
  };

  const notices: Notice[] = [];
  const fitted = [...messages];
  for (const [index, message] of messages.entries()) {
    if ((sizes[index] ?? 0) <= quota) continue;
    const [text, notice] = await shortenText(
      message,
      quota,
      overflow === 'file' ? saveFile : undefined,
    );
    const media = getMedia(message.content);
    const content = media.length > 0 ? [createTextItem(text), ...media] : text;
    fitted[index] = new ExternalMessage({ ...message, content });
    notices.push(notice);
  }
  return { messages: fitted, notices };
}

/** Returns the largest size such that all messages fit if each longer one is truncated to it. */
function getQuota(sizes: readonly number[]): number {
  let remainingBytes = INLINE_BYTES;
  let remainingCount = sizes.length;
  for (const size of sizes.toSorted((a, b) => a - b)) {
    if (size * remainingCount > remainingBytes) break;
    remainingBytes -= size;
    remainingCount--;
  }
  return Math.floor(remainingBytes / remainingCount);
}

async function shortenText(
  { toolName, content }: ExternalMessage,
  quota: number,
  save: SaveText | undefined,
): Promise<[string, Notice]> {
  const parts = getTexts(content);
  const text = parts.join('\n');
  const size = Buffer.byteLength(text);
  if (size <= quota) {
    const message = `The ${parts.length} text parts from ${toolName} were joined with newlines to fit the size limit.`;
    return [text, { code: 'text_repaired', message }];
  }

  const path = await save?.(text, toolName);
  const half = Math.floor((Math.min(quota, path ? EXCERPT_BYTES : quota) - MARKER_BYTES) / 2);
  // Slicing before encoding keeps the cost independent of the length of `text`.
  const head = Buffer.from(text.slice(0, half)).subarray(0, half).toString();
  const tail = Buffer.from(text.slice(-half)).subarray(-half).toString();
  const location = path ? `The whole text is in the file ${path}` : 'The rest was not kept.';
  const marker = `\n\n[The middle of ${size} bytes is left out. ${location}]\n\n`;
  const message = `The model was sent the start and the end of ${size} bytes from ${toolName}. ${location}`;
  return [
    head.replace(/\uFFFD$/, '') + marker + tail.replace(/^\uFFFD+/, ''),
    { code: path ? 'text_moved' : 'text_truncated', message },
  ];
}
