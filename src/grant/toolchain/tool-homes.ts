/** What tools keep under the user's home directory, which the agent does not share. */
import { join } from 'node:path';
import { isWithin } from '../../util/paths.ts';
import type { ImpliedPaths } from './implied-paths.ts';

interface ToolHome {
  /** The environment variable that moves the directory. */
  readonly variable?: string;
  /** The default location, relative to the home directory. */
  readonly path: string;
  /** The parts that are read-only. */
  readonly read?: readonly string[];
  /** The parts that hold downloaded packages. Writes to them are discarded with the thread. */
  readonly layers?: readonly string[];
  /** The part that holds installation prefixes. */
  readonly collection?: string;
  /** Whether the tool creates lock files or state in the directory itself. */
  readonly isWritten?: boolean;
}

const TOOL_HOMES: readonly ToolHome[] = [
  { variable: 'ASDF_DATA_DIR', path: '.asdf' },
  { variable: 'CARGO_HOME', path: '.cargo', layers: ['registry', 'git'], isWritten: true },
  { variable: 'COREPACK_HOME', path: '.cache/node/corepack', read: ['.'] },
  { variable: 'GOMODCACHE', path: 'go/pkg/mod', layers: ['.'] },
  { variable: 'MISE_DATA_DIR', path: '.local/share/mise', collection: 'installs', isWritten: true },
  { variable: 'PYENV_ROOT', path: '.pyenv' },
  { variable: 'PYTHONUSERBASE', path: '.local' },
  { variable: 'RBENV_ROOT', path: '.rbenv' },
  {
    variable: 'RUSTUP_HOME',
    path: '.rustup',
    read: ['toolchains', 'settings.toml', 'update-hashes'],
  },
  { variable: 'UV_PYTHON_INSTALL_DIR', path: '.local/share/uv/python', collection: '.' },
  { variable: 'VOLTA_HOME', path: '.volta' },
  { path: '.m2/repository', layers: ['.'] },
];

/** The tools' directories that exist on the host. All paths are real. */
export interface ToolHomes {
  /** Each tool keeps the host's path, which build caches use as part of their keys. */
  readonly env: Record<string, string>;
  /** For tools with no such variable: the target of a symlink in the agent's home, by its name. */
  readonly homeSymlinks: Map<string, string>;
  readonly layers: string[];
  readonly collections: string[];
  readonly privateDirectories: string[];
}

/** Opens the parts of each tool's directory that hold programs and packages. */
export function openToolHomes(paths: ImpliedPaths, hostEnv: NodeJS.ProcessEnv): ToolHomes {
  const homes: ToolHomes = {
    ...{ env: {}, homeSymlinks: new Map() },
    ...{ layers: [], collections: [], privateDirectories: [] },
  };
  for (const tool of TOOL_HOMES) {
    const { variable, path, read = [], layers = [], collection } = tool;
    const location =
      (variable && hostEnv[variable]) || getDefaultLocation(path, paths.home, hostEnv);
    if (variable && paths.isUntrusted(location)) homes.env[variable] = location;
    const root = paths.resolve(location)?.realPath;
    if (!root) continue;
    if (variable) homes.env[variable] = root;
    else homes.homeSymlinks.set(path, root);

    const openParts = (parts: readonly string[]): string[] =>
      parts.flatMap((part) => paths.open(join(root, part)) ?? []);
    openParts(read);
    homes.layers.push(...openParts(layers));
    if (collection) homes.collections.push(...openParts([collection]));
    if (tool.isWritten) homes.privateDirectories.push(root);
  }
  return homes;
}

/** Where the host has `path`, which is relative to the home directory unless a variable moves it. */
export function getDefaultLocation(path: string, home: string, env: NodeJS.ProcessEnv): string {
  const bases = Object.entries({
    '.cache': env.XDG_CACHE_HOME,
    '.config': env.XDG_CONFIG_HOME,
    '.local/share': env.XDG_DATA_HOME,
    '.cargo': env.CARGO_HOME,
    go: env.GOPATH?.split(':')[0],
  });
  const [base, location] = bases.find(([name, value]) => value && isWithin(path, name)) ?? [];
  return base && location ? join(location, path.slice(base.length)) : join(home, path);
}
