/** Follows scripts to the other files that they run or import. */

import { dirname, relative } from 'node:path';
import { readSmallText } from '../../../util/paths.ts';
import { appendPath, tracePath } from '../../../util/trace-path.ts';
import { findScriptReferences, type ShellContext } from './script-references.ts';

const OTHER_LANGUAGE = /\.([cm]?[jt]s|py|rb|pl|php|lua|json)$/;
const OTHER_SHEBANG = /^#!(?!.*\b(ba|da|z|k)?sh\b)/;
const QUOTED_PATH = /["']([\w.-]{1,255}(?:\/[\w.-]{1,255}){1,30})["']/g;
const JAVASCRIPT_IMPORT = /\b(?:from|import|require) ?\(?["'](\.\.?\/[^"'\n\0]{1,255})["']/g;
const JAVASCRIPT_SUFFIXES = ['', '.js', '.ts', '/index.js', '/index.ts'];
const PYTHON_IMPORT = /^[ \t]*(?:from ([\w.]+) import|import ([\w., ]+))/gm;
const PROJECT_CODE = /(^|\/)(src|lib|app|dist|build|target|node_modules)\//;

/** Whether `path` is the project's source, build output or dependency, which `write` must leave open. */
export function isProjectCode(path: string, cwd: string): boolean {
  return PROJECT_CODE.test(relative(cwd, path));
}

/** `entries` and all that they run. In `hooks`, every quoted path of an existing file counts too. */
export function followScripts(
  entries: readonly string[],
  context: ShellContext,
  hooks: ReadonlySet<string> = new Set(),
): string[] {
  const { cwd } = context;
  const scripts = [...entries];
  const visited = new Set<string>();
  for (const script of scripts) {
    const { realPath } = tracePath(script);
    if (visited.has(realPath)) continue;
    visited.add(realPath);
    const text = readSmallText(realPath);
    if (text.includes('\0')) continue;
    const directories = [dirname(script), dirname(realPath), ...context.directories];
    const isShell = !OTHER_SHEBANG.test(text) && !OTHER_LANGUAGE.test(realPath);
    const references = isShell
      ? findScriptReferences(text, { ...context, directories })
      : [
          ...(hooks.has(script) ? findQuotedFiles(text, [cwd, ...directories]) : []),
          ...findImports(text, dirname(realPath)).filter((path) => !isProjectCode(path, cwd)),
        ];
    for (const path of references) scripts.push(path);
  }
  return scripts;
}

const isFile = (path: string): boolean => tracePath(path).stats?.isFile() ?? false;

function findQuotedFiles(text: string, directories: readonly string[]): string[] {
  return Array.from(text.matchAll(QUOTED_PATH), ([, path = '']) => path)
    .flatMap((path) => [path, `${path}.js`])
    .flatMap((path) => directories.map((directory) => appendPath(directory, path)))
    .filter(isFile);
}

/** The existing modules that a JavaScript or Python script in `directory` imports from there. */
function findImports(text: string, directory: string): string[] {
  const javaScriptPaths = text
    .matchAll(JAVASCRIPT_IMPORT)
    .flatMap(([, path]) => JAVASCRIPT_SUFFIXES.map((suffix) => path + suffix));
  const pythonPaths = text
    .matchAll(PYTHON_IMPORT)
    .flatMap(([, from, list = '']) => (from ?? list).split(/[, ]+/))
    .map((name) => `./${name.replaceAll('.', '/')}.py`);
  return [...javaScriptPaths, ...pythonPaths]
    .map((path) => appendPath(directory, path))
    .filter(isFile);
}
