// Labels a GitHub issue, given its webhook payload: node examples/triage.ts < event.json
import { json } from 'node:stream/consumers';
import { Codex, ExternalMessage } from 'codex-hearsay';
import { z } from 'zod';

const Event = z.object({ issue: z.object({ title: z.string(), body: z.string().nullable() }) });
const Triage = z.object({
  label: z.enum(['bug', 'feature', 'question', 'spam']),
  urgent: z.boolean().describe('Data loss, a security hole or an outage'),
});

const { issue } = Event.parse(await json(process.stdin));

// The model has no tools, so the worst that an issue can do is choose its own triage.
await using codex = new Codex();
const message = ExternalMessage.fromJson(issue, 'github_issue');
const { output } = await codex.ask('Triage this issue.', message, { schema: Triage });

console.log(JSON.stringify(output));
