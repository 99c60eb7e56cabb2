import { resolve } from 'node:path';
import type { UserInput } from '../protocol/index.ts';
import { readBytes, readImageUrl } from './bytes.ts';
import { type InjectedItem, toUserMessage, type UserPart } from './responses.ts';

/**
 * Makes the path of `item` absolute, because the runtime has another working directory. If the item
 * will be injected, an image is read here, once, so that the bytes that are checked are those sent.
 */
export async function resolveUserFile(item: UserInput, isInjected: boolean): Promise<UserInput> {
  if (item.type !== 'localImage' && item.type !== 'skill') return item;
  const path = resolve(item.path);
  const isRead = isInjected && item.type === 'localImage';
  return isRead ? { type: 'image', url: await readImageUrl(path) } : { ...item, path };
}

/** Converts user input to history items. The runtime reads images and skills only for a turn's own input. */
export async function toUserMessages(user: readonly UserInput[]): Promise<InjectedItem[]> {
  const parts: UserPart[] = [];
  const skills: InjectedItem[] = [];
  for (const item of user) {
    if (item.type === 'text') parts.push(toTextPart(item.text));
    if (item.type === 'mention') parts.push(toTextPart(`[$${item.name}](${item.path})`));
    parts.push(...(await toImageParts(item)));
    if (item.type === 'skill') skills.push(toUserMessage([toTextPart(await readSkill(item))]));
  }
  return parts.length > 0 ? [toUserMessage(parts), ...skills] : skills;
}

/** Reads a skill, in the format in which the runtime sends it to the model. */
export async function readSkill({ name, path }: { name: string; path: string }): Promise<string> {
  return `<skill>\n<name>${name}</name>\n<path>${path}</path>\n${await readBytes(path)}\n</skill>`;
}

/** Returns one image part if `item` is an image, else none. */
export async function toImageParts(item: UserInput): Promise<UserPart[]> {
  if (item.type === 'localImage') return [toImagePart(await readImageUrl(item.path))];
  return item.type === 'image' && 'url' in item ? [toImagePart(item.url)] : [];
}

const toTextPart = (text: string): UserPart => ({ type: 'input_text', text });
const toImagePart = (url: string): UserPart => ({ type: 'input_image', image_url: url });
