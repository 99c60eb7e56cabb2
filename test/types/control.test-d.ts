// Both kinds of assertion are wrong here on purpose: types.test.ts demands these two errors.
import type { Codex } from 'codex-hearsay';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

declare const codex: Codex;

const { output } = await codex.ask('Count.', [], { schema: z.number() });
expectTypeOf(output).toEqualTypeOf<string>();

// @ts-expect-error
await codex.ask('This call is fine.', []);
