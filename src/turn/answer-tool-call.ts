import { getErrorMessage } from '../errors.ts';
import { type ContentItem, toItems } from '../input/content.ts';
import { ExternalMessage } from '../input/external-message.ts';
import type { DynamicToolCallParams, DynamicToolCallResponse } from '../protocol/index.ts';
import { runInSpan, startToolSpan } from '../telemetry/span.ts';
import type { ToolOutcome } from '../tools/tool-dispatcher.ts';
import { prepareInput } from './prepare-input.ts';
import type { TurnScope } from './scope.ts';

/** Dispatches one tool call, and gives the model its outcome as external content. Never rejects. */
export async function answerToolCall(
  { session, request, dispatcher }: TurnScope,
  { tool: toolName, arguments: rawArgs, threadId, turnId, callId }: DynamicToolCallParams,
  signal: AbortSignal,
): Promise<DynamicToolCallResponse> {
  const context = { signal, exposure: session.exposure, threadId, turnId, callId };
  const outcome = await runInSpan(
    startToolSpan(session.supervisor.options.tracer, toolName, callId),
    () => dispatcher.dispatch(toolName, rawArgs, context),
    ({ kind }) => ({ 'error.type': kind === 'returned' ? undefined : kind }),
  );
  if (outcome.kind === 'declined') {
    const message = `The call of ${toolName} was declined: ${outcome.reason}.`;
    request.addNotices({ code: 'tool_call_declined', message });
    return toFailedCall(message);
  }

  const success = outcome.kind === 'returned';
  try {
    const input = { user: [], messages: [toMessage(outcome, toolName)] };
    const { messages, notices } = await prepareInput(session, input, request.options);
    const contentItems = messages.flatMap(({ content }) => toItems(content).map(toToolItem));
    request.addNotices(...notices);
    session.expose([`tool:${toolName}`]);
    return { success, contentItems };
  } catch (error) {
    // The model must know that the tool ran, or it might call it again.
    const subject = success ? 'ran, but its result' : 'failed, and its error';
    const message = `The tool ${toolName} ${subject} could not be sent: ${getErrorMessage(error)}`;
    request.addNotices({ code: 'result_dropped', message });
    return toFailedCall(message);
  }
}

function toFailedCall(text: string): DynamicToolCallResponse {
  return { success: false, contentItems: [{ type: 'inputText', text }] };
}

/** An error can quote external content, so it is treated like a result. */
function toMessage(outcome: ToolOutcome, toolName: string): ExternalMessage {
  const value = outcome.kind === 'returned' ? outcome.value : `The call failed: ${outcome.reason}`;
  if (value instanceof ExternalMessage) return value;
  if (typeof value === 'string') return new ExternalMessage({ toolName, content: value });
  return ExternalMessage.fromJson(value ?? null, toolName);
}

function toToolItem(item: ContentItem): DynamicToolCallResponse['contentItems'][number] {
  if ('text' in item) return { type: 'inputText', text: item.text };
  if ('image_url' in item) return { type: 'inputImage', imageUrl: item.image_url };
  if ('audio_url' in item) return { type: 'inputAudio', audioUrl: item.audio_url };
  throw new Error("A tool's result cannot name a file_id. Give a data: URL.");
}
