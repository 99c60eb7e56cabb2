import { randomUUID } from 'node:crypto';
import { getErrorMessage } from '../errors.ts';
import type { ModelRequest } from './request.ts';
import { fail, type Reply, type Step, say } from './steps.ts';

const BYTES_PER_TOKEN = 4;

/** Selects the step for a model request. */
export type SelectStep = (request: ModelRequest) => Step;

/** Evaluates the step for `request`. An exception in the script becomes an HTTP 400 failure. */
export async function resolveReply(request: ModelRequest, selectStep: SelectStep): Promise<Reply> {
  try {
    let step = selectStep(request);
    while (typeof step === 'function') step = await step(request);
    const reply = typeof step === 'string' ? say(step) : step;
    return request.isRemoteCompaction ? toRemoteCompaction(reply) : reply;
  } catch (error) {
    return fail(400, 'script_error', { message: `The script threw: ${getErrorMessage(error)}` });
  }
}

/** OpenAI returns a summary as an opaque `compaction` item. Here the item holds the reply's text. */
function toRemoteCompaction(reply: Reply): Reply {
  const items = reply.items?.map((item: { type?: string; content?: { text?: string }[] }) =>
    item.type === 'message'
      ? { type: 'compaction', encrypted_content: item.content?.map(({ text }) => text).join('') }
      : item,
  );
  return { ...reply, items, deltas: undefined };
}

/** The Responses API error object for `failure`. */
export function toApiError({ code, message = code }: NonNullable<Reply['failure']>): object {
  return { type: code, code, message };
}

/** The Responses API stream for `reply`. `inputBytes` is the size of the whole conversation. */
export function toResponseEvents(
  reply: Reply,
  inputBytes: number,
  id = `resp_${randomUUID()}`,
): object[] {
  const { items = [], deltas, failure, incompleteReason, unfinished } = reply;
  const events: object[] = [{ type: 'response.created', response: { id } }];
  for (const item of items) {
    if (deltas && item === items.at(-1)) {
      events.push({ type: 'response.output_item.added', item: { ...item, content: [] } });
      for (const delta of deltas) events.push({ type: 'response.output_text.delta', delta });
    }
    events.push({ type: 'response.output_item.done', item });
  }

  const { inputTokens = Math.ceil(inputBytes / BYTES_PER_TOKEN), outputTokens = 1 } = reply;
  const usage = {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
  };
  if (failure) {
    const error = { ...toApiError(failure), headers: failure.headers };
    events.push({ type: 'response.failed', response: { id, error } });
  } else if (incompleteReason) {
    const response = { id, usage, incomplete_details: { reason: incompleteReason } };
    events.push({ type: 'response.incomplete', response });
  } else if (!unfinished) events.push({ type: 'response.completed', response: { id, usage } });
  return events;
}
