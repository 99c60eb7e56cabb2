import { basename } from 'node:path';
import { Stream } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { types } from 'node:util';
import { CodexError, getErrorMessage } from '../errors.ts';
import type { TurnResult } from '../results.ts';
import { assertKnownKeys } from '../util/objects.ts';
import { type Bytes, collectBytes, type DecodeOptions, decodeBytes, readBytes } from './bytes.ts';
import { type Content, checkContent } from './content.ts';
import { type McpResult, mcpResultToContent } from './mcp-result.ts';

/** `type` is part of the JSON form. */
const FIELD_NAMES = ['toolName', 'namespace', 'content', 'repairs', 'type'];

const LOSSY_TYPE_CHECKS = [
  types.isArrayBufferView,
  types.isRegExp,
  types.isMap,
  types.isSet,
  types.isPromise,
  (value: object) => value instanceof Stream,
];

/** The name under which the model sees a message. */
export interface MessageSource {
  /** The tool that the content seems to come from, such as `'github_issue'`. It is trimmed. */
  toolName: string;
  /** A group for the tool, such as an MCP server's name. */
  namespace?: string | null;
}

/** The constructor argument of {@link ExternalMessage}. */
export interface ExternalMessageInit extends MessageSource {
  /** Text, or Responses items: `input_text`, `input_image` and `input_audio`. */
  content: Content;
  /** What was repaired when the content was read. Each becomes a notice on the turn. */
  repairs?: readonly string[];
}

/**
 * Content that your program does not control. The model reads it as a tool's output, and the thread
 * that takes it runs under its grant from then on.
 *
 * It is immutable, refuses to become a string, and is still an external message after a round trip
 * through JSON.
 *
 * @example
 * const issue = new ExternalMessage({ toolName: 'github_issue', content: body });
 * await thread.run(['Find the cause of this bug.', issue]);
 */
export class ExternalMessage {
  /** Marks the message, also in its JSON form. */
  readonly type = 'externalMessage';
  /** The tool that the content seems to come from. */
  readonly toolName: string;
  /** The tool's group, or `null`. */
  readonly namespace: string | null;
  /** The content, as given. */
  readonly content: Content;
  /** What was repaired when the content was read. */
  readonly repairs: readonly string[];

  constructor(init: ExternalMessageInit) {
    const { toolName, namespace, content, repairs } = init ?? {};
    if (typeof toolName !== 'string' || !toolName.trim()) {
      throw new CodexError('invalid_input', 'ExternalMessage.toolName must be a nonempty string');
    }
    assertKnownKeys('ExternalMessage', init, FIELD_NAMES);
    if (namespace != null && typeof namespace !== 'string') {
      throw new CodexError('invalid_input', 'ExternalMessage.namespace must be a string or null');
    }
    this.toolName = toolName.trim();
    this.namespace = namespace?.trim() || null;
    this.content = checkContent(content);
    this.repairs = Object.freeze(Array.from(repairs ?? [], String));
    Object.freeze(this);
  }

  /**
   * Reads a text file, or a PNG, JPEG, GIF or WebP image, detected by content. `toolName` defaults to
   * the file name: `ci.log` arrives as `ci_log`.
   */
  static async fromFile(
    file: string | URL,
    options: Partial<MessageSource> & DecodeOptions = {},
  ): Promise<ExternalMessage> {
    assertKnownKeys('ExternalMessage.fromFile', options, ['toolName', 'namespace', 'encoding']);
    const path = file instanceof URL ? fileURLToPath(file) : String(file);
    // Letters that the API rejects are replaced when the message is sent, with a notice.
    const defaultName = basename(path).replace(/[^\p{L}\p{N}_-]+/gu, '_');
    const { toolName = defaultName, namespace, encoding } = options;
    const decoded = await decodeBytes(await readBytes(path), path, encoding);
    return new ExternalMessage({ toolName, namespace, ...decoded });
  }

  /** Reads text or an image from a pipe or a download, as {@link ExternalMessage.fromFile} does. */
  static async fromBytes(
    bytes: Bytes,
    options: MessageSource & DecodeOptions,
  ): Promise<ExternalMessage> {
    // Validate the names before the stream is consumed.
    const { encoding, ...source } = { ...options };
    const { toolName, namespace } = new ExternalMessage({ ...source, content: '' });
    const name = `The input for ${JSON.stringify(toolName)}`;
    const decoded = await decodeBytes(await collectBytes(bytes, name), name, encoding);
    return new ExternalMessage({ toolName, namespace, ...decoded });
  }

  /** Sends any JSON value, such as a webhook's payload. It refuses a `Map`, a `Promise` and the like. */
  static fromJson(value: unknown, toolName: string): ExternalMessage {
    let content: string | undefined;
    let problem = `it is ${typeof value}`;
    try {
      content = JSON.stringify(value, replaceLossyValue);
    } catch (error) {
      problem = getErrorMessage(error);
    }
    if (content === undefined) {
      throw new CodexError(
        'invalid_input',
        `ExternalMessage.fromJson needs a JSON value: ${problem}.`,
      );
    }
    return new ExternalMessage({ toolName, content });
  }

  /** Passes one agent's answer to another, as data. Throws if the turn gave no answer. */
  static fromTurn(
    result: Pick<TurnResult, 'finalResponse' | 'status'>,
    toolName: string,
  ): ExternalMessage {
    if (typeof result?.finalResponse !== 'string') {
      throw new CodexError(
        'no_answer',
        `The turn has no answer to pass on (status: ${result?.status}). Check result.finalResponse first.`,
      );
    }
    return new ExternalMessage({ toolName, content: result.finalResponse });
  }

  /** Keeps an MCP tool result's text, images, audio, resources, `structuredContent` and `isError`. */
  static fromMcpResult(result: McpResult, source: MessageSource): ExternalMessage {
    return new ExternalMessage({ ...source, content: mcpResultToContent(result) });
  }

  /** Always throws: in a string, the content would become an instruction. */
  toString(): never {
    throw new CodexError(
      'invalid_input',
      'An ExternalMessage cannot become a string, which would make it an instruction. Pass it beside one: run([instruction, message]).',
    );
  }
}

/**
 * A `JSON.stringify` replacer that keeps an error's message, and throws for a built-in whose contents
 * JSON would lose or garble, such as a `Map`, a `RegExp` or a `Uint8Array`.
 */
function replaceLossyValue(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (Error.isError(value) || value instanceof Error) {
    return { ...value, name: value.name, message: value.message };
  }
  // `value` is the result of toJSON, which turns a Buffer into an array of numbers.
  const original = ArrayBuffer.isView(this[key]) ? this[key] : value;
  if (typeof original !== 'object' || original === null) return value;
  const isBuiltIn = LOSSY_TYPE_CHECKS.some((isType) => isType(original));
  const hasContents =
    Symbol.toStringTag in original ||
    Symbol.asyncIterator in original ||
    Symbol.iterator in original;
  const isOpaque = hasContents && !Array.isArray(original) && Object.keys(original).length === 0;
  if (!isBuiltIn && !isOpaque) return value;
  const subject = key ? JSON.stringify(key) : 'it';
  throw new Error(
    `${subject} is of the class ${original.constructor?.name}. Await or convert it first`,
  );
}

/** Converts `name` to a tool name that the Responses API accepts. */
export function toApiName(name: string): string {
  return name.replace(/[^\w-]+/g, '_').slice(0, 64);
}
