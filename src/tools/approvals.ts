import type {
  CommandExecutionRequestApprovalParams,
  FileChangeRequestApprovalParams,
  ServerRequest,
} from '../protocol/index.ts';
import { withTimeout } from '../util/timeout.ts';

/** Long enough for a person to press a button. */
export const DECISION_TIMEOUT_MS = 10 * 60_000;

/** The agent asks to run a command, or to change files, outside its sandbox. */
export type ApprovalRequest =
  | (CommandExecutionRequestApprovalParams & { readonly type: 'command' })
  | (FileChangeRequestApprovalParams & { readonly type: 'fileChange' });

/**
 * Decides on an {@link ApprovalRequest}. A throw, or no answer in ten minutes, declines it.
 *
 * @example
 * onApproval: (request) => (request.type === 'fileChange' ? 'accept' : 'decline')
 */
export type ApprovalHandler<Request = ApprovalRequest> = (
  request: Request,
  context: { readonly signal: AbortSignal },
) => 'accept' | 'decline' | Promise<'accept' | 'decline'>;

export function toApprovalRequest({ method, params }: ServerRequest): ApprovalRequest | undefined {
  if (method === 'item/commandExecution/requestApproval') return { ...params, type: 'command' };
  return method === 'item/fileChange/requestApproval'
    ? { ...params, type: 'fileChange' }
    : undefined;
}

/** Whether `handler` returns `'accept'`. No handler, a throw and a timeout all decline. */
export async function requestDecision<Request>(
  handler: ApprovalHandler<Request> | undefined,
  request: Request,
  signal: AbortSignal,
): Promise<boolean> {
  const decision = withTimeout({ signal, timeoutMs: DECISION_TIMEOUT_MS }, async (signal) =>
    handler?.(request, { signal }),
  );
  return (await decision.catch(() => 'decline')) === 'accept';
}
