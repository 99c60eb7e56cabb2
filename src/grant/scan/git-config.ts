import { dirname, join } from 'node:path';
import { readSmallText } from '../../util/paths.ts';
import { appendPath, tracePath } from '../../util/trace-path.ts';

/** A key such as `filter.lfs.clean`, with the section and variable in lower case, and its value. */
export type GitSetting = readonly [key: string, value: string];

/** Configuration files with all that they include. */
export interface GitConfig {
  /** Every file that git would try to read, whether or not it exists. */
  readonly files: readonly string[];
  readonly settings: readonly GitSetting[];
}

const SECTION = /\[([\w.-]+)(?:\s+"((?:[^"\\\n]|\\.)*)")?\]/;
const VARIABLE = /([a-z][\w-]*)[ \t]*(?:=((?:"(?:[^"\\\n]|\\[\s\S])*"|\\[\s\S]|[^"\\\n#;])*))?/;
const TOKEN = new RegExp(`[#;].*|${SECTION.source}|${VARIABLE.source}`, 'gi');
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', b: '\b', '\n': '' };
const INCLUDE_KEY = /^include(if\..*)?\.path$/s;

/** Parses the text of a configuration file. Running git for each file would cost milliseconds. */
export function parseGitConfig(text: string): GitSetting[] {
  const settings: GitSetting[] = [];
  let prefix = '';
  for (const match of text.replaceAll('\r\n', '\n').matchAll(TOKEN)) {
    const [, section, subsection, variable, value = ''] = match;
    if (section) {
      prefix = `${section.toLowerCase()}.`;
      if (subsection !== undefined) prefix += `${subsection.replace(/\\(.)/g, '$1')}.`;
    } else if (variable) {
      const unescaped = value
        .trim()
        .replace(/"|\\([\s\S])/g, (_, escaped = '') => ESCAPES[escaped] ?? escaped);
      settings.push([prefix + variable.toLowerCase(), unescaped]);
    }
  }
  return settings;
}

/** Reads `paths` and their includes. A conditional include counts, since its condition can change. */
export function readGitConfig(paths: readonly string[], home: string): GitConfig {
  const files = [...paths];
  const settings: GitSetting[] = [];
  const visited = new Set<string>();
  for (const file of files) {
    const { realPath } = tracePath(file);
    if (visited.has(realPath)) continue;
    visited.add(realPath);
    for (const [key, value] of parseGitConfig(readSmallText(realPath))) {
      settings.push([key, value]);
      if (INCLUDE_KEY.test(key)) files.push(appendPath(dirname(file), expandHome(value, home)));
    }
  }
  return { files, settings };
}

/** The system's and the user's configuration, and the settings that `env` adds to it. */
export function readGlobalGitConfig(env: NodeJS.ProcessEnv, home: string): GitConfig {
  const fromEnv = Object.entries(env).flatMap(([name, value = '']): GitSetting[] => {
    if (/^(GIT_(\w*EDITOR|PAGER|SSH\w*|ASKPASS|EXTERNAL_DIFF)|EDITOR|VISUAL|PAGER)$/.test(name))
      return [['core.editor', value]];
    const index = name.match(/^GIT_CONFIG_KEY_(\d+)$/)?.[1];
    return index ? [[value.toLowerCase(), env[`GIT_CONFIG_VALUE_${index}`] ?? '']] : [];
  });
  const paths = [
    ...['/etc/gitconfig', env.GIT_CONFIG_SYSTEM, env.GIT_CONFIG_GLOBAL, join(home, '.gitconfig')],
    join(env.XDG_CONFIG_HOME || join(home, '.config'), 'git/config'),
    ...fromEnv.flatMap(([key, value]) => (INCLUDE_KEY.test(key) ? expandHome(value, home) : [])),
  ];
  const { files, settings } = readGitConfig(
    paths.flatMap((path) => (path ? appendPath(process.cwd(), path) : [])),
    home,
  );
  return { files, settings: [...settings, ...fromEnv] };
}

export function expandHome(path: string, home: string): string {
  return path.replace(/^(:\(optional\))?(~(?=\/|$))?/, (_, _optional, tilde) =>
    tilde ? home : '',
  );
}
