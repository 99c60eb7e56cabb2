import { hasCode } from '../errors.ts';
import type { ServerRequest } from '../protocol/index.ts';

/** The response that declines a server request, or `undefined` if only a JSON-RPC error can. */
export function getDeclineResponse({ method }: ServerRequest): object | undefined {
  switch (method) {
    case 'item/commandExecution/requestApproval':
    case 'item/fileChange/requestApproval':
      return { decision: 'decline' };
    case 'item/permissions/requestApproval':
      return { permissions: {}, scope: 'turn' };
    case 'item/tool/requestUserInput':
      return { answers: {} };
    case 'mcpServer/elicitation/request':
      return { action: 'decline', content: null, _meta: null };
    case 'item/tool/call':
      return { success: false, contentItems: [{ type: 'inputText', text: 'No such tool.' }] };
    default:
      return undefined;
  }
}

/** The JSON-RPC codes for an invalid request, an unknown method and invalid parameters. */
const VALIDATION_ERROR_CODES = [-32600, -32601, -32602];

/**
 * Whether `error` proves that its request changed nothing. An internal error proves nothing: the
 * runtime puts injected items into the history before it tries to store them.
 */
export function isRejectedWithoutEffect(error: unknown): boolean {
  if (!hasCode(error, 'request_refused')) return hasCode(error, 'runtime_overloaded');
  const { code, message } = error.cause as { code: number; message: string };
  return (
    VALIDATION_ERROR_CODES.includes(code) ||
    /^failed to submit turn input: ActiveTurn/.test(message)
  );
}
