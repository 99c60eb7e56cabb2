import { homedir } from 'node:os';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import {
  getFutureRealPath,
  getOutermostPaths,
  getRealPath,
  isWithin,
  isWithinAny,
} from '../../util/paths.ts';
import { getStats, tracePath } from '../../util/trace-path.ts';
import { openAlternates, openGitDirectory } from '../toolchain/git-directories.ts';
import { ImpliedPaths } from '../toolchain/implied-paths.ts';
import {
  getPathDirectories,
  linkPatchTool,
  prepareToolchain,
  type ToolMounts,
} from '../toolchain/toolchain.ts';
import { createFieldError, createGrantError, type GrantFields } from '../validate-grant.ts';
import { assertCacheDirectory, linkCaches } from './cache.ts';
import { GrantMonitor, type Restrictions } from './grant-monitor.ts';
import { findHoistedModules, findModuleDirectories, readInstructions } from './workspace.ts';

/** What a grant needs to know of the machine. */
export interface Host {
  readonly env: NodeJS.ProcessEnv;
  readonly codexHome: string;
  /** The runtime's own files, which start every sandbox. */
  readonly runtimeRoot: string;
}

/** A thread's private directories. */
export interface Scratch {
  /** Writable: the agent's home and temporary directory. */
  readonly temp: string;
  /** Read-only: messages that were too large to go inline. */
  readonly inbox: string;
}

/** A grant, with every path real and every environment variable's value known. */
export interface ResolvedGrant extends Restrictions {
  readonly workspace: string;
  readonly codexHome: string;
  readonly temp: string;
  readonly inbox: string;
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** What commands see by default; none of it is secret. */
  readonly baseEnv: Readonly<Record<string, string>>;
  readonly grantedEnv: Readonly<Record<string, string>>;
  readonly network: readonly string[];
  /** The text of the checkout's `AGENTS.md` files, if it is trusted. */
  readonly instructions: readonly string[];
  readonly trustsWorkspace: boolean;
  /** Host directories whose writes go to a layer that is discarded with the thread. */
  readonly cache: readonly string[];
  /** The `node_modules` directories, in which tools keep caches. */
  readonly moduleDirectories: readonly string[];
  readonly toolMounts?: ToolMounts;
  /** With `copyOnWrite`: the directory that takes the workspace's writes, and `grant.write`. */
  readonly layer?: { readonly upper: string; readonly roots: readonly string[] };
}

/** A resolved grant, with the monitor that keeps its restrictions current. */
export interface MonitoredGrant extends ResolvedGrant {
  readonly monitor: GrantMonitor;
}

/** Scans the granted directories. It changes nothing in them, and creates no missing one. */
export async function resolveGrant(
  grant: GrantFields,
  workspace: string,
  { temp, inbox }: Scratch,
  host: Host,
): Promise<MonitoredGrant> {
  const home = getFutureRealPath(resolve(host.env.HOME ?? homedir()));
  const codexHome = getFutureRealPath(host.codexHome);
  if (isWithin(home, workspace) || isWithin(workspace, codexHome)) {
    throw createGrantError(
      `cwd ${workspace} would show the agent your home directory or Codex's. Set cwd to a project's directory.`,
      { parameter: 'cwd', value: workspace },
    );
  }

  const resolvePaths = (field: 'read' | 'write' | 'readOnly' | 'deny' | 'cache'): string[] =>
    (grant[field] ?? []).map((path) => resolveRoot(field, path, workspace, codexHome));
  const named = resolvePaths('read');
  const denied = resolvePaths('deny');
  const namedWrite = resolvePaths('write');
  const write = getOutermostPaths(namedWrite);
  const hostPrograms = [host.runtimeRoot, ...getPathDirectories(host.env)];
  assertTempExcluded('grant.write', write, dirname(dirname(temp)));
  assertTempExcluded('cwd', [workspace], dirname(dirname(temp)));
  for (const root of write) assertWritableRoot(root, hostPrograms, host.runtimeRoot);

  const readOnly = resolvePaths('readOnly');
  const overlap = namedWrite.find((path) => isWithinAny(path, readOnly));
  if (overlap) {
    const message = `${overlap} is in grant.write, and also in grant.readOnly or a directory that it names. Remove it from one of them.`;
    throw createGrantError(message, { parameter: 'grant.readOnly', value: overlap });
  }
  const cache = getOutermostPaths(resolvePaths('cache'));
  for (const path of cache) assertCacheDirectory(path, [workspace, home, temp, ...write]);

  const paths = new ImpliedPaths(home, [workspace, codexHome, ...write, ...denied]);
  for (const path of [...(grant.read ?? []), ...(grant.write ?? []), ...(grant.cache ?? [])])
    paths.addSymlinks(tracePath(resolve(workspace, path)));
  const toolchain = prepareToolchain(paths, host.env, temp);
  const git = openGitDirectory(paths, workspace);
  await openAlternates(paths, git ?? join(workspace, '.git'));
  const implied = [...paths.read, ...findHoistedModules(workspace)];
  const read = getOutermostPaths([
    workspace,
    inbox,
    host.runtimeRoot,
    ...named,
    ...cache,
    ...implied.filter((path) => !isWithin(path, codexHome)),
  ]);

  const monitor = new GrantMonitor({
    workspace,
    read: named,
    cache,
    write: namedWrite,
    deny: [codexHome, ...denied, ...toolchain.credentials.filter((file) => !named.includes(file))],
    readOnly: [inbox, ...hostPrograms, ...readOnly],
    commonGitDirectory: git,
    home,
    temp,
    env: host.env,
  });
  const restrictions = await monitor.refresh();

  const patchTool = linkPatchTool(join(inbox, '.bin'), host.runtimeRoot);
  const PATH = [...getPathDirectories(host.env), patchTool].join(delimiter);
  // Cargo cannot build at all without a writable target directory.
  const cargo = !isWithinAny(join(workspace, 'target'), write) && {
    CARGO_TARGET_DIR: join(temp, 'target'),
  };
  return {
    workspace,
    codexHome,
    temp,
    inbox,
    read,
    write,
    ...restrictions,
    monitor,
    baseEnv: {
      ...linkCaches(cache, host.env, home, temp),
      ...toolchain.env,
      ...cargo,
      // mise asks before it loads a project's settings, which can only act inside the sandbox.
      MISE_TRUSTED_CONFIG_PATHS: workspace,
      PATH,
      HOME: temp,
      TMPDIR: temp,
    },
    grantedEnv: resolveEnvironment(grant.env ?? [], host.env),
    network: grant.network ?? [],
    instructions: grant.trustWorkspace ? readInstructions(workspace) : [],
    trustsWorkspace: grant.trustWorkspace ?? false,
    cache,
    moduleDirectories: findModuleDirectories(workspace, write),
    toolMounts: toolchain.mounts,
  };
}

