/**
 * Finds the files that a shell command runs. A file that the command only takes as data, such as a
 * linter's argument, is left out: making it read-only would stop the agent's work.
 */
import { basename, dirname } from 'node:path';
import { listEntries, readSmallFile } from '../../../util/paths.ts';
import { appendPath, tracePath } from '../../../util/trace-path.ts';
import { expandHome } from '../git-config.ts';

/** Where a command runs. */
export interface ShellContext {
  readonly cwd: string;
  readonly home: string;
  /** What else a leading `$DIR` or `$(...)` may stand for, such as the script's own directory. */
  readonly directories: readonly string[];
}

/** Stands for an expansion whose value is unknown. */
const UNKNOWN = '\uFFFC';
const MAX_NESTING = 8;
const MAX_WORD_LENGTH = 4096;
const MAX_DIRECTORIES = 8;

const WORD = /(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s;&|()<>"'\\])+|[;&|()\n]|>+ *\S+/g;
/** Words before the program: keywords, wrappers, options, and the keys of a hook manager's YAML. */
const PREFIX =
  /^(if|then|else|elif|do|while|until|[!{]|exec|command|env|time|nice|nohup|xargs|npx|-.*|.*:)$/;
const SHELL = /^(ba|da|z|k|fi)?sh$/;
const INTERPRETER =
  /^((ba|da|z|k|fi)?sh|source|node|tsx|ts-node|bun|deno|python[\d.]*|ruby|perl|php|lua|pwsh|Rscript)$/;
/** Options whose value is a file of code or of commands. */
const LOADER_OPTION = /^(-r|--require|--import|--loader|--config|--rcfile|-F)$/;
/** An interpreter's options that take a value which is not the script. */
const VALUE_OPTION = /^([-+][a-z]*o|-[OWX])$/;
/** Such as `"$SHELL"` or `$INSTALL_PYTHON`. */
const INTERPRETER_VARIABLE = /^"?\$\{?(\w+_)?(SHELL|BASH|NODE|PYTHON3?|RUBY|PERL)\}?"?$/;
/** `cat FILE | sh` and `eval "$(cat FILE)"`. */
const EVALUATED_FILE =
  /\bcat ([^\s|]{1,255}) ?\| ?\w{0,2}sh\b|\beval "?\$\((?:cat |< ?)([^()\n]{1,255})\)"?/g;

/** The paths that `script` runs or sources. They may not exist, and may hold `..` segments. */
export function findScriptReferences(script: string, context: ShellContext, depth = 0): string[] {
  const references: string[] = [];
  const variables = new Map([['HOME', context.home]]);
  const workingDirectories = [context.cwd];

  const resolveWord = (word: string): string[] => {
    const path = expandHome(word, context.home);
    const isPrefixed = path.startsWith(`${UNKNOWN}/`);
    const suffix = isPrefixed ? path.slice(2) : path;
    if (!suffix || /[\0\uFFFC*?]/.test(suffix)) return [];
    const bases = isPrefixed ? [context.cwd, ...context.directories] : workingDirectories;
    const paths = bases.map((base) => appendPath(base, suffix));
    const existing = paths.filter((candidate) => tracePath(candidate).stats);
    return isPrefixed && existing.length > 0 ? existing : paths;
  };
  const addFile = (word: string): number =>
    references.push(...resolveWord(word).filter((path) => !tracePath(path).stats?.isDirectory()));

  for (const command of splitCommands(script)) {
    const words = command.map((word) =>
      INTERPRETER_VARIABLE.test(word) ? 'sh' : expandWord(word, variables),
    );
    const start = words.findIndex((word) => !PREFIX.test(word) && !/^\w+=/.test(word));
    const [program = '', ...args] = start < 0 ? [] : words.slice(start);
    if (program === 'cd' && workingDirectories.length < MAX_DIRECTORIES) {
      const target = args.at(-1) ?? '';
      workingDirectories.push(...(target === UNKNOWN ? context.directories : resolveWord(target)));
    }
    if (program.includes('/')) addFile(program);
    if (program === '.') addFile(args[0] ?? '');
    if (program === 'trap' && depth < MAX_NESTING)
      references.push(...findScriptReferences(args[0] ?? '', context, depth + 1));

    let interpreter = '';
    for (const [index, word] of words.entries()) {
      const previous = words[index - 1] ?? '';
      const [, name, value = word] = word.match(/^([\w-]+)=(.*)$/s) ?? [];
      if (name) variables.set(name, value);
      if (name === 'PATH') {
        const directories = value.split(':').flatMap(resolveWord);
        references.push(...directories.filter((path) => !path.includes('node_modules')));
      } else if (
        LOADER_OPTION.test(name ?? previous) ||
        (previous === '-f' && /awk|sed/.test(program))
      ) {
        if (/[./]/.test(value)) addFile(value);
      } else if (interpreter && !/^([-+].*|run)$/.test(word) && !VALUE_OPTION.test(previous)) {
        if (previous === '-m') addFile(`${word.replaceAll('.', '/')}.py`);
        else if (!SHELL.test(interpreter) || !/^-\w*c$/.test(previous)) {
          if (!/^(-[cp]|--eval|--check)$/.test(previous)) addFile(word);
          if (interpreter === 'node' && /\/[^.]+$/.test(word)) addFile(`${word}.js`);
        } else if (depth < MAX_NESTING)
          references.push(...findScriptReferences(word, context, depth + 1));
        interpreter = '';
      } else if (INTERPRETER.test(basename(word)) && !/^(echo|printf)$/.test(program)) {
        interpreter = basename(word);
      } else if (previous === 'run' && /\.(py|go)$/.test(word)) {
        addFile(word);
      } else if (previous === 'run-parts' || (program === 'for' && word.includes('*'))) {
        const directories = resolveWord(program === 'for' ? dirname(word) : word);
        references.push(...directories.filter(holdsPrograms));
      } else if (value.includes('/')) {
        // An unknown wrapper may run it.
        references.push(...resolveWord(value).filter(isExecutableScript));
      }
    }
  }
  return references;
}

/** The words of each simple command, including those in command substitutions. */
function splitCommands(script: string): string[][] {
  let text = script
    .replace(/(^|[ \t])#.*/gm, '')
    .replaceAll('\\\n', '')
    .replace(EVALUATED_FILE, 'sh $1$2');
  const substitutions: string[] = [];
  for (let depth = 0; depth < MAX_NESTING; depth++) {
    text = text.replace(/\$\(([^()]*)\)|`([^`\n]*)`/g, (_, modern, legacy) => {
      substitutions.push(modern ?? legacy);
      return UNKNOWN;
    });
  }
  const commands: string[][] = [[]];
  for (const [word] of [text, ...substitutions].join('\n').matchAll(WORD)) {
    if (/^[;&|()\n]$/.test(word)) commands.push([]);
    else if (!word.startsWith('>')) commands.at(-1)?.push(word);
  }
  return commands;
}

function expandWord(word: string, variables: ReadonlyMap<string, string>): string {
  if (word.length > MAX_WORD_LENGTH) return UNKNOWN;
  return word
    .replace(
      /"([^"]*)"|'([^']*)'|\\(.)/g,
      (_, double, single, escaped) => double ?? single ?? escaped,
    )
    .replace(
      /\$\{([^}]*)\}|\$(\w+|[@*])/g,
      (_, braced, bare) => variables.get(braced ?? bare) ?? UNKNOWN,
    )
    .slice(0, MAX_WORD_LENGTH);
}

function isExecutableScript(path: string): boolean {
  const { realPath, stats } = tracePath(path);
  const isExecutable = stats?.isFile() && (stats.mode & 0o111) !== 0;
  return Boolean(isExecutable) && readSmallFile(realPath)?.toString('latin1', 0, 2) === '#!';
}

function holdsPrograms(directory: string): boolean {
  const isProgram = ({ name }: { name: string }): boolean =>
    name.endsWith('.sh') || isExecutableScript(appendPath(directory, name));
  return directory.endsWith('.d') || listEntries(directory).some(isProgram);
}
