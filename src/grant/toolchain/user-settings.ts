/**
 * Copies the user's settings that decide a tool's result. The files themselves may hold credentials,
 * so they are never opened: each copy has only the settings that are listed here.
 */

import { join } from 'node:path';
import { parse, stringify } from 'smol-toml';
import { type CodexConfig, filterConfig, getTable } from '../../runtime/config.ts';
import { readSmallText } from '../../util/paths.ts';
import { tryCall } from '../../util/try-call.ts';
import { hasSecretSetting } from '../scan/credential-files.ts';
import { expandHome, readGlobalGitConfig } from '../scan/git-config.ts';
import type { ImpliedPaths } from './implied-paths.ts';
import { getDefaultLocation } from './tool-homes.ts';

type Filter = (text: string) => string;

/** By the file's path relative to the home directory. */
const SETTINGS_FILTERS: Record<string, Filter> = {
  '.tool-versions': keepLines(/^[\w:@/.-]+[ \t]/),
  '.config/mise/config.toml': keepTables(['tools']),
  '.config/go/env': keepLines(/^(GO(FLAGS|TOOLCHAIN|EXPERIMENT|PRIVATE|PROXY)|CGO_ENABLED)=/),
  '.cargo/config.toml': keepTables(['alias', 'build', 'profile', 'source', 'target']),
};

/** The settings that decide what `git status` and `git diff` print. */
const GIT_SETTING = /^(core\.(autocrlf|eol)|filter\.lfs\.(clean|smudge|process|required))$/;
/** Lists of patterns: the default name of each, and the setting that moves it. */
const GIT_PATTERN_FILES = { ignore: 'core.excludesfile', attributes: 'core.attributesfile' };

/** The content of each copy, by its path relative to the agent's home directory. */
export function copyUserSettings(
  paths: ImpliedPaths,
  env: NodeJS.ProcessEnv,
  agentHome: string,
): Map<string, string> {
  const readText = (path: string): string | undefined => {
    const realPath = paths.trace(path)?.realPath;
    return realPath && readSmallText(realPath);
  };
  const copies = new Map<string, string>();
  for (const [path, filter] of Object.entries(SETTINGS_FILTERS)) {
    const text = readText(getDefaultLocation(path, paths.home, env));
    if (text) copies.set(path, filter(text));
  }

  const gitSettings = new Map(readGlobalGitConfig(env, paths.home).settings);
  for (const [name, key] of Object.entries(GIT_PATTERN_FILES)) {
    const path = join('.config/git', name);
    const location = gitSettings.get(key) ?? getDefaultLocation(path, paths.home, env);
    const text = readText(expandHome(location, paths.home));
    if (text) copies.set(path, text);
  }
  const kept = [...gitSettings].filter(([key]) => GIT_SETTING.test(key));
  // The LFS filter stores each file that it reads, by default in the read-only git directory.
  kept.push(['lfs.storage', join(agentHome, '.cache/git-lfs')]);
  return copies.set('.config/git/config', kept.map(formatGitSetting).join(''));
}

function formatGitSetting([key, value]: readonly [string, string]): string {
  const [section, ...names] = key.split('.');
  const header = names.length > 1 ? `${section} "${names[0]}"` : section;
  return `[${header}]\n\t${names.at(-1)} = ${JSON.stringify(value || 'true')}\n`;
}

function keepLines(pattern: RegExp): Filter {
  return (text) =>
    text
      .split(/(?<=\n)/)
      .filter((line) => pattern.test(line) && !hasSecretSetting(line))
      .join('');
}

/** Keeps the entries of these TOML tables, except any that holds a credential. */
function keepTables(names: readonly string[]): Filter {
  return (text) => {
    // The tool reports a syntax error on the host. Other tools must not fail for it.
    const settings = tryCall(() => parse(text) as CodexConfig) ?? {};
    const tables = Object.entries(settings).filter(([name]) => names.includes(name));
    const omitSecrets = (table: CodexConfig): CodexConfig =>
      filterConfig(table, (key) => !hasSecretSetting(stringify({ [key]: table[key] })));
    const kept = tables.map(([name, table]) => [name, omitSecrets(getTable(table))]);
    return stringify(Object.fromEntries(kept));
  };
}
