import { findCheckoutRoot } from '../grant/scan/git.ts';
import { escapeControlTokens } from '../input/control-tokens.ts';
import { fitInline, type Overflow } from '../input/overflow.ts';
import { repairInput } from '../input/repair.ts';
import { readSkill, resolveUserFile } from '../input/user-files.ts';
import { type PartitionedInput, partitionInput } from '../input/wire.ts';
import type { UserInput } from '../protocol/index.ts';
import type { Notice } from '../results.ts';
import { assertOpenAiLimits } from '../schema/limits.ts';
import type { OutputFormat } from '../schema/output.ts';
import { checkMedia } from '../thread/media.ts';
import type { Session } from '../thread/session.ts';
import { saveMessageFile } from '../thread/storage/message-files.ts';
import { getRealPath, isWithin } from '../util/paths.ts';

declare const prepared: unique symbol;

/** Input that will arrive whole, with a notice for each change. Only {@link prepareInput} makes it. */
export interface PreparedInput extends PartitionedInput {
  readonly [prepared]: true;
  readonly notices: readonly Notice[];
}

/** What preparation depends on, beside the thread. */
export interface PrepareOptions {
  readonly overflow?: Overflow;
  readonly model?: string;
  readonly format?: OutputFormat;
  /** Writes no file: a preview must not put content where an unexposed agent can read it. */
  readonly isDryRun?: boolean;
}

/** Repairs the input and fits it to the size limits of the runtime. */
export async function prepareInput(
  session: Session,
  input: PartitionedInput,
  { overflow = 'file', model = session.model, format, isDryRun }: PrepareOptions = {},
): Promise<PreparedInput> {
  const { isOpenAi, enforcesSchemas } = session.provider;
  if (format && enforcesSchemas) assertOpenAiLimits(format.strict);
  const repaired = repairInput(input);
  const user = await Promise.all(
    repaired.user.map(async (item) =>
      inlineSkill(session, await resolveUserFile(item, input.messages.length > 0)),
    ),
  );
  const mediaNotices = await checkMedia(session, model, { user, messages: repaired.messages });
  // Escaping adds bytes, so it precedes fitting. Fitting writes files, so it comes last.
  const escaped = isOpenAi ? undefined : escapeControlTokens(repaired.messages);
  const saveText = isDryRun ? getPlaceholderPath : saveMessageFile.bind(undefined, session);
  const { messages, ...fitted } = await fitInline(
    (escaped ?? repaired).messages,
    overflow,
    session.plan.policy.hasEnvironment ? saveText : undefined,
  );
  const schemaPrompt = format && !enforcesSchemas ? partitionInput(format.schemaPrompt).user : [];
  const notices: readonly Notice[] = [repaired, escaped, fitted]
    .flatMap((step) => step?.notices ?? [])
    .concat(mediaNotices);
  return { user: [...user, ...schemaPrompt], messages, notices } as PreparedInput;
}

/** The runtime sees no skill of an untrusted checkout, although the caller has named this one's file. */
async function inlineSkill({ plan }: Session, item: UserInput): Promise<UserInput> {
  const isDisabled =
    item.type === 'skill' &&
    plan.policy.resolvedGrant?.trustsWorkspace === false &&
    isWithin(getRealPath(item.path) ?? '', findCheckoutRoot(plan.cwd));
  return isDisabled ? { type: 'text', text: await readSkill(item), text_elements: [] } : item;
}

async function getPlaceholderPath(_text: string, name: string): Promise<string> {
  return `<inbox>/${name}.txt`;
}
