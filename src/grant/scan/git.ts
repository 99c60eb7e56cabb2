import { hash } from 'node:crypto';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { runGit } from '../../util/git.ts';
import {
  getPathAndAncestors,
  getRealPath,
  isWithin,
  listEntries,
  readSmallFile,
  readSmallText,
} from '../../util/paths.ts';
import { appendPath, tracePath } from '../../util/trace-path.ts';
import { readGitConfig } from './git-config.ts';

const GIT_TIMEOUT_MS = 10_000;

/** A header or a password, or a URL with one. A user name as long as a token is one too. */
const CREDENTIAL =
  /^[ \t]*(extraheader|password|smtppass|pass|token|oauth-?token)[ \t]*=|\bpassword=[^\s$"\\]|https?:\/\/([^\s/@:]*:[^\s/@]+|[^\s/@]{30,})@/im;

/** The locations of a repository. Only `worktree` is sure to be a real path. */
export interface Repository {
  /** Where git runs hooks and commands. For a bare repository, its git directory. */
  readonly worktree: string;
  readonly gitDirectory: string;
  /** The git directory that linked worktrees share. */
  readonly commonDirectory: string;
  readonly configFiles: readonly string[];
}

const readText = (path: string): string => readSmallText(path).trim();

/** The repository of `worktree`. `gitEntry` is its git directory, or a file that points to that. */
export function locateRepository(worktree: string, gitEntry = join(worktree, '.git')): Repository {
  const pointer = readText(gitEntry).match(/^gitdir: (.+)$/)?.[1];
  const gitDirectory = pointer ? appendPath(worktree, pointer) : gitEntry;
  const common = readText(appendPath(gitDirectory, 'commondir'));
  const commonDirectory = common ? appendPath(gitDirectory, common) : gitDirectory;
  const configFiles = [
    appendPath(commonDirectory, 'config'),
    appendPath(gitDirectory, 'config.worktree'),
  ];
  return { worktree, gitDirectory, commonDirectory, configFiles };
}

/** The main git directory of a linked worktree. */
export function findCommonGitDirectory(workspace: string): string | undefined {
  const own = getRealPath(locateRepository(workspace).gitDirectory);
  if (!own || isWithin(own, workspace) || basename(dirname(own)) !== 'worktrees') return undefined;
  // The checkout controls its `.git` file, so the repository must point back to it.
  const backPointer = readText(join(own, 'gitdir'));
  const isLinked = backPointer && resolve(own, backPointer) === join(workspace, '.git');
  const common = dirname(dirname(own));
  return isLinked && readText(join(common, 'HEAD')) ? common : undefined;
}

/** The real paths of the files of `repository` that hold a token, as a CI checkout leaves them. */
export function findGitCredentials(repository: Repository, home: string): string[] {
  const { worktree, commonDirectory, configFiles } = repository;
  const { files, settings } = readGitConfig(
    [...configFiles, ...findNestedConfigs(commonDirectory)],
    home,
  );
  const stores = settings.flatMap(([key, value]) => {
    const path = key.endsWith('.helper') && value.match(/^store +--file[= ]+["']?([^"']+)/)?.[1];
    return path ? appendPath(worktree, path) : [];
  });
  return [...files, ...stores]
    .filter((file) => CREDENTIAL.test(readText(file)))
    .map((file) => tracePath(file).realPath);
}

/** The configuration files of submodules and linked worktrees, whether or not they are checked out. */
function findNestedConfigs(gitDirectory: string): string[] {
  const directories = ['modules', 'worktrees'].map((name) => appendPath(gitDirectory, name));
  const files: string[] = [];
  for (const directory of directories) {
    const entries = listEntries(directory);
    const isGitDirectory = entries.some(({ name }) => name === 'HEAD');
    for (const entry of entries) {
      const path = appendPath(directory, entry.name);
      if (!entry.isDirectory()) {
        if (/^config(\.worktree)?$/.test(entry.name)) files.push(path);
      } else if (!isGitDirectory || /^(modules|worktrees)$/.test(entry.name))
        directories.push(path);
    }
  }
  return files;
}

/** The output of git, or nothing if it fails. */
export function queryGit(args: readonly string[], input = ''): Promise<string> {
  return runGit(args, AbortSignal.timeout(GIT_TIMEOUT_MS), [input]).then(String, () => '');
}

/** Those of `files` that the index of `checkout` holds byte for byte. */
export async function findUnchangedFiles(
  checkout: string,
  files: readonly string[],
): Promise<string[]> {
  const names = files.map((file) => relative(checkout, file));
  const stdout = await queryGit([
    '--literal-pathspecs',
    '-C',
    checkout,
    'ls-files',
    '-sz',
    '--',
    ...names,
  ]);
  const entries = stdout.matchAll(/\d+ (\w+) 0\t([^\0]+)\0/g);
  const objectIds = new Map(Array.from(entries, ([, objectId, name]) => [name, objectId]));
  return files.filter((file, index) => {
    const objectId = objectIds.get(names[index]);
    const bytes = objectId && readSmallFile(file);
    if (!bytes) return false;
    const blob = Buffer.concat([Buffer.from(`blob ${bytes.length}\0`), bytes]);
    return objectId === hash(objectId.length === 40 ? 'sha1' : 'sha256', blob);
  });
}

/** The nearest directory at or above `directory` that has a `.git`; `directory` if none has. */
export function findCheckoutRoot(directory: string): string {
  const isCheckout = (path: string): boolean => getRealPath(join(path, '.git')) !== undefined;
  return getPathAndAncestors(directory).find(isCheckout) ?? directory;
}
