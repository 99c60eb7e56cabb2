import type { UserInput } from '../protocol/index.ts';
import type { Notice } from '../results.ts';
import { getTexts } from './content.ts';
import { ExternalMessage, toApiName } from './external-message.ts';
import type { PartitionedInput } from './wire.ts';

/** Repairs what the runtime or the API would reject, with a notice for each change. */
export function repairInput({
  user,
  messages,
}: PartitionedInput): PartitionedInput & { notices: Notice[] } {
  const notices: Notice[] = [];
  const addNotice = (message: string): void => {
    notices.push({ code: 'text_repaired', message });
  };
  // JSON-RPC framing replaces lone surrogates in every string, so this only reports them.
  const checkTexts = (texts: string[], subject: string): void => {
    if (texts.every((text) => text.isWellFormed())) return;
    addNotice(`${subject} had a lone surrogate, such as half of an emoji; it became U+FFFD.`);
  };

  checkTexts(user.flatMap(getUserTexts), 'The instruction');
  const repaired = messages.map((message) => {
    message.repairs.forEach(addNotice);
    const toolName = toApiName(message.toolName);
    const namespace = message.namespace && toApiName(message.namespace);
    checkTexts(getTexts(message.content), `The message from ${toolName}`);
    if (toolName === message.toolName && namespace === message.namespace) return message;

    const sentAs = [namespace, toolName].filter(Boolean).join('.');
    addNotice(
      `A tool name has up to 64 letters, digits, _ and -, so a message was sent as ${sentAs}.`,
    );
    return new ExternalMessage({ toolName, namespace, content: message.content });
  });
  return { user, messages: repaired, notices };
}

export function getUserTexts(item: UserInput): string[] {
  return item.type === 'text' ? [item.text] : [];
}
