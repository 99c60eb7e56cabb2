import { CodexError } from '../errors.ts';
import { type ContentItem, createTextItem } from './content.ts';

/** A `tools/call` result, as any MCP client returns it. */
export interface McpResult {
  /** Text, image, audio, resource and resource link blocks. */
  readonly content?: unknown;
  /** The result as data. */
  readonly structuredContent?: unknown;
  /** Whether the tool failed. */
  readonly isError?: unknown;
}

interface Block {
  type?: string;
  text?: string;
  data?: string;
  mimeType?: string;
  resource?: { text?: string; blob?: string; mimeType?: string };
}

export function mcpResultToContent(result: McpResult): ContentItem[] {
  const { content = [], structuredContent, isError } = result ?? {};
  if (
    !Array.isArray(content) ||
    (result?.content === undefined && structuredContent === undefined)
  ) {
    throw new CodexError(
      'invalid_input',
      'ExternalMessage.fromMcpResult needs the result of a tool call, with content or structuredContent. For other values, use ExternalMessage.fromJson.',
    );
  }
  return [
    ...(isError ? [toJsonItem({ isError: true })] : []),
    ...content.flatMap(blockToItems),
    ...(structuredContent === undefined ? [] : [toJsonItem({ structuredContent })]),
  ];
}

function blockToItems(block: Block | null): ContentItem[] {
  const { type, text, data, mimeType, resource } = block ?? {};
  if (type === 'text' && typeof text === 'string') return [createTextItem(text)];
  const media = toMediaItem(resource?.mimeType ?? mimeType, resource?.blob ?? data);
  if (media && resource)
    return [toJsonItem({ type, resource: { ...resource, blob: undefined } }), media];
  // Text resources, resource links and unknown block types are lossless as JSON.
  return [media ?? toJsonItem(block)];
}

function toMediaItem(
  mimeType: string | undefined,
  base64: string | undefined,
): ContentItem | undefined {
  if (base64 === undefined) return undefined;
  const url = `data:${mimeType};base64,${base64}`;
  if (url.startsWith('data:image/')) return { type: 'input_image', image_url: url };
  if (url.startsWith('data:audio/')) return { type: 'input_audio', audio_url: url };
  return undefined;
}

function toJsonItem(value: unknown): ContentItem {
  return createTextItem(JSON.stringify(value));
}