function resolveRoot(field: string, path: string, workspace: string, codexHome: string): string {
  const absolutePath = resolve(workspace, path);
  const realPath = getFutureRealPath(absolutePath);
  const createError = (problem: string): Error =>
    createFieldError(field, `${JSON.stringify(path)} ${problem}`, path);

  if (field !== 'write' && !getRealPath(realPath))
    throw createError('does not exist. Check its spelling, or leave it out.');
  if (field === 'readOnly' && realPath !== absolutePath) {
    throw createError(
      `goes through a symlink, which the agent could replace. Name ${realPath}, or the directory that holds the symlink.`,
    );
  }
  if (field === 'deny') {
    if (isWithin(workspace, realPath))
      throw createError("would hide the whole workspace. Use grant: 'none' for that.");
    return realPath;
  }
  // A symlink in the workspace is the checkout's or an earlier agent's, not the caller's.
  const viaWorkspace = !isAbsolute(path) || isWithin(absolutePath, workspace);
  if (viaWorkspace && realPath !== absolutePath && !isWithin(realPath, workspace)) {
    throw createError(
      `leaves the workspace through a symlink. If you mean ${realPath}, name that path.`,
    );
  }
  if (isWithin(realPath, codexHome))
    throw createError("is in Codex's home directory, which no grant opens.");
  return realPath;
}

/** An agent could read the messages of other threads there, or change their mounts. */
function assertTempExcluded(parameter: string, roots: readonly string[], systemTemp: string): void {
  const root = roots.find((path) => isWithin(systemTemp, path));
  if (!root) return;
  throw createGrantError(
    `${parameter}: ${root} includes ${systemTemp}, which holds every thread's private directories. Name a subdirectory, or set TMPDIR to another directory.`,
    { parameter, value: root },
  );
}

function assertWritableRoot(root: string, hostPrograms: string[], runtimeRoot: string): void {
  if (hostPrograms.includes(root) || isWithin(root, runtimeRoot)) {
    const problem = `Codex runs programs from ${root} outside the sandbox. Take it off PATH, or name another directory.`;
    throw createFieldError('write', problem, root);
  }
  const stats = getStats(root);
  if (stats && !stats.isDirectory() && !stats.isFile())
    throw createFieldError('write', `${root} is neither a directory nor a regular file.`, root);
}

function resolveEnvironment(
  granted: NonNullable<GrantFields['env']>,
  env: NodeJS.ProcessEnv,
): Record<string, string> {
  if (!Array.isArray(granted)) return granted as Record<string, string>;
  return Object.fromEntries(
    granted.flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]]])),
  );
}

/** The sandbox follows a root that has since become a symlink, and would grant its target. */
export function checkRoots({ read, write }: ResolvedGrant): void {
  const moved = [...read, ...write].find((path) => (getRealPath(path) ?? path) !== path);
  if (moved) throw createMovedRootError(moved);
}

export function createMovedRootError(path: string): Error {
  const message = `${path} has become a symlink since the thread started. Restore it, or start a new thread.`;
  return createGrantError(message, { parameter: 'grant', value: path });
}
