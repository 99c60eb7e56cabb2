import type { ExternalMessage } from '../input/external-message.ts';
import type { PartitionedInput } from '../input/wire.ts';
import type { UserInput } from '../protocol/index.ts';
import type { Access, Delivery, Notice } from '../results.ts';
import type { JsonSchema } from '../schema/json-schema.ts';
import { toOutputFormat } from '../schema/output.ts';
import type { Session } from '../thread/session.ts';
import type { TurnOptions } from './options.ts';
import { prepareInput } from './prepare-input.ts';

/** A turn that was not sent. */
export interface TurnPreview {
  /** The model that would be called. */
  readonly model: string;
  /** Its provider's id. */
  readonly modelProvider: string;
  /** The form in which the messages would go. */
  readonly delivery: Delivery;
  /** What would have the user's authority. */
  readonly user: readonly UserInput[];
  /** What would follow as tool outputs, after any repair or shortening. */
  readonly messages: readonly ExternalMessage[];
  /** The schema in its strict form. */
  readonly outputSchema: JsonSchema | undefined;
  /** What the turn would run under. */
  readonly access: Access;
  /** What would be repaired, moved or dropped. */
  readonly notices: readonly Notice[];
}

export async function previewTurn(
  session: Session,
  input: PartitionedInput,
  options: TurnOptions,
): Promise<TurnPreview> {
  const { access } = session.getAccessState(options, input.messages.length > 0);
  const format = options.schema === undefined ? undefined : await toOutputFormat(options.schema);
  const { provider, reply } = session;
  return {
    model: options.model ?? session.model,
    modelProvider: reply.modelProvider,
    delivery: provider.delivery,
    ...(await prepareInput(session, input, { ...options, format, isDryRun: true })),
    outputSchema: format?.strict,
    access,
  };
}
