import { toThreadItems } from '../../input/responses.ts';
import type { ThreadItem } from '../../protocol/index.ts';
import type { TurnEvent } from '../event-buffer.ts';
import type { OutgoingInput } from './outgoing-input.ts';
import { type DeliveryEvent, type DeliveryState, reduceDelivery } from './state.ts';

/** Items whose start does not show that the model was called. */
const NON_MODEL_ITEMS = new Set<ThreadItem['type']>([
  'userMessage',
  'hookPrompt',
  'functionCallOutput',
]);

/** Receipts come in the order of sending, and each belongs to one sender. */
const claimedReceipts = new WeakSet<ThreadItem>();

/** Collects a turn's items, and feeds its events to the delivery state machine. */
export class TurnTranscript {
  readonly #items: ThreadItem[];
  /** The name of the native message whose receipt is expected. */
  readonly #toolName: string | undefined;
  #delivery: DeliveryState;
  #responseCount = 0;
  #isCompleted = false;
  /** A response that broke off reports no usage, but its tool calls may have run. */
  #wasRetried = false;

  constructor({ injected, toolOutput }: OutgoingInput, delivery: DeliveryState) {
    this.#items = toThreadItems(injected);
    this.#toolName = toolOutput?.name;
    this.#delivery = delivery;
  }

  get items(): readonly ThreadItem[] {
    return this.#items;
  }

  get delivery(): DeliveryState {
    return this.#delivery;
  }

  /**
   * A tool call is always followed by another model response. The items are no proof: a command that
   * the sandbox refuses leaves none, even if it has already written a file.
   */
  get mayHaveCalledTool(): boolean {
    const hasToolItem = this.#items.some(
      ({ type }) => type === 'commandExecution' || type === 'fileChange',
    );
    return hasToolItem || !this.#isCompleted || this.#responseCount !== 1 || this.#wasRetried;
  }

  dispatch(event: DeliveryEvent): void {
    this.#delivery = reduceDelivery(this.#delivery, event);
  }

  record({ method, params }: TurnEvent): void {
    if (method === 'turn/completed') {
      this.#isCompleted = params.turn.status === 'completed';
      this.dispatch({ type: 'turnEnded', status: params.turn.status });
    }
    if (method === 'item/started' && !NON_MODEL_ITEMS.has(params.item.type)) {
      const isCompaction = params.item.type === 'contextCompaction';
      this.dispatch({ type: isCompaction ? 'compactionStarted' : 'modelResponded' });
    }
    if (method === 'error') this.#wasRetried = true;
    if (method === 'item/completed') this.#addItem(params.item);
    if (method === 'thread/tokenUsage/updated') {
      this.#responseCount++;
      this.dispatch({ type: 'usageReported', outputTokens: params.tokenUsage.last.outputTokens });
    }
  }

  #addItem(item: ThreadItem): void {
    this.#items.push(item);
    if (item.type === 'contextCompaction') this.dispatch({ type: 'compactionCompleted' });
    const isReceipt = item.type === 'functionCallOutput' && item.name === this.#toolName;
    if (!isReceipt || this.#delivery.kind !== 'accepted' || claimedReceipts.has(item)) return;
    claimedReceipts.add(item);
    this.dispatch({ type: 'messageRecorded' });
  }
}
