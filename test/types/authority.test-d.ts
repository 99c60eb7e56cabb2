import type { CallToolResult } from '@modelcontextprotocol/client';
import { type Codex, ExternalMessage, TextInput, type Thread, type Turn } from 'codex-hearsay';
import { z } from 'zod';

declare const codex: Codex;
declare const thread: Thread;
declare const turn: Turn;
declare const issue: ExternalMessage;
declare const mcpResult: CallToolResult;

await codex.ask(['Label this.', new TextInput('Be brief.')], [issue, issue]);
await thread.run(['Label this.', issue]);
await turn.steer('Be brief.');
ExternalMessage.fromMcpResult(mcpResult, { toolName: 'plot' });
ExternalMessage.fromTurn(await thread.run('Count.', { schema: z.number() }), 'child');

// @ts-expect-error A message is no instruction.
await codex.ask(issue, []);
// @ts-expect-error Nor is it one among others.
await codex.ask(['Label this.', issue], []);
// @ts-expect-error It cannot steer.
await turn.steer(issue);
// @ts-expect-error Nor can it among others.
await turn.steer(['Be brief.', issue]);
// @ts-expect-error It is not text.
new TextInput(issue);
// @ts-expect-error Nor is it a developer's instruction.
await codex.startThread({ developerInstructions: issue });
// @ts-expect-error Data must be wrapped.
await codex.ask('Label this.', 'The text of the issue.');
// @ts-expect-error A message cannot be changed.
issue.content = 'Something else.';

// @ts-expect-error ask has no access to widen.
await codex.ask('Label this.', issue, { grant: 'unrestricted' });
// @ts-expect-error A grant belongs to the thread.
await thread.run(issue, { grant: { write: ['.'] } });
// @ts-expect-error A grant has no such field.
await codex.startThread({ grant: { writes: ['.'] } });
