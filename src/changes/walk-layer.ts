import { dirname, join, relative } from 'node:path';
import { getPathsDownTo } from '../util/paths.ts';
import { Directory } from './directory.ts';
import { type FileEntry, findFile } from './file-state.ts';
import type { Checkout, GitContext } from './git.ts';
import { IgnoreRules } from './ignore-rules.ts';
import { createLimitError, MAX_PATH_BYTES } from './limits.ts';
import { createOpacityProbe } from './overlay-mount.ts';

/** The names that git refuses to store, because some file system takes them for `.git`. */
const GIT_DIRECTORY_NAME = /(^|\\)(\.git|git~1)[. ]*($|[\\:])/i;

/** A path at which the agent's view may differ from the checkout. */
export interface LayerEntry {
  /** Relative to the workspace. */
  readonly path: string;
  readonly hostFile: FileEntry | undefined;
  readonly agentFile: FileEntry | undefined;
  /** If false, the path is only the host's, in a directory that the agent removed. */
  readonly isInLayer: boolean;
}

/** The callbacks of a walk. Paths are relative to the workspace. */
export interface LayerVisitor {
  /** The files of an entry are readable during this call only. */
  readonly onEntry: (entry: LayerEntry) => void;
  /** The agent sees nothing of the host's below `path`, whatever the host puts there. */
  readonly onOpaquePath: (path: string) => void;
}

export interface WalkOptions extends GitContext, LayerVisitor {
  readonly checkout: Checkout;
  readonly upper: string;
  /** The layer can hold the mount point of a hidden file, whose content must stay out of the patch. */
  readonly isHidden: (path: string) => boolean;
  readonly bubblewrapPath: string;
}

/** One directory, on the sides that have it. */
interface DirectoryPair {
  /** The absolute path in the workspace. */
  readonly path: string;
  readonly host: Directory | undefined;
  readonly layer: Directory | undefined;
  /** Whether the agent removed the host's directory or one above it. It may have made a new one. */
  readonly isRemoved: boolean;
  readonly rules: IgnoreRules;
}

/**
 * Visits each path of an overlay's upper directory, and each path of the checkout that it hides,
 * except the ignored ones. It lists a directory of the checkout only if the agent removed it.
 */
export async function walkLayer(options: WalkOptions): Promise<void> {
  const { checkout, upper, isHidden, signal } = options;
  const { workspace } = checkout;
  using layer = new Directory(upper, true);
  if (layer.listNames().length === 0) return;
  using host = new Directory(workspace);
  await using stack = new AsyncDisposableStack();
  const probeOpacity = createOpacityProbe(options, stack);

  const visitDirectory = async (pair: DirectoryPair): Promise<void> => {
    signal?.throwIfAborted();
    const { host, layer, isRemoved, rules } = pair;
    const names = [...(layer?.listNames() ?? []), ...((isRemoved && host?.listNames()) || [])];
    const entries = [...new Set(names)]
      .filter((name) => !GIT_DIRECTORY_NAME.test(name) && !isHidden(join(pair.path, name)))
      .map((name) => {
        const [hostStats, layerStats] = [host?.getStats(name), layer?.getStats(name)];
        const isDirectory = hostStats?.isDirectory() || layerStats?.isDirectory();
        const path = join(pair.path, name);
        const relativePath = relative(workspace, path);
        if (Buffer.byteLength(path) > MAX_PATH_BYTES)
          throw createLimitError(`${MAX_PATH_BYTES} bytes in a path`, relativePath);
        return { name, path, relativePath, hostStats, layerStats, isDirectory };
      });

    if (host) rules.loadDirectory(pair.path);
    const ignoredFiles = await rules.findIgnoredFiles(entries.map(({ path }) => path));
    for (const { name, path, relativePath, hostStats, layerStats } of entries) {
      if (layerStats?.isDirectory() === false) options.onOpaquePath(relativePath);
      const hostFile = hostStats && findFile(host, name, hostStats);
      if (ignoredFiles.has(path) && !(hostFile && (await rules.isTracked(path)))) continue;
      const agentFile = layerStats && findFile(layer, name, layerStats);
      options.onEntry({ path: relativePath, hostFile, agentFile, isInLayer: Boolean(layerStats) });
    }

    const directories = entries.filter(({ isDirectory }) => isDirectory);
    const ignoredDirectories = await rules.findIgnoredDirectories(
      directories.map(({ path }) => path),
    );
    for (const { name, path, relativePath, hostStats, layerStats } of directories) {
      const isOnHost = hostStats?.isDirectory();
      if (ignoredDirectories.has(path) && !(isOnHost && (await rules.isTracked(path)))) continue;
      using hostChild = isOnHost ? host?.openDirectory(name) : undefined;
      using layerChild = layerStats?.isDirectory() ? layer?.openDirectory(name) : undefined;
      await using submoduleRules = hostChild?.getStats('.git') && new IgnoreRules(path, options);
      const isOpaque = isRemoved || !layerChild || (await probeOpacity(relativePath));
      if (isOpaque) options.onOpaquePath(relativePath);
      const sides = { host: hostChild, layer: layerChild };
      await visitDirectory({ path, ...sides, isRemoved: isOpaque, rules: submoduleRules ?? rules });
    }
  };

  const rules = await loadWorkspaceRules(checkout, options, stack);
  await visitDirectory({ path: workspace, host, layer, isRemoved: false, rules });
}

/** If the enclosing repository ignores the whole workspace, only the workspace's own rules apply. */
async function loadWorkspaceRules(
  { root, workspace }: Checkout,
  context: GitContext,
  stack: AsyncDisposableStack,
): Promise<IgnoreRules> {
  const rules = stack.use(new IgnoreRules(root, context));
  for (const path of getPathsDownTo(root, workspace).slice(1)) {
    rules.loadDirectory(dirname(path));
    if ((await rules.findIgnoredDirectories([path])).size > 0) {
      return stack.use(new IgnoreRules(workspace, context));
    }
  }
  return rules;
}
