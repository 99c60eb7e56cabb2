import { type InjectedItem, toOutputItems } from '../../input/responses.ts';
import { toUserMessages } from '../../input/user-files.ts';
import { toToolOutput, type WireTurnInput } from '../../input/wire.ts';
import type { Delivery } from '../../results.ts';
import type { PreparedInput } from '../prepare-input.ts';
import type { InputForm } from './state.ts';

/** Input in wire format: what goes into the history first, and what starts the turn. */
export interface OutgoingInput extends WireTurnInput {
  readonly form: InputForm;
  readonly injected: readonly InjectedItem[];
}

/**
 * `turn/start` carries user input or one native message. Whatever else must be in the model's first
 * request is injected before it.
 */
export async function toOutgoingInput(
  { user, messages }: PreparedInput,
  delivery: Delivery,
): Promise<OutgoingInput> {
  const [firstMessage] = messages;
  if (!firstMessage) return { form: 'user', injected: [], input: user, toolOutput: null };

  const instruction = await toUserMessages(user);
  if (delivery === 'native' && messages.length === 1) {
    const toolOutput = { ...toToolOutput(firstMessage), retain: true };
    return { form: 'native', injected: instruction, input: [], toolOutput };
  }
  const outputs = messages.flatMap((message) => toOutputItems(message, delivery));
  return { form: 'injected', injected: [...instruction, ...outputs], input: [], toolOutput: null };
}
