/** Finds the files through which a repository makes the user's own git run a program. */

import { basename, dirname, join } from 'node:path';
import { splitWords } from '../../../util/lines.ts';
import { isWithin, listEntries } from '../../../util/paths.ts';
import { appendPath, tracePath } from '../../../util/trace-path.ts';
import { isHookManagerFile } from '../auto-loaded.ts';
import type { Repository } from '../git.ts';
import { expandHome, type GitConfig, readGitConfig } from '../git-config.ts';
import { followScripts } from './follow-scripts.ts';
import { findScriptReferences } from './script-references.ts';

/** The keys in git-config(1) and git-lfs-config(5) whose value is a program or a shell command. */
const COMMAND_KEY = new RegExp(
  [
    '^(alias|pager)\\.',
    '^(difftool|mergetool|browser|man|lfs\\.customtransfer)\\..*\\.path$',
    '(cmd|command|program|editor|pager|helper|hook|askpass|uploadpack|receivepack)$',
    '\\.(fsmonitor|gitproxy|clean|smudge|process|external|textconv|driver|difffilter)$',
    '^(submodule\\..*\\.update|imap\\.tunnel|sendemail\\.(.*\\.)?smtpserver|instaweb\\.httpd)$',
  ].join('|'),
  's',
);

/** From githooks(5). */
const HOOK_NAMES = splitWords(
  `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
  commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update
  proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc
  post-rewrite sendemail-validate fsmonitor-watchman post-index-change`,
);

/**
 * The git directories and configuration files of `repository`, its hook directories, and the scripts
 * that its settings and hooks run, directly or through other shell scripts. They may not exist yet.
 */
export function findGitReferences(
  repository: Repository,
  globalConfig: GitConfig,
  workspace: string,
  home: string,
): string[] {
  const { worktree, gitDirectory, commonDirectory, configFiles } = repository;
  const config = readGitConfig(configFiles, home);
  const settings = [...globalConfig.settings, ...config.settings];
  const getPaths = (expectedKey: string, base: string): string[] =>
    settings.flatMap(([key, value]) =>
      key === expectedKey && value ? appendPath(base, expandHome(value, home)) : [],
    );
  const references = new Set([gitDirectory, commonDirectory, ...config.files]);

  for (const cwd of new Set([worktree, ...getPaths('core.worktree', gitDirectory)])) {
    const hookDirectories = [
      appendPath(commonDirectory, 'hooks'),
      ...getPaths('init.templatedir', cwd).map((path) => appendPath(path, 'hooks')),
      // Husky's stub in `DIRECTORY/_` runs the hook of the same name in `DIRECTORY`.
      ...getPaths('core.hookspath', cwd).flatMap((path) =>
        basename(path) === '_' ? [path, dirname(path)] : path,
      ),
    ];
    const hooks = new Set([
      ...hookDirectories.flatMap((directory) => listHooks(directory, workspace)),
      ...listEntries(cwd).flatMap(({ name }) => (isHookManagerFile(name) ? join(cwd, name) : [])),
    ]);
    const scripts = [...hooks];
    const context = { cwd, home, directories: [gitDirectory] };
    for (const [key, value] of settings) {
      if (!COMMAND_KEY.test(key) && !value.startsWith('ext::')) continue;
      const command = value.replace(/^(!|ext::)/, '');
      scripts.push(...findScriptReferences(command, context));
      // Some keys take a path that no shell splits.
      if (tracePath(appendPath(cwd, command)).stats?.isFile())
        scripts.push(appendPath(cwd, command));
    }

    for (const path of followScripts(scripts, context, hooks)) references.add(path);
    for (const path of [...hookDirectories, ...getPaths('init.templatedir', cwd)])
      references.add(path);
  }
  return [...references];
}

function listHooks(directory: string, workspace: string): string[] {
  const { realPath } = tracePath(directory);
  // A directory that holds the workspace cannot be read-only, so each hook is protected by name.
  const names = isWithin(workspace, realPath)
    ? HOOK_NAMES
    : listEntries(realPath).flatMap((entry) =>
        entry.isDirectory() || entry.name.endsWith('.sample') ? [] : entry.name,
      );
  return names.map((name) => appendPath(directory, name));
}
