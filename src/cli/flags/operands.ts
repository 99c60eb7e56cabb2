import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import type { Command } from 'commander';
import { isDirectory } from '../../util/paths.ts';
import { getStats } from '../../util/trace-path.ts';
import { CliError } from '../cli-error.ts';
import { RepeatableOption } from './shared.ts';

/** Matches a host, a path or the name of an environment variable or a server, but no sentence. */
const FLAG_VALUE = /^[\w./~@*-]*[\w/*](?:=|$)/;

/**
 * Rejects the arguments that a shell glob or a list of values leaves in the wrong role. Without this,
 * `--file *.eml` would make the second file name the instruction, or a file named `--write=.` a flag.
 */
export function assertNoStrayArguments(command: Command, args: string[]): void {
  const options = Object.fromEntries(
    command.options.map(({ long = '', short, required }) => [
      long.slice(2),
      { type: required ? 'string' : 'boolean', ...(short && { short: short.slice(1) }) } as const,
    ]),
  );
  const { tokens, values } = parseArgs({ args, options, strict: false, tokens: true });
  const operands = tokens.filter(({ kind }) => kind === 'positional');
  const roles = command.registeredArguments.map((argument) => argument.name());
  if (roles[0] === 'instruction' && values['instruction-file'] !== undefined) {
    roles.shift();
    if (operands.length > roles.length) {
      const problem = 'Give the instruction as the argument or with --instruction-file, not both.';
      throw new CliError('invalid_option', problem);
    }
  }
  const exists = (path: string): boolean =>
    [path, resolve(String(values.cwd ?? '.'), path)].some(pathExists);

  for (const [index, token] of tokens.entries()) {
    const text = args[token.index] ?? '';
    const reject = (problem: string): never => {
      throw new CliError('invalid_option', `${JSON.stringify(text)} ${problem}`);
    };
    if (token.kind !== 'positional') {
      if (pathExists(text)) reject('is both a flag and a file name. Write a glob as ./*');
      if (token.kind === 'option') continue;
      return;
    }
    const role = roles[operands.indexOf(token)];
    if (!text || role === 'file') continue;
    const previous = tokens[index - 1];
    if (previous?.kind === 'option' && previous.value !== undefined) {
      const flag = `--${previous.name}`;
      const isRepeatable =
        command.options.find(({ long }) => long === flag) instanceof RepeatableOption;
      const isWord = isRepeatable && flag !== '--file' && FLAG_VALUE.test(text);
      if (isWord || exists(text)) {
        const repeat = isRepeatable ? ` Repeat ${flag} for each value.` : '';
        const advice = role ? ` If it is the ${role}, put -- before it.` : '';
        reject(`follows the value of ${flag}, which takes only one.${repeat}${advice}`);
      }
    }
    // A bare word such as `test` may also name a path. It is suspect only as a file among other input files.
    const hasInputFiles = values.file !== undefined || operands.length > 1;
    const isPath = pathExists(text) && (/[./]/.test(text) || (hasInputFiles && !isDirectory(text)));
    if (role === 'instruction' && isPath) {
      reject(
        'is a path, where the instruction belongs. Name it with --instruction-file, or put -- before it to send it as text.',
      );
    }
  }
}

const pathExists = (path: string): boolean => getStats(path) !== undefined;
