// A fake Codex binary, for faults that the real one cannot be made to produce.
// FAULT selects the fault. It implements enough of the protocol for one turn with grant: 'none'.
import { closeSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';

if (process.argv[2] !== 'app-server') process.exit(1);
const { FAULT } = process.env;
const send = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
const emit = (method, params) =>
  send({ method, params: { threadId: 't', turnId: 'u', ...params } });
const answer = (text, ids) =>
  emit('item/completed', { item: { type: 'agentMessage', text }, ...ids });
const complete = (id, ids) =>
  emit('turn/completed', { turnId: undefined, turn: { id, status: 'completed' }, ...ids });
const replies = [];
let refusals = 0;
let threadFeatures: object;

const handlers = {
  initialize: () => ({
    userAgent: `fake/${FAULT === 'old' ? '0.150.0' : '9.0.0'}`,
    codexHome: '/nonexistent',
  }),
  'config/read': () => ({ config: {}, layers: [] }),
  'experimentalFeature/list': () => ({ data: [{ name: 'future_feature', stage: 'stable' }] }),
  'thread/start': ({ permissions }) => ({
    thread: { id: 't' },
    modelProvider: 'fake',
    approvalPolicy: 'never',
    approvalsReviewer: 'user',
    activePermissionProfile: {
      id: FAULT === 'wrong-profile' ? ':danger-full-access' : permissions,
    },
  }),
  'turn/start'() {
    if (FAULT === 'early') {
      answer('from another thread', { threadId: 'other' });
      complete('u', { threadId: 'other' });
      answer('ours');
      answer('from another turn', { turnId: 'old' });
      complete('old');
      complete('u');
    }
    if (FAULT === 'new-feature') {
      answer(JSON.stringify(threadFeatures));
      complete('u');
    }
    if (FAULT === 'requests') {
      send({ id: 0, method: 'mcpServer/elicitation/request', params: { threadId: 't' } });
      send({ id: 1, method: 'made/up', params: {} });
    }
    if (FAULT === 'invalid-json') process.stdout.write('{"method":\n');
    if (FAULT === 'stderr')
      process.stderr.write(`${'x'.repeat(1e6)}\nthe last line\n`, () => process.exit(3));
    return { turn: { id: 'u', status: 'inProgress' } };
  },
};

createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params, result, error } = JSON.parse(line);
  if (method === undefined && replies.push([id, result?.action ?? error.code]) === 2) {
    answer(JSON.stringify(replies.sort()));
    complete('u');
  }
  if (method === undefined || id === undefined) return;
  if (FAULT === 'overloaded' && method === 'account/read' && refusals++ < 3) {
    return send({ id, error: { code: -32001, message: 'Server overloaded' } });
  }
  if (FAULT === 'closed-stdin' && method === 'initialize') {
    process.stdin.destroy();
    closeSync(0);
    writeSync(2, 'not listening\n');
    setInterval(() => {}, 1000);
  }
  if (method === 'thread/start') threadFeatures = params.config.features;
  send({ id, result: handlers[method]?.(params) ?? { refusals } });
});

if (FAULT === 'ignores-sigterm') {
  process.on('SIGTERM', () => {});
  setInterval(() => {}, 1000);
}
