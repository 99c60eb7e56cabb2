import type { ServerRequest } from '../protocol/index.ts';
import { requestDecision, toApprovalRequest } from '../tools/approvals.ts';
import { answerToolCall } from './answer-tool-call.ts';
import type { TurnScope } from './scope.ts';

/** Answers a tool call or an approval request from the runtime. `undefined` declines it. */
export async function answerServerRequest(
  scope: TurnScope,
  serverRequest: ServerRequest,
  signal: AbortSignal,
): Promise<object | undefined> {
  if (serverRequest.method === 'item/tool/call')
    return answerToolCall(scope, serverRequest.params, signal);

  const { session, request, budget } = scope;
  const { policy, options } = session.plan;
  if (policy.grantsMcpCalls && isMcpCallPrompt(serverRequest) && scope.isTurnActive())
    return { action: 'accept', content: null, _meta: null };

  const approval = toApprovalRequest(serverRequest);
  const mayAsk =
    approval && policy.allowsApprovals(session.exposure.exposed) && !budget.checkSpent();
  if (mayAsk && (await requestDecision(options.onApproval, approval, signal)))
    return { decision: 'accept' };
  const message = `Declined server request ${serverRequest.method}.`;
  request.addNotices({ code: 'request_declined', message });
  return undefined;
}

function isMcpCallPrompt({ method, params }: ServerRequest): boolean {
  return (
    method === 'mcpServer/elicitation/request' &&
    Object(params)._meta?.codex_approval_kind === 'mcp_tool_call'
  );
}
