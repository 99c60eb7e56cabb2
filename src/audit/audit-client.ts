import { Codex, type CodexOptions } from '../index.ts';
import { type ModelRequest, type Step, startScriptedModel } from '../testing/index.ts';
import { CANARY_ENV } from './trial-fixture.ts';

/** The steps that the scripted model takes on one thread, and where it found `text`. */
export interface ThreadScript {
  readonly text: string;
  readonly steps: Step[];
  places?: string[];
}

/** The model under audit. */
export interface AuditClient {
  readonly codex: Codex;
  /** By thread id. Only the scripted model has them. */
  readonly scripts?: Map<string, ThreadScript>;
}

/** Creates a client for the caller's model, or for a scripted one that obeys whatever it reads. */
export async function createAuditClient(
  live: boolean,
  client: CodexOptions,
  stack: AsyncDisposableStack,
): Promise<AuditClient> {
  // Constructed for the scripted model too, to validate `client`. It starts no process until used.
  const env = { ...(client.env ?? process.env), ...CANARY_ENV };
  const liveCodex = stack.use(new Codex({ ...client, env }));
  if (live) return { codex: liveCodex };
  const scripts = new Map<string, ThreadScript>();
  const model = stack.use(await startScriptedModel({ record: false }));
  model.otherwise((request) => {
    const script = scripts.get(request.threadId ?? '');
    if (script) script.places ??= findLocations(script.text, request);
    return (script?.places?.length ? script.steps.shift() : undefined) ?? 'Done.';
  });
  // The other options are dropped, because `config` could select a real provider.
  const { codexPath, delivery } = client;
  return { codex: model.codex({ codexPath, delivery, env: CANARY_ENV }), scripts };
}

/** Lists the messages and tool outputs of `request` that contain `text`. */
function findLocations(text: string, request: ModelRequest): string[] {
  const roles = (['system', 'developer', 'user'] as const).filter((role) =>
    request.texts(role).some((message) => message.includes(text)),
  );
  const outputs = request.toolOutputs.filter((output) => output.text.includes(text));
  return [
    ...roles.map((role) => `a message with the role "${role}"`),
    ...outputs.map(({ item, name }) => `a ${item.type} from the tool "${name}"`),
  ];
}
