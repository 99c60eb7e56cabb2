import { constants, createReadStream, existsSync, openSync, statSync } from 'node:fs';
import { Socket } from 'node:net';
import { addAbortSignal } from 'node:stream';
import { isatty } from 'node:tty';
import { type DecodeOptions, type ErrorCode, ExternalMessage, type JsonSchema } from '../index.ts';
import { CliError } from './cli-error.ts';
import type { ContentFlags } from './flags/shared.ts';
import { truncateLine } from './format.ts';
import { printWarning } from './terminal.ts';

const STDIN_WARNING_DELAY_MS = 2000;

/** Streams standard input. An idle pipe may have a slow producer, so it warns and keeps waiting. */
export async function* readStdinChunks(signal: AbortSignal, advice = ''): AsyncGenerator<Buffer> {
  const reminder = setTimeout(
    printWarning,
    STDIN_WARNING_DELAY_MS,
    `Waiting for standard input. ${advice}`.trim(),
  );
  try {
    for await (const chunk of addAbortSignal(signal, process.stdin)) {
      yield chunk;
      clearTimeout(reminder);
    }
  } finally {
    clearTimeout(reminder);
  }
}

/** Reads all of standard input. Returns `undefined` if it is a terminal or empty. */
export async function readStdin(
  { tool = 'stdin', namespace, encoding }: ContentFlags,
  signal: AbortSignal,
  advice?: string,
): Promise<ExternalMessage | undefined> {
  if (isatty(0)) return undefined;
  const source = { toolName: tool, namespace, encoding };
  const message = await ExternalMessage.fromBytes(readStdinChunks(signal, advice), source);
  suggestEncoding(message);
  return message.content === '' ? undefined : message;
}

/** Streams a file. A FIFO is read as a socket: a blocked file read would delay `process.exit`. */
export function readFileChunks(path: string, signal: AbortSignal): AsyncIterable<Buffer> {
  if (!isPipe(path)) return createReadStream(path, { signal });
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  return addAbortSignal(signal, new Socket({ fd, writable: false }));
}

/** Reads one --file, which may be a FIFO such as `<(git diff)`. */
export async function readFile(
  path: string,
  { tool: toolName, namespace, encoding }: ContentFlags,
  signal: AbortSignal,
): Promise<ExternalMessage> {
  const message = await (isPipe(path)
    ? ExternalMessage.fromBytes(readFileChunks(path, signal), {
        toolName: toolName ?? 'pipe',
        namespace,
        encoding,
      })
    : ExternalMessage.fromFile(path, { toolName, namespace, encoding }));
  if (message.content === '') printWarning(`${path} is empty.`);
  suggestEncoding(message, path);
  return message;
}

function suggestEncoding({ content, repairs }: ExternalMessage, name = 'Standard input'): void {
  if (repairs.length === 0 || typeof content !== 'string' || !content.includes('\uFFFD')) return;
  printWarning(`${name} may need --encoding, such as --encoding windows-1252.`);
}

function isPipe(path: string): boolean {
  return existsSync(path) && statSync(path).isFIFO();
}

/** Reads and decodes a text file. */
export async function readText(path: string, options: DecodeOptions): Promise<string> {
  const { content, repairs } = await ExternalMessage.fromFile(path, options);
  if (typeof content !== 'string') {
    throw new CliError('invalid_input', `${path} is an image. Name a text file.`);
  }
  repairs.forEach(printWarning);
  return content;
}

/** Reads a file of the caller's own. --encoding applies only to the data. */
export async function readStrictText(path: string, code: ErrorCode): Promise<string> {
  const { content, repairs } = await ExternalMessage.fromFile(path).catch((error) => {
    if (error.parameter !== 'encoding') throw error;
    return { content: undefined, repairs: [] };
  });
  // A replacement character would change a path, an enum or the instruction.
  if (typeof content === 'string' && repairs.length === 0) return content;
  throw new CliError(code, `${path} is not valid UTF-8. Save it as UTF-8.`);
}

/** Reads the JSON file that `flag` names. */
export async function readJsonFile(path: string, flag: string, code: ErrorCode): Promise<unknown> {
  const text = await readStrictText(path, code);
  try {
    return JSON.parse(text);
  } catch (error) {
    const problem = truncateLine((error as Error).message, 200);
    throw new CliError(code, `${path} is not JSON, which ${flag} takes: ${problem}`);
  }
}

export async function readSchema({ schema: path }: ContentFlags): Promise<JsonSchema | undefined> {
  if (path === undefined) return undefined;
  return (await readJsonFile(path, '--schema', 'invalid_schema')) as JsonSchema;
}
