/** Finds the files that an agent's or an editor's settings run or import without asking. */

import { basename, dirname, join } from 'node:path';
import { listEntries, readSmallText } from '../../../util/paths.ts';
import { appendPath, tracePath } from '../../../util/trace-path.ts';
import { followScripts, isProjectCode } from './follow-scripts.ts';
import { findScriptReferences } from './script-references.ts';

const INSTRUCTIONS_FILE = /^(claude(\.local)?|gemini|qwen)\.md$/i;
const MARKDOWN_IMPORT = /(?:^|\s)@([\w./-]{1,255}\.md)\b/g;

const SETTINGS_FILE = /\.(jsonc?|toml)$/;
const STRING = /"(?:[^"\\\n]|\\.)*"|'[^'\n]*'/g;
/** A key whose value is a command or its arguments. One pattern reads JSON with comments and TOML. */
const COMMAND_SETTING = new RegExp(
  String.raw`\b(command|initializeCommand|apiKeyHelper|bash|args)"?\s*[:=]\s*(${STRING.source}|\[[^[\]]*\])`,
  'g',
);

/** The paths that the files and directories in `autoLoaded` refer to. They may not exist yet. */
export function findSettingsReferences(autoLoaded: readonly string[], home: string): string[] {
  return autoLoaded.flatMap((path) => {
    if (INSTRUCTIONS_FILE.test(basename(path))) return findMarkdownImports(path);
    const cwd = dirname(path).replace(/\/\.github$/, '');
    const context = { cwd, home, directories: [] };
    const scripts = [path, ...listEntries(path).map(({ name }) => join(path, name))]
      .filter((file) => SETTINGS_FILE.test(file))
      .flatMap((file) => findScriptReferences(readCommands(file), context))
      .filter((script) => !isProjectCode(script, cwd));
    return followScripts(scripts, context);
  });
}

function findMarkdownImports(path: string): string[] {
  const imports: string[] = [];
  const files = new Set([tracePath(path).realPath]);
  for (const file of files) {
    for (const [, name = ''] of readSmallText(file).matchAll(MARKDOWN_IMPORT)) {
      const imported = appendPath(dirname(file), name);
      imports.push(imported);
      files.add(tracePath(imported).realPath);
    }
  }
  return imports;
}

/** The commands of a settings file, as a shell script. */
function readCommands(file: string): string {
  const text = readSmallText(file);
  // Other tasks wait for the user to start them, as a package's scripts do.
  if (basename(file) === 'tasks.json' && !text.includes('folderOpen')) return '';
  const commands = text.matchAll(COMMAND_SETTING).map(([, key, value = '']) => {
    const words = value.startsWith('[')
      ? (value.match(STRING) ?? []).join(' ')
      : value.slice(1, -1).replace(/\\(.)/g, '$1');
    return (key === 'args' ? ' ' : '\n') + words;
  });
  return [...commands].join('');
}
