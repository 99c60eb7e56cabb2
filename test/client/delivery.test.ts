import { expect, test } from 'vitest';
import { reduceDelivery, toDelivered, UNSENT } from '../../src/turn/delivery/state.ts';

const EVENTS = {
  send: { type: 'requestSent' },
  reject: { type: 'requestRejected' },
  startUser: { type: 'turnStarted', form: 'user', isJoined: false },
  startInjected: { type: 'turnStarted', form: 'injected', isJoined: false },
  startNative: { type: 'turnStarted', form: 'native', isJoined: false },
  join: { type: 'turnStarted', form: 'native', isJoined: true },
  record: { type: 'messageRecorded' },
  respond: { type: 'modelResponded' },
  charge: { type: 'usageReported', outputTokens: 1 },
  chargeNothing: { type: 'usageReported', outputTokens: 0 },
  compacting: { type: 'compactionStarted' },
  compacted: { type: 'compactionCompleted' },
  complete: { type: 'turnEnded', status: 'completed' },
  interrupt: { type: 'turnEnded', status: 'interrupted' },
  fail: { type: 'turnEnded', status: 'failed' },
};

test.each([
  ['send', 'sent', 'unknown'],
  ['send reject', 'unsent', 'no'],
  ['send send reject', 'sent', 'unknown'],
  ['send startUser fail', 'recorded', 'unknown'],
  ['send startUser complete', 'delivered', 'yes'],
  ['send startUser respond interrupt', 'delivered', 'yes'],
  ['send startUser compacting compacted respond', 'delivered', 'yes'],
  ['send startNative respond complete', 'accepted', 'unknown'],
  ['send startNative record fail', 'recorded', 'unknown'],
  ['send startNative record complete', 'delivered', 'yes'],
  ['send startNative compacting compacted record respond', 'delivered', 'yes'],
  ['send startNative record compacting compacted respond', 'droppedByCompaction', 'unknown'],
  ['send startNative charge record compacting compacted', 'droppedByCompaction', 'unknown'],
  ['send startInjected compacting compacted complete', 'droppedByCompaction', 'unknown'],
  ['send startInjected charge compacting compacted', 'delivered', 'yes'],
  [
    'send startInjected charge chargeNothing compacting compacted',
    'droppedByCompaction',
    'unknown',
  ],
  ['send startInjected charge fail', 'recorded', 'unknown'],
  ['send startInjected compacting compacted send reject', 'sent', 'unknown'],
  ['send startInjected compacting compacted send startInjected respond', 'delivered', 'yes'],
  ['send join respond', 'accepted', 'unknown'],
  ['send join interrupt', 'unsent', 'no'],
  ['send join record complete', 'recorded', 'unknown'],
  ['send join record respond', 'delivered', 'yes'],
])('after "%s" the state is %s, reported as %s', (names, kind, delivered) => {
  const state = names
    .split(' ')
    .reduce((state, name) => reduceDelivery(state, EVENTS[name]), UNSENT);
  expect([state.kind, toDelivered(state)]).toEqual([kind, delivered]);
});
