import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { CodexError } from '../errors.ts';

/** The native Codex program. */
export interface Binary {
  readonly path: string;
  /** The path that the sandbox must mount to run it: its package directory, or the file alone. */
  readonly root: string;
}

/** Finds the pinned binary, or the one at `codexPath`. `PATH` is never searched. */
export function findBinary(codexPath?: string): Binary {
  const path =
    codexPath === undefined ? resolvePackagedBinary(import.meta.url) : resolveBinaryPath(codexPath);
  const directory = dirname(dirname(path));
  return { path, root: existsSync(join(directory, 'codex-package.json')) ? directory : path };
}

function resolveBinaryPath(codexPath: string): string {
  if (/\.(cmd|bat|ps1)$/i.test(codexPath) || !existsSync(codexPath)) {
    throw new CodexError(
      'runtime_not_found',
      `codexPath ${JSON.stringify(codexPath)} is not a native program. Give the full path of codex or codex.exe, or remove the option to use the pinned runtime.`,
    );
  }
  const path = realpathSync(codexPath);
  // npm's launcher would cost a second Node process.
  return basename(path) === 'codex.js' ? resolvePackagedBinary(path) : path;
}

function resolvePackagedBinary(importer: string): string {
  const platformPackage = `@openai/codex-${process.platform}-${process.arch}`;
  try {
    // In two steps, because pnpm shows a package only to the one that depends on it.
    const launcher = createRequire(importer).resolve('@openai/codex/package.json');
    const manifest = createRequire(launcher).resolve(`${platformPackage}/package.json`);
    const vendor = join(dirname(manifest), 'vendor');
    const [triple = ''] = readdirSync(vendor);
    const name = process.platform === 'win32' ? 'codex.exe' : 'codex';
    return realpathSync(join(vendor, triple, 'bin', name));
  } catch (cause) {
    throw new CodexError(
      'runtime_not_found',
      `The Codex runtime (${platformPackage}) is not installed. Install again with optional dependencies on. In a bundled app, keep codex-hearsay external and deploy node_modules/@openai/codex* with it (see docs/install.md), or set the codexPath option.`,
      { cause },
    );
  }
}
