import type { Notice } from '../results.ts';
import { countTextBytes } from './content.ts';
import { ExternalMessage } from './external-message.ts';

/*
 * Self-hosted servers render a chat template to text and then tokenize it, so a control token in a
 * tool output can end that output and start a user turn. A backslash before the token's last
 * character makes it ordinary text. It is visible, and survives trimming and Unicode normalization.
 */

/** Matches `text` as characters, and as UTF-8 bytes that were decoded as Latin-1. */
const matchBothEncodings = (text: string): string =>
  `(?:${text}|${Buffer.from(text).toString('latin1')})`;

/** DeepSeek's fullwidth bar. */
const WIDE_BAR = matchBothEncodings('｜');
const NAME = String.raw`[^\0- <>\\]{1,64}`;

/** The text between `<` and `>`. */
const ANGLE_TOKENS = [
  // ChatML, Llama 3 and 4, Harmony, Phi, GLM, Granite, Command, Kimi, Gemma 4, DeepSeek
  String.raw`/?(?:\||${WIDE_BAR})${NAME}|\w{1,64}\|`,
  // Gemma, Llama 2, Nemotron, Seed, MiniMax
  String.raw`(?:start|beginning|end)_(?:of|function)_\w{1,32}|/?s|[be]os|[se]op|/?SYS`,
  String.raw`(?:extra_id|SPECIAL)_\d{1,4}|/?(?:seed|minimax):\w{1,32}`,
  // Ling, Baichuan, MiniCPM, TeleChat, InternLM, Gemma's reserved tokens, INCITE
  String.raw`/?role|(?:reserved_|unused)\d{1,4}|AI|${matchBothEncodings('用户')}|_(?:user|bot|system|end)`,
  'eo[ah]|endoftext|human|bot',
  // The tool and reasoning delimiters of Qwen, Hermes and GLM
  '/?(?:tool_(?:call|response|result)s?|arg_(?:key|value)|think)',
].join('|');

/** The text between `[` and `]`: Mistral, Llama 2, InternLM, Pangu, GLM, EXAONE. */
const BRACKET_TOKENS = [
  '/?(?:INST|SYSTEM_PROMPT|MODEL_SETTINGS|AVAILABLE_TOOLS|TOOL_(?:CALLS|RESULTS|CONTENT)|THINK)',
  String.raw`(?:UNUSED_TOKEN_|unused)\d{1,4}|[BE]OS`,
  String.raw`ARGS|CALL_ID|[gs]MASK|\|\w{1,32}\|`,
].join('|');

/** Matches the last character of a token, so that a stream never has to wait for more input. */
const TOKEN_END = new RegExp(
  [
    `>(?<=<(?:${ANGLE_TOKENS})>)`,
    String.raw`\](?<=\[(?:${BRACKET_TOKENS})\])`,
    // MiniMax's turn delimiters, and DeepSeek's tool markup
    String.raw`[[\]](?<=\]~!?b.|\[e~\[)|L(?<=${WIDE_BAR}DSML)`,
  ].join('|'),
  'g',
);
const MAX_TOKEN_LENGTH = 80;

/** Returns a function that escapes successive chunks of one text, also where a token spans chunks. */
export function createTextEscaper(): (chunk: string) => string {
  let tail = '';
  return (chunk) => {
    const text = tail + chunk;
    // The tail is already escaped, so it has no match and keeps its length.
    const escaped = text.replace(TOKEN_END, '\\$&');
    const output = escaped.slice(tail.length);
    tail = escaped.slice(-MAX_TOKEN_LENGTH);
    return output;
  };
}

/** {@link createTextEscaper} for UTF-8 bytes. All other bytes, valid or not, pass unchanged. */
export function createByteEscaper(): (chunk: Buffer) => Buffer {
  const escapeText = createTextEscaper();
  return (chunk) => Buffer.from(escapeText(chunk.toString('latin1')), 'latin1');
}

/** Escapes the text of `messages`, with a notice for each one that changes. */
export function escapeControlTokens(messages: readonly ExternalMessage[]): {
  messages: ExternalMessage[];
  notices: Notice[];
} {
  const notices: Notice[] = [];
  const escapeChunk = createTextEscaper();
  // A template may trim each part and concatenate the results, so padding separates nothing.
  const escapeText = (text: string): string => {
    const trimmed = text.trim();
    const escaped = escapeChunk(trimmed);
    // Most texts have no token, and a large one must not be copied.
    if (escaped.length === trimmed.length) return text;
    const start = text.length - text.trimStart().length;
    return text.slice(0, start) + escaped + text.slice(start + trimmed.length);
  };
  const escaped = messages.map((message) => {
    const content =
      typeof message.content === 'string'
        ? escapeText(message.content)
        : message.content.map((item) =>
            item.type === 'input_text' ? { ...item, text: escapeText(item.text) } : item,
          );
    const count = countTextBytes(content) - countTextBytes(message.content);
    if (count === 0) return message;
    notices.push({
      code: 'control_tokens_escaped',
      message: `A backslash was inserted into each chat-template control token from ${message.toolName} (${count} in all).`,
    });
    return new ExternalMessage({ ...message, content });
  });
  return { messages: escaped, notices };
}
