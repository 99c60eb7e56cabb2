import { randomUUID } from 'node:crypto';
import type { ThreadItem, TurnToolOutput, UserInput } from '../protocol/index.ts';
import type { Delivery } from '../results.ts';
import type { ExternalMessage } from './external-message.ts';
import { toToolOutput } from './wire.ts';

/** A part of a user message, in the format of the Responses API. */
export type UserPart =
  { type: 'input_text'; text: string } | { type: 'input_image'; image_url: string };

type ToolName = { name: string; namespace?: string };

/** A Responses item that is injected into a thread's history. */
export type InjectedItem =
  | { type: 'message'; id: string; role: 'user'; content: UserPart[] }
  | ({ type: 'function_call'; call_id: string; arguments: string } & ToolName)
  | ({
      type: 'function_call_output';
      id: string;
      call_id?: string;
      output: TurnToolOutput['output'];
    } & Partial<ToolName>);

/** Stored threads carry this in the ids of injected items; `read` finds them by it. Never change it. */
export const ID_MARKER = '_hearsay1_';

const createId = (kind: string): string =>
  `${kind}${ID_MARKER}${randomUUID().replaceAll('-', '').slice(0, 24)}`;

export function toUserMessage(content: UserPart[]): InjectedItem {
  return { type: 'message', id: createId('msg'), role: 'user', content };
}

/** Converts `message` to a tool output, preceded in paired delivery by a call with its `call_id`. */
export function toOutputItems(message: ExternalMessage, delivery: Delivery): InjectedItem[] {
  const { name, namespace, output } = toToolOutput(message);
  const named = namespace ? { name, namespace } : { name };
  const item = { type: 'function_call_output', id: createId('fco'), output } as const;
  if (delivery === 'native') return [{ ...item, ...named }];

  const call_id = createId('call');
  return [
    { type: 'function_call', call_id, arguments: '{}', ...named },
    { ...item, call_id },
  ];
}

/** Converts injected items to the thread items that the runtime reports for a turn's own input. */
export function toThreadItems(items: readonly InjectedItem[]): ThreadItem[] {
  return items.flatMap((item, index): ThreadItem[] => {
    if (item.type === 'function_call') return [];
    if (item.type === 'message') {
      const content = item.content.map(toUserInput);
      return [{ type: 'userMessage', id: item.id, clientId: null, content }];
    }
    const { name = '', namespace = null } = (
      item.call_id ? items[index - 1] : item
    ) as Partial<ToolName>;
    return [{ type: 'functionCallOutput', id: item.id, name, namespace, output: item.output }];
  });
}

function toUserInput(part: UserPart): UserInput {
  return part.type === 'input_text'
    ? { type: 'text', text: part.text, text_elements: [] }
    : { type: 'image', url: part.image_url };
}
