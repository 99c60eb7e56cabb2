import { type } from 'arktype';
import type { Codex, Exposure, ExternalMessage, Thread } from 'codex-hearsay';
import * as v from 'valibot';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

declare const codex: Codex;
declare const thread: Thread;
declare const issue: ExternalMessage;

type Triage = { label: 'bug' | 'question'; note?: string | undefined };
const zod = z.object({ label: z.enum(['bug', 'question']), note: z.string().optional() });
const valibot = v.object({ label: v.picklist(['bug', 'question']), note: v.optional(v.string()) });
const arktype = type({ label: "'bug' | 'question'", 'note?': 'string' });

// The output is inferred from any Standard Schema, by each way to run a turn.
expectTypeOf((await codex.ask('', issue, { schema: zod })).output).toEqualTypeOf<Triage>();
expectTypeOf((await codex.ask('', issue, { schema: valibot })).output).toEqualTypeOf<Triage>();
expectTypeOf((await codex.ask('', issue, { schema: arktype })).output).toEqualTypeOf<Triage>();
expectTypeOf((await thread.run(issue, { schema: zod })).output).toEqualTypeOf<Triage>();
const turn = await thread.turn(issue, { schema: zod });
expectTypeOf((await turn.run()).output).toEqualTypeOf<Triage>();

// It is what the schema gives, not what the schema takes.
const length = z.string().transform((text) => text.length);
expectTypeOf((await thread.run(issue, { schema: length })).output).toEqualTypeOf<number>();

// Plain JSON Schema promises nothing, and no schema gives no output.
expectTypeOf((await thread.run(issue, { schema: { type: 'object' } })).output).toBeUnknown();
expectTypeOf((await thread.run(issue)).output).toBeUndefined();
expectTypeOf((await codex.ask('', issue, { model: 'any' })).output).toBeUndefined();

// Each tool's arguments come from its own schema.
await codex.startThread({
  tools: {
    label: {
      description: '',
      schema: zod,
      run(args, context) {
        expectTypeOf(args).toEqualTypeOf<Triage>();
        expectTypeOf(context.signal).toEqualTypeOf<AbortSignal>();
        expectTypeOf(context.exposure).toEqualTypeOf<Exposure>();
      },
    },
    count: {
      description: '',
      schema: v.object({ n: v.number() }),
      run: (args) => expectTypeOf(args).toEqualTypeOf<{ n: number }>(),
    },
    raw: {
      description: '',
      schema: { type: 'object' },
      run: (args) => expectTypeOf(args).toBeUnknown(),
    },
  },
});

await codex.resumeThread('id', {
  tools: {
    // @ts-expect-error The schema has no such field.
    label: { description: '', schema: zod, run: ({ missing }) => missing },
  },
});
