import { getUserTexts } from '../input/repair.ts';
import type { UserInput } from '../protocol/index.ts';
import type { Connection } from '../runtime/connection.ts';
import { markForListing } from './storage/listing.ts';

/** What has been sent to a thread: whether anything was, whether it is listed, and which instructions. */
export class HistoryState {
  readonly #isEphemeral: boolean;
  readonly #instructions = new Set<string>();
  #state: 'empty' | 'unlisted' | 'listed';
  #marking: Promise<void> | undefined;

  constructor(state: 'empty' | 'unlisted', isEphemeral = false) {
    this.#state = state;
    this.#isEphemeral = isEphemeral;
  }

  get isEmpty(): boolean {
    return this.#state === 'empty';
  }

  /** Whether the runtime has written the thread to disk, or will for what it was just sent. */
  get isStored(): boolean {
    return !this.isEmpty && !this.#isEphemeral;
  }

  /** The texts that the caller sent as instructions through this session. Stored ones never count. */
  get instructions(): string[] {
    return [...this.#instructions];
  }

  recordInstruction(items: readonly UserInput[]): void {
    for (const text of items.flatMap(getUserTexts)) this.#instructions.add(text);
  }

  /** The runtime itself lists a thread that has had a turn of plain user input. */
  recordUserTurn(): void {
    this.#state = 'listed';
  }

  /** Any other input needs a listing marker, which is stored in the background. */
  recordInjection(connection: Connection, threadId: string, getPreview: () => string): void {
    if (this.#state === 'listed') return;
    this.#state = 'listed';
    if (this.#isEphemeral) return;
    this.#marking = markForListing(connection, threadId, getPreview()).catch(() => {
      this.#state = 'unlisted'; // The next turn tries again.
    });
  }

  async waitForMarker(): Promise<void> {
    await this.#marking;
  }
}
