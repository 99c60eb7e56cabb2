import type { ThreadItem } from '../protocol/index.ts';
import type { TurnResult } from '../results.ts';
import type { TurnEvent } from './event-buffer.ts';

/**
 * Yields the text of the turn's final answer. Where the model can call tools, a message with no phase
 * may be commentary before a call, so it is held back until `result` shows that it is the answer.
 */
export async function* streamText(
  events: AsyncIterable<TurnEvent>,
  result: Promise<TurnResult<unknown>>,
  isToolless: boolean,
): AsyncGenerator<string, void> {
  const isAnswer = (item: ThreadItem): item is ThreadItem & { type: 'agentMessage' } =>
    item.type === 'agentMessage' &&
    item.delivery !== 'async' &&
    (item.phase ? item.phase === 'final_answer' : isToolless);
  let answer: { readonly id: string; emittedLength: number } | undefined;

  for await (const { method, params } of events) {
    let text = '';
    if (method === 'item/agentMessage/delta' && params.itemId === answer?.id) text = params.delta;
    if ((method === 'item/started' || method === 'item/completed') && isAnswer(params.item)) {
      if (params.item.id !== answer?.id) {
        if (answer?.emittedLength) yield '\n\n';
        answer = { id: params.item.id, emittedLength: 0 };
      }
      if (method === 'item/completed') text = params.item.text.slice(answer.emittedLength);
    }
    if (!answer || !text) continue;
    answer.emittedLength += text.length;
    yield text;
  }
  const { finalResponse } = await result;
  if (!answer && finalResponse) yield finalResponse;
}
