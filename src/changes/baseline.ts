import { encodePath, getAncestors } from '../util/paths.ts';
import { getVersion } from '../util/trace-path.ts';
import { type FileEntry, isSameFile, isSameState, readFileState } from './file-state.ts';
import { createLimitError, MAX_CONTENT_BYTES, MAX_FILE_COUNT } from './limits.ts';
import type { Change, FileState } from './types.ts';
import type { LayerEntry, LayerVisitor } from './walk-layer.ts';

/** What is known of the host's file at a path of the layer. */
type Original =
  /** The layer's copy, at `agentVersion`, was equal to the host's file, at `hostVersion`. */
  | { readonly kind: 'equal'; readonly hostVersion: string; readonly agentVersion: string }
  | { readonly kind: 'saved'; readonly state: FileState | undefined; readonly isStale: boolean };

/**
 * The checkout's files as they were when the agent first changed them. The checkout is live below
 * the overlay, so a comparison with its current state would undo the host's later edits.
 */
export class Baseline {
  #originals = new Map<string, Original>();
  #opaquePaths = new Set<string>();
  /** When the earliest work began that no listing has covered. */
  #workStartMs: number | undefined;

  /** Called before a turn or a command that can write to the layer. */
  markWorkStart(): void {
    // `Date.now` rounds down, and a file's timestamp does not.
    this.#workStartMs ??= Date.now() + 1;
  }

  /** Called once a listing has covered all work. */
  markWorkListed(): void {
    this.#workStartMs = undefined;
  }

  /** Called once the changes are in the checkout, which is then the base of later ones. */
  markApplied(changes: readonly Change[]): void {
    for (const { path, after } of changes)
      this.#originals.set(path, { kind: 'saved', state: after, isStale: false });
  }

  /** Lists the changes, sorted as git sorts them, and saves the original of each new one. */
  async listChanges(walk: (visitor: LayerVisitor) => Promise<void>): Promise<Change[]> {
    const originals = new Map<string, Original>();
    const opaquePaths = new Set<string>();
    const changes: Change[] = [];
    let contentBytes = 0;

    const onEntry = ({ path, hostFile, agentFile, isInLayer }: LayerEntry): void => {
      let original = this.#originals.get(path);
      // The host made this file after the agent replaced its directory, so the agent never saw it.
      const isUnseen =
        !original && getAncestors(path).some((ancestor) => this.#opaquePaths.has(ancestor));
      if (isUnseen && !isInLayer) return;

      const [hostVersion, agentVersion] = [getFileVersion(hostFile), getFileVersion(agentFile)];
      if (original?.kind === 'equal' && original.agentVersion === agentVersion) {
        return void originals.set(path, original);
      }
      if (original?.kind !== 'saved' && isSameFile(hostFile, agentFile)) {
        return void originals.set(path, { kind: 'equal', hostVersion, agentVersion });
      }

      const beforeBytes =
        original?.kind === 'saved' ? original.state?.content.length : hostFile?.stats.size;
      const entryBytes = (beforeBytes ?? 0) + (agentFile?.stats.size ?? 0);
      if (contentBytes + entryBytes > MAX_CONTENT_BYTES) {
        throw createLimitError(`${MAX_CONTENT_BYTES / 2 ** 20} MiB of old and new content`, path);
      }
      if (original?.kind !== 'saved') {
        const isStale = original
          ? original.hostVersion !== hostVersion
          : this.#isNew(hostFile, isUnseen);
        original = { kind: 'saved', state: hostFile && readFileState(hostFile), isStale };
      }
      originals.set(path, original);
      const after = agentFile && readFileState(agentFile);
      if (isSameState(original.state, after)) return;
      contentBytes += entryBytes;
      changes.push({ path, before: original.state, after, isStale: original.isStale });
      if (changes.length > MAX_FILE_COUNT) throw createLimitError(`${MAX_FILE_COUNT} files`, path);
    };
    await walk({ onEntry, onOpaquePath: (path) => opaquePaths.add(path) });

    this.#originals = originals;
    this.#opaquePaths = opaquePaths;
    return changes
      .map((change) => ({ change, key: Buffer.from(encodePath(change.path)) }))
      .sort((first, second) => first.key.compare(second.key))
      .map(({ change }) => change);
  }

  /** Whether the host's file is newer than what the agent can have based its change on. */
  #isNew(hostFile: FileEntry | undefined, isUnseen: boolean): boolean {
    if (!hostFile) return false;
    return isUnseen || hostFile.stats.ctimeMs >= (this.#workStartMs ?? Number.POSITIVE_INFINITY);
  }
}

function getFileVersion(file: FileEntry | undefined): string {
  return file ? getVersion(file.stats) : 'absent';
}
