import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { findCheckoutRoot, locateRepository } from '../grant/scan/git.ts';
import { readGitConfig } from '../grant/scan/git-config.ts';
import { createTempDirectory, removeTempDirectory } from '../util/temp-directory.ts';

/** What one operation on a layer needs to run git. */
export interface GitContext {
  /** A private directory for temporary repositories. */
  readonly tempDirectory: string;
  readonly signal?: AbortSignal;
}

/** An empty bare repository, removed on disposal. Running `git init` would cost another process. */
export function createTempRepository(
  parent: string,
  usesSha256 = false,
): { readonly path: string } & AsyncDisposable {
  const path = createTempDirectory(parent);
  for (const name of ['objects', 'refs', 'info']) mkdirSync(join(path, name));
  writeFileSync(join(path, 'HEAD'), 'ref: refs/heads/unborn\n');
  const format = '[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n';
  writeFileSync(join(path, 'config'), usesSha256 ? format : '');
  return { path, [Symbol.asyncDispose]: () => removeTempDirectory(path) };
}

/** Where a workspace is in its repository. Outside a repository it is its own `root`. */
export interface Checkout {
  readonly workspace: string;
  readonly root: string;
  /** The path from `root` to `workspace`, with a trailing slash unless it is empty. */
  readonly prefix: string;
  readonly usesSha256: boolean;
}

export function locateCheckout(workspace: string): Checkout {
  const root = findCheckoutRoot(workspace);
  const { settings } = readGitConfig(locateRepository(root).configFiles, root);
  return {
    workspace,
    root,
    prefix: root === workspace ? '' : `${relative(root, workspace)}/`,
    usesSha256: new Map(settings).get('extensions.objectformat') === 'sha256',
  };
}
