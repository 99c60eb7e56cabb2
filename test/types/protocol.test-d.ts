import type { Codex, Turn } from 'codex-hearsay';
import { expectTypeOf } from 'vitest';

declare const codex: Codex;
declare const turn: Turn;

// An event narrows by its method, and an item by its type.
for await (const event of turn.stream()) {
  // @ts-expect-error Only some events have a delta.
  event.params.delta;
  // @ts-expect-error This one belongs to no turn.
  if (event.method === 'account/updated') break;

  const { method, params } = event;
  if (method === 'item/agentMessage/delta') expectTypeOf(params.delta).toEqualTypeOf<string>();
  if (method === 'turn/completed') expectTypeOf(params.turn.id).toEqualTypeOf<string>();
  if (method === 'item/completed' && params.item.type === 'commandExecution') {
    expectTypeOf(params.item.exitCode).toEqualTypeOf<number | null>();
  }
}

// An approval request narrows by its type, and takes one of two answers.
await codex.startThread({
  onApproval: (request) =>
    request.type === 'command' && request.command === 'ls' ? 'accept' : 'decline',
});
// @ts-expect-error A boolean is no answer.
await codex.startThread({ onApproval: () => true });

// A raw request is typed by its method.
const { goal } = await codex.request('thread/goal/get', { threadId: 'id' });
expectTypeOf(goal?.objective).toEqualTypeOf<string | undefined>();
// @ts-expect-error The method needs a thread.
await codex.request('thread/goal/get', {});
// @ts-expect-error There is no such method.
await codex.request('thread/nonsense', {});
