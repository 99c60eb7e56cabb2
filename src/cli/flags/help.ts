import { type Command, Help, type Option } from 'commander';

const WIDTH = 80;
/** A command with no more flags than this describes all of them in --help. */
const MAX_DESCRIBED_FLAGS = 12;

/**
 * Formats --help for an 80×24 terminal. It describes `commonFlags`, in that order, and lists the
 * other flags by name.
 */
export function formatShortHelp(command: Command, commonFlags: readonly string[] = []): string {
  const help = new Help();
  const options = command.options.filter(({ long }) => long !== '--help-all');
  const described =
    options.length <= MAX_DESCRIBED_FLAGS
      ? options
      : commonFlags.flatMap((flag) => options.filter(({ long }) => long === flag));
  const termWidth = Math.max(...described.map(({ flags }) => flags.length));
  const describe = (option: Option): string =>
    `  ${option.flags.padEnd(termWidth)}  ${help.optionDescription(option)}`;
  const otherFlags = options
    .filter((option) => !described.includes(option))
    .map(({ long }) => long);
  const lines = [
    `Usage: ${help.commandUsage(command)}`,
    command.description(),
    '',
    ...described.map(describe),
  ];
  if (otherFlags.length > 0) {
    const list = help.boxWrap(otherFlags.join(' '), WIDTH - 2).replace(/^/gm, '  ');
    lines.push('', 'Other flags, which --help-all describes:', list);
  }
  return `${lines.join('\n')}\n`;
}
