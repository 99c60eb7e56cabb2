import { Codex, everyUrl, inInstruction, oneOf } from 'codex-hearsay';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

const codex = new Codex();
const schema = z.object({
  to: z.array(z.string()),
  body: z.string().optional(),
  amount: z.number(),
});
const tool = { description: '', schema, run: () => 'sent' };

await codex.startThread({
  tools: {
    send: {
      ...tool,
      allow: {
        to: [inInstruction(), oneOf(['a']), (value) => expectTypeOf(value).toEqualTypeOf<string>()],
        body: everyUrl((url) => expectTypeOf(url).toEqualTypeOf<string>()),
        amount: (value) => expectTypeOf(value).toEqualTypeOf<number>(),
      },
      needsApproval: (args) => expectTypeOf(args).toEqualTypeOf<z.infer<typeof schema>>(),
    },
    read: { ...tool, needsApproval: (_, { instructions }) => instructions.length === 0 },
    raw: { ...tool, schema: { type: 'object' }, allow: { body: everyUrl(inInstruction()) } },
  },
});

await codex.startThread({
  tools: {
    // @ts-expect-error The schema has no argument of this name.
    unknownName: { ...tool, allow: { recipient: inInstruction() } },
    // @ts-expect-error A number holds no URL.
    wrongType: { ...tool, allow: { amount: everyUrl(inInstruction()) } },
    // @ts-expect-error A rule must be called.
    uncalled: { ...tool, allow: { to: inInstruction } },
  },
});
