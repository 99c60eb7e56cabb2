/**
 * What became of a turn's input, as a pure state machine. The reply to `turn/start` is no receipt:
 * input is delivered only once the model responds to a request that held it.
 */
import type { TurnStatus } from '../../protocol/index.ts';
import type { Delivered } from '../../results.ts';

/** How the input travels: as user items, as injected tool outputs, or as the `toolOutput` of `turn/start`. */
export type InputForm = 'user' | 'injected' | 'native';

/** The position of the input on its way to the model. */
export type DeliveryState =
  /** Nothing is in the thread. */
  | { readonly kind: 'unsent' }
  /** A request has left, and no turn is known. A rejection undoes only the first request. */
  | { readonly kind: 'sent'; readonly isFirstRequest: boolean }
  /** A turn has accepted a native message, and has not yet put it into the history. */
  | { readonly kind: 'accepted'; readonly isJoined: boolean }
  /** The input is in the history. `wasCharged`: the latest token count was for a response to it. */
  | {
      readonly kind: 'recorded';
      readonly isJoined: boolean;
      readonly isToolOutput: boolean;
      readonly wasCharged: boolean;
    }
  /** A compaction replaced the message before the model responded to it. */
  | { readonly kind: 'droppedByCompaction' }
  /** The model has responded. */
  | { readonly kind: 'delivered' };

/** An observation that bears on delivery. */
export type DeliveryEvent =
  | { readonly type: 'requestSent' }
  /** The runtime rejected the request in a way that proves that it changed nothing. */
  | { readonly type: 'requestRejected' }
  | { readonly type: 'turnStarted'; readonly form: InputForm; readonly isJoined: boolean }
  | { readonly type: 'messageRecorded' }
  | { readonly type: 'modelResponded' }
  | { readonly type: 'usageReported'; readonly outputTokens: number }
  | { readonly type: 'compactionStarted' }
  | { readonly type: 'compactionCompleted' }
  | { readonly type: 'turnEnded'; readonly status: TurnStatus };

export const UNSENT: DeliveryState = { kind: 'unsent' };
const DELIVERED: DeliveryState = { kind: 'delivered' };

/** The state after `event`. An event that does not bear on `state` leaves it unchanged. */
export function reduceDelivery(state: DeliveryState, event: DeliveryEvent): DeliveryState {
  if (event.type === 'requestSent')
    return { kind: 'sent', isFirstRequest: state.kind === 'unsent' };

  if (state.kind === 'sent') {
    if (event.type === 'requestRejected' && state.isFirstRequest) return UNSENT;
    if (event.type !== 'turnStarted') return state;
    const { form, isJoined } = event;
    return form === 'native'
      ? { kind: 'accepted', isJoined }
      : { kind: 'recorded', isJoined, isToolOutput: form === 'injected', wasCharged: false };
  }

  if (state.kind === 'accepted') {
    if (event.type === 'messageRecorded')
      return { ...state, kind: 'recorded', isToolOutput: true, wasCharged: false };
    // The runtime discards a joined message that it has not recorded when the turn ends.
    return event.type === 'turnEnded' && state.isJoined ? UNSENT : state;
  }

  if (state.kind !== 'recorded') return state;
  switch (event.type) {
    case 'modelResponded':
      return DELIVERED;
    case 'usageReported':
      return { ...state, wasCharged: event.outputTokens > 0 };
    // A script or a refused command makes no item, so a token count can be the only sign of a
    // response. A failed request can repeat an old count, but no compaction follows one.
    case 'compactionStarted':
      return state.wasCharged ? DELIVERED : state;
    case 'compactionCompleted':
      return state.isToolOutput ? { kind: 'droppedByCompaction' } : { ...state, wasCharged: false };
    case 'turnEnded':
      return event.status === 'completed' && !state.isJoined ? DELIVERED : state;
    default:
      return state;
  }
}

/** The state as the caller is told it. */
export function toDelivered({ kind }: DeliveryState): Delivered {
  if (kind === 'unsent') return 'no';
  return kind === 'delivered' ? 'yes' : 'unknown';
}
