import { CodexError } from '../errors.ts';
import type { TurnToolOutput, UserInput } from '../protocol/index.ts';
import { ExternalMessage } from './external-message.ts';
import type { Instruction, UserItem } from './user-input.ts';

/** A turn's input: instructions, external messages, or both in any order. */
export type Input = UserItem | ExternalMessage | readonly (UserItem | ExternalMessage)[];

/** A turn's input, partitioned by role. */
export interface PartitionedInput {
  readonly user: UserInput[];
  readonly messages: ExternalMessage[];
}

/** The part of `turn/start` that carries the input. */
export interface WireTurnInput {
  /** The user's items. */
  input: UserInput[];
  /** The external message, or `null`. */
  toolOutput: TurnToolOutput | null;
}

const USER_FIELDS = new Map([
  ['text', ['text']],
  ['image', ['url']],
  ['localImage', ['path']],
  ['skill', ['name', 'path']],
  ['mention', ['name', 'path']],
]);

/**
 * The `turn/start` fields for user input, or for one external message. It is pure.
 *
 * One request cannot carry more than that, so a mix throws here. `thread.run` takes any mix.
 */
export function toWireTurnInput(input: Input): WireTurnInput {
  const { user, messages } = partitionInput(input);
  const [message] = messages;
  if (!message) return { input: user, toolOutput: null };
  if (user.length > 0 || messages.length > 1) {
    throw new CodexError(
      'invalid_input',
      'One turn/start request carries user input or one ExternalMessage. Pass a mix to thread.run, which delivers it as one turn.',
    );
  }
  return { input: [], toolOutput: toToolOutput(message) };
}

export function toToolOutput({ toolName, namespace, content }: ExternalMessage): TurnToolOutput {
  return {
    name: toolName,
    namespace,
    output: typeof content === 'string' ? content : [...content],
  };
}

export function partitionInput(input: Input): PartitionedInput {
  const partitioned: PartitionedInput = { user: [], messages: [] };
  for (const item of Array.isArray(input) ? input : [input]) {
    if (item instanceof ExternalMessage) partitioned.messages.push(item);
    else if (item?.type === 'externalMessage') partitioned.messages.push(new ExternalMessage(item));
    else partitioned.user.push(toUserInput(item));
  }
  if (partitioned.user.length + partitioned.messages.length === 0) {
    throw new CodexError('invalid_input', 'The input is empty. Pass an instruction or a message.');
  }
  return partitioned;
}

/** Converts `input` to wire format. Throws, naming `caller`, if it has an external message. */
export function toInstruction(input: Instruction, caller: string): UserInput[] {
  const { user, messages } = partitionInput(input);
  if (messages.length === 0) return user;
  throw new CodexError(
    'invalid_input',
    `An ExternalMessage cannot be the instruction to ${caller}. Send it as data: ask(instruction, message), or thread.run(message, { whenBusy: 'join' }).`,
  );
}

function toUserInput(item: string | Record<string, unknown> | null): UserInput {
  if (typeof item === 'string') return { type: 'text', text: item, text_elements: [] };
  const fields = USER_FIELDS.get(String(item?.type));
  if (!item || !fields?.every((field) => typeof item[field] === 'string')) {
    const hint = item instanceof Promise ? ' This is a promise: await it first.' : '';
    throw new CodexError(
      'invalid_input',
      `Input must be a string, a user item such as TextInput, an ExternalMessage, or a flat array of these.${hint}`,
    );
  }
  if (item.type === 'text') return toUserInput(item.text as string);
  if (item.type === 'image' && !String(item.url).startsWith('data:')) {
    throw new CodexError('invalid_input', 'Codex fetches no image. Give ImageInput a data: URL.');
  }
  return Object.fromEntries(['type', ...fields].map((field) => [field, item[field]])) as UserInput;
}
