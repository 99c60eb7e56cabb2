/** Every control character but the tab and the line endings. */
const CONTROLS = /(?![\t\n\r])\p{Cc}/gu;
/** A GitHub runner obeys `::name::` at the start of a line, and `##[name]` anywhere in it. */
const WORKFLOW_COMMANDS = /^(?:[^\S\r\n\u2028\u2029]|\p{Cf})*:(?=:)|##(?=\[)/gmu;

/** The commands that a runner has. A container on a runner may not inherit GITHUB_ACTIONS. */
const COMMAND_NAME =
  '(?:add-(?:mask|matcher|path)|set-(?:env|output)|save-state|remove-matcher|stop-commands|debug|notice|warning|error|(?:end)?group|echo)';
const KNOWN_WORKFLOW_COMMANDS = new RegExp(
  String.raw`(?:${WORKFLOW_COMMANDS.source})(?=[:\[]${COMMAND_NAME}(?:::|[ \]]))`,
  'gimu',
);

const toEscape = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Escapes the sequences that a terminal or a GitHub runner would interpret. */
export function escapeText(text: string, onRunner = Boolean(process.env.GITHUB_ACTIONS)): string {
  // A lone CR would overwrite its line. Progress bars and classic Mac OS use it as a line ending.
  const escaped = text.replace(/\r(?!\n)/g, '\n').replace(CONTROLS, toEscape);
  return escaped.replace(onRunner ? WORKFLOW_COMMANDS : KNOWN_WORKFLOW_COMMANDS, '$& ');
}

/** Serializes `value` as one line of JSON with the same sequences escaped, losslessly. */
export function toEscapedJson(value: unknown): string {
  return JSON.stringify(value).replace(/[\p{Cc}\u2028\u2029]|#(?=#\[)/gu, toEscape);
}
