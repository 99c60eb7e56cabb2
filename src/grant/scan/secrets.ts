import { constants } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { getRealPath, isWithinAny, listEntries, readSmallFile } from '../../util/paths.ts';
import { getStats, getVersion, tracePath } from '../../util/trace-path.ts';
import { holdsCredential, isEnvFile } from './credential-files.ts';
import { findCheckoutRoot, findUnchangedFiles } from './git.ts';

/** Listing `/etc` takes milliseconds, so threads share the result for this long. */
const SYSTEM_SCAN_TTL_MS = 60_000;
let systemScan: { paths: string[]; expiresAt: number } | undefined;

/** Every command sees `/etc`. If it runs as root, it would also read what only root may. */
export function findSystemSecrets(): string[] {
  if (process.getuid?.() !== 0) return [];
  if (!systemScan || systemScan.expiresAt < Date.now()) {
    const paths = findPrivateEntries(getRealPath('/etc') ?? '/etc');
    systemScan = { paths, expiresAt: Date.now() + SYSTEM_SCAN_TTL_MS };
  }
  return systemScan.paths;
}

/** The outermost entries below `directory` that have content and that other users cannot read. */
export function findPrivateEntries(directory: string): string[] {
  return listEntries(directory).flatMap((entry) => {
    const path = join(directory, entry.name);
    const stats = entry.isSymbolicLink() ? undefined : getStats(path);
    if (!stats || (stats.isFile() && stats.size === 0)) return [];
    if (!(stats.mode & constants.S_IROTH)) return [path];
    return stats.isDirectory() ? findPrivateEntries(path) : [];
  });
}

/** Decides which candidate files to hide. Each version of a file is examined once. */
export class SecretClassifier {
  readonly #granted: readonly string[];
  /** By the candidate's path. */
  readonly #verdicts = new Map<string, { version: string; isSecret: boolean }>();

  /** Only files in `granted` are hidden: a symlink named `.env` must not hide a system file. */
  constructor(granted: readonly string[]) {
    this.#granted = granted;
  }

  /** The real paths of the candidates that hold a credential. */
  async findSecrets(candidates: readonly string[]): Promise<string[]> {
    const files = candidates.flatMap((path) => {
      const { realPath, stats } = tracePath(path);
      if (!stats || stats.isDirectory() || !isWithinAny(realPath, this.#granted)) return [];
      return { path, realPath, version: getVersion(stats) };
    });
    const changed = files.filter(
      ({ path, version }) => this.#verdicts.get(path)?.version !== version,
    );
    const credentials = changed.filter(({ path, realPath }) =>
      holdsCredential(path, () => readSmallFile(realPath)?.toString()),
    );
    const secrets = new Set(credentials.map(({ realPath }) => realPath));
    for (const path of await this.#findCommitted([...secrets])) secrets.delete(path);
    for (const { path, realPath, version } of changed)
      this.#verdicts.set(path, { version, isSecret: secrets.has(realPath) });
    return files.flatMap(({ path, realPath }) =>
      this.#verdicts.get(path)?.isSecret ? realPath : [],
    );
  }

  /** The files that git holds unchanged, such as a test's key. They are part of the source. */
  async #findCommitted(files: readonly string[]): Promise<string[]> {
    const committed: string[][] = [];
    for (const [checkout, members] of Map.groupBy(files, (file) =>
      findCheckoutRoot(dirname(file)),
    )) {
      if (!getRealPath(`${checkout}/.git`)) continue;
      // No test needs a `.env` file, so it stays hidden unless `git show` would print it anyway.
      const isVisible = isWithinAny(checkout, this.#granted);
      const eligible = members.filter((file) => isVisible || !isEnvFile(basename(file)));
      if (eligible.length > 0) committed.push(await findUnchangedFiles(checkout, eligible));
    }
    return committed.flat();
  }
}
