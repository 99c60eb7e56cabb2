import { styleText } from 'node:util';
import type { Notice } from '../index.ts';
import { escapeText, toEscapedJson } from './escape.ts';

/** The style of a line on a terminal that supports colour. */
export type TextStyle = 'bold' | 'dim' | 'green' | 'red' | 'yellow';

const REDRAW_MS = 100;
const CLEAR_LINE = '\r\x1b[K';
/** Disables line wrapping, because CLEAR_LINE erases only one row. */
const withoutWrapping = (text: string): string => `\x1b[?7l${text}\x1b[?7h`;

/** Whether standard error is an interactive terminal. */
export const isInteractive = Boolean(process.stderr.isTTY) && process.env.TERM !== 'dumb';

let redrawTimer: NodeJS.Timeout | undefined;

/** Every line of output passes through this function, which escapes control sequences. */
function writeLine(stream: NodeJS.WriteStream, text: string, style?: TextStyle): void {
  if (redrawTimer) process.stderr.write(CLEAR_LINE);
  const line = escapeText(text.replace(/\r?\n$/, ''));
  const hasColor = style && stream.isTTY && stream.hasColors();
  stream.write(`${hasColor ? styleText(style, line, { validateStream: false }) : line}\n`);
}

/** Writes a result to standard output. */
export function print(text = '', style?: TextStyle): void {
  writeLine(process.stdout, text, style);
}

/** Writes a value to standard output, exactly, as one line of JSON. */
export function printJson(value: unknown): void {
  print(toEscapedJson(value));
}

/** Writes progress to standard error. */
export function printProgress(text: string, style?: TextStyle): void {
  writeLine(process.stderr, text, style);
}

export function printWarning(message: string): void {
  printProgress(`hearsay: ${message}`, 'yellow');
}

export function printError(message: string): void {
  printProgress(`hearsay: ${message}`, 'red');
}

export function showNotices(notices: readonly Notice[] = []): void {
  for (const { message } of notices) printWarning(message);
}

/** Redraws a status line from `render` until it is replaced, or removed with `undefined`. */
export function setStatus(render: (() => string) | undefined): void {
  if (!isInteractive) return;
  if (redrawTimer) process.stderr.write(CLEAR_LINE);
  clearInterval(redrawTimer);
  redrawTimer =
    render &&
    setInterval(() => {
      process.stderr.write(CLEAR_LINE + withoutWrapping(escapeText(render())));
    }, REDRAW_MS).unref();
}
