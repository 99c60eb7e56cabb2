import type { CallOptions } from '../util/timeout.ts';

/** One file that the agent added, modified or deleted. */
export interface ChangedFile {
  /** Relative to `cwd`. In a name that is not UTF-8, byte 0xNN is the lone surrogate U+DCNN. */
  readonly path: string;
  /** `'modified'` includes a change of mode, and a file that became a symlink. */
  readonly status: 'added' | 'modified' | 'deleted';
  /**
   * Whether the path configures automation or instructs an agent, as a CI workflow does, or is a
   * symlink that leaves the workspace.
   */
  readonly isProtected: boolean;
}

/** What a `copyOnWrite` thread has changed. Paths that the checkout ignores are left out. */
export interface Changes {
  /** Sorted by path, as in `patch`. */
  readonly files: readonly ChangedFile[];
  /** A binary-safe patch for `git apply`. Its paths are relative to the repository's root. */
  readonly patch: Uint8Array;
}

/** Options for `thread.applyChanges`. */
export interface ApplyOptions extends CallOptions {
  /**
   * The protected files that may change, each by its `path`.
   * @example { allowProtected: ['.github/workflows/ci.yml'] }
   */
  allowProtected?: readonly string[];
}

/** What git stores of a file. A symlink's content is its target. */
export interface FileState {
  readonly mode: '100644' | '100755' | '120000';
  readonly content: Buffer;
}

/** A difference between the checkout and the agent's view. `undefined` means no file. */
export interface Change {
  readonly path: string;
  readonly before: FileState | undefined;
  readonly after: FileState | undefined;
  /** The host changed the file while the agent worked, so the agent may not have seen `before`. */
  readonly isStale: boolean;
}
