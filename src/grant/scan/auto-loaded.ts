/**
 * The names that an agent, an editor or a git hook manager loads by itself, at any depth of a
 * checkout. Whoever writes one gives instructions or runs a command outside the sandbox. Names are in
 * lower case, because some file systems ignore case.
 */

import { splitWords } from '../../util/lines.ts';

const AGENT_INSTRUCTIONS = splitWords(
  `agents.md agents.override.md agent.md claude.md claude.local.md gemini.md qwen.md crush.md
  warp.md .rules .cursorrules .windsurfrules .clinerules .roorules .roomodes .goosehints`,
);

const AGENT_SETTINGS = splitWords(
  `.agents .agent .codex .claude .gemini .qwen .cursor .windsurf .roo .factory .cline .goose .amp
  .qoder .aiassistant .copilot .codebuddy .continue .kiro .kilocode .junie .amazonq .augment
  .trae .openhands .opencode opencode.json opencode.jsonc .crush.json crush.json .aider.conf.yml
  .mcp.json`,
);

const EDITOR_SETTINGS = splitWords(
  `.vscode .idea .zed .helix .fleet .devcontainer .devcontainer.json .exrc .nvimrc .nvim.lua
  .lazy.lua .dir-locals.el .dir-locals-2.el .vim .vimrc .lvimrc .neoconf.json .theia`,
);

/** Editors' project files, Roo's rules by mode, and mise, which trusts a file by its path alone. */
const NAME_PATTERN =
  /\.(code-workspace|sublime-project)$|^\.roorules-(?!.*\.quarantined$)|^\.?mise(\.\w+){0,2}\.toml$/;

/** The configuration of pre-commit, prek, Lefthook, lint-staged, Overcommit, simple-git-hooks and Husky. */
const HOOK_MANAGER_FILE =
  /^(\.pre-commit-config\.ya?ml|\.?lefthook(-local)?\.(ya?ml|toml|jsonc?)|\.lintstagedrc(\.(json|ya?ml|[cm]?[jt]s))?|lint-staged\.config\.[cm]?[jt]s|prek\.toml|\.?simple-git-hooks\.(json|c?js)|\.overcommit\.yml|\.huskyrc(\.(json|ya?ml|c?js))?)$/i;

const NAMES = new Set([
  ...[...AGENT_INSTRUCTIONS, ...AGENT_SETTINGS, ...EDITOR_SETTINGS],
  ...['.husky', '.lefthook', '.lefthook-local'],
  // The repositories of Mercurial, Jujutsu and Sapling, whose configuration runs commands as git's does.
  ...['.hg', '.jj', '.sl'],
  // Its configuration can name a credential process.
  '.aws',
]);

/** Directories of which only these entries are loaded. */
export const AUTO_LOADED_CHILDREN: ReadonlyMap<string, readonly string[]> = new Map([
  [
    '.github',
    splitWords(
      'copilot-instructions.md instructions prompts chatmodes agents skills hooks mcp.json',
    ),
  ],
  ['.config', ['mise']],
]);

/** Whether a file or directory with this name is loaded, whatever its parent directory is. */
export function isAutoLoadedName(name: string): boolean {
  const lowerName = name.toLowerCase();
  return NAMES.has(lowerName) || NAME_PATTERN.test(lowerName) || isHookManagerFile(name);
}

/** Whether the file with this name lists commands for a git hook to run. */
export function isHookManagerFile(name: string): boolean {
  return HOOK_MANAGER_FILE.test(name);
}

/** Whether `relativePath` is an auto-loaded file or directory, or is inside one. */
export function isAutoLoadedPath(relativePath: string): boolean {
  const names = relativePath.toLowerCase().split('/');
  return names.some(
    (name, index) =>
      isAutoLoadedName(name) || AUTO_LOADED_CHILDREN.get(names[index - 1] ?? '')?.includes(name),
  );
}
