import { accessSync, chmodSync, constants, mkdirSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { CodexError, getErrorMessage } from '../errors.ts';
import { formatPaths } from '../grant/scan/quarantine.ts';
import { runGit } from '../util/git.ts';
import { findRefusedPaths } from '../util/paths.ts';
import { ignore } from '../util/promises.ts';
import { Baseline } from './baseline.ts';
import { formatPatch } from './format-patch.ts';
import { type Checkout, locateCheckout } from './git.ts';
import { mountOverlay, type OverlayMount } from './overlay-mount.ts';
import { describeChanges } from './protected-changes.ts';
import type { Change, Changes } from './types.ts';
import { walkLayer } from './walk-layer.ts';
import { writeChanges } from './write-changes.ts';

export interface LayerOptions {
  readonly workspace: string;
  /** An empty, private directory, which the caller removes. No sandbox may show it. */
  readonly tempDirectory: string;
  readonly bubblewrapPath: string;
  /** Whether the sandbox hides the entry at this absolute path. */
  readonly isHidden: (path: string) => boolean;
  /** Whether a change at this absolute path is protected, whatever its name. */
  readonly isProtected: (path: string) => boolean;
}

/** The upper directory of a thread's overlay, and the changes to the checkout that it stands for. */
export class Layer {
  readonly upper: string;
  readonly #options: LayerOptions;
  readonly #checkout: Checkout;
  readonly #baseline = new Baseline();
  readonly #serialize = pLimit(1);
  #workCount = 0;

  constructor(options: LayerOptions) {
    this.#options = options;
    this.#checkout = locateCheckout(options.workspace);
    this.upper = this.#createUpper(join(options.tempDirectory, 'upper'));
  }

  /** Rejects unless this host can mount the overlay and write a patch. */
  async verify(): Promise<void> {
    const { workspace } = this.#options;
    const createError = (requirement: string, cause: unknown): CodexError =>
      new CodexError(
        'sandbox_unavailable',
        `Option copyOnWrite needs ${requirement} The cause: ${getErrorMessage(cause)}`,
        { cause, parameter: 'copyOnWrite', value: true },
      );
    const mountWritable = async (): Promise<void> => {
      await using mount = await this.#mount(this.upper);
      // The kernel falls back to a read-only mount if it cannot use the work directory.
      accessSync(mount.path, constants.W_OK);
    };
    const [git, overlay] = await Promise.allSettled([runGit(['--version']), mountWritable()]);
    if (git.status === 'rejected') throw createError('git on PATH. Install git.', git.reason);
    if (overlay.status === 'fulfilled') return;
    throw createError(
      `an overlay mount on ${workspace}, which takes Linux 5.11 or later, no other mount inside cwd, and a temporary directory (${tmpdir()}) that is neither an overlay nor NFS. In a container, set TMPDIR to a volume.`,
      overlay.reason,
    );
  }

  /** Called before a turn or a command, which `endWork` must follow. */
  beginWork(): void {
    this.#workCount++;
    this.#baseline.markWorkStart();
  }

  /** Saves the originals of new changes. A failure is reported when the changes are asked for. */
  async endWork(): Promise<void> {
    this.#workCount--;
    await this.#serialize(() => this.#listChanges()).catch(ignore);
  }

  getChanges(signal?: AbortSignal): Promise<Changes> {
    return this.#serialize(async () => {
      const changes = await this.#listChanges(signal);
      return {
        files: describeChanges(changes, this.#checkout, this.#options.isProtected),
        patch: await formatPatch(changes, this.#checkout, { ...this.#options, signal }),
      };
    });
  }

  applyChanges(allowProtected: readonly string[], signal?: AbortSignal): Promise<void> {
    return this.#serialize(async () => {
      const changes = await this.#listChanges(signal);
      const files = describeChanges(changes, this.#checkout, this.#options.isProtected);
      const refused = findRefusedPaths(files, allowProtected);
      if (refused.length > 0) {
        throw new CodexError(
          'protected_path',
          `The changes include protected paths, so nothing was applied: ${formatPaths(refused)}. Review them, and list each in allowProtected.`,
          { parameter: 'allowProtected', value: refused },
        );
      }
      signal?.throwIfAborted();
      writeChanges(this.#checkout.workspace, changes);
      this.#baseline.markApplied(changes);
    });
  }

  /** Creates, in `parent`, an upper directory that holds the patch and nothing else of the agent's. */
  createPatchedUpper(parent: string, signal?: AbortSignal): Promise<string> {
    return this.#serialize(async () => {
      const changes = await this.#listChanges(signal);
      const upper = this.#createUpper(join(parent, 'upper'));
      await using mount = await this.#mount(upper);
      writeChanges(mount.path, changes);
      return upper;
    });
  }

  async #listChanges(signal?: AbortSignal): Promise<Change[]> {
    const wasIdle = this.#workCount === 0;
    const options = { ...this.#options, checkout: this.#checkout, upper: this.upper, signal };
    const changes = await this.#baseline.listChanges((visitor) =>
      walkLayer({ ...options, ...visitor }),
    );
    if (wasIdle && this.#workCount === 0) this.#baseline.markWorkListed();
    return changes;
  }

  /** The root of an overlay has the mode of its upper directory. */
  #createUpper(path: string): string {
    mkdirSync(path);
    chmodSync(path, statSync(this.#options.workspace).mode | 0o700);
    return path;
  }

  #mount(upper: string): Promise<OverlayMount> {
    return mountOverlay({
      ...this.#options,
      lower: this.#options.workspace,
      upper,
      isWritable: true,
    });
  }
}
