import type { Session } from '../thread/session.ts';
import { ToolDispatcher } from '../tools/tool-dispatcher.ts';
import { TurnBudget } from './budget.ts';
import type { TurnRequest } from './request.ts';

/** A request on its thread, with the limits that all of its attempts share. */
export interface TurnScope {
  readonly session: Session;
  readonly request: TurnRequest;
  readonly budget: TurnBudget;
  readonly dispatcher: ToolDispatcher;
  /** Whether a call with a side effect may still start. */
  isTurnActive(): boolean;
}

/** Throws where the request's options do not fit the thread. */
export function createTurnScope(session: Session, request: TurnRequest): TurnScope {
  const budget = new TurnBudget(session, request.options);
  const isTurnActive = (): boolean => request.stateKind === 'active' && !budget.checkSpent();
  const dispatcher = new ToolDispatcher(session.plan.tools, {
    activeTools: request.options.activeTools,
    onToolApproval: session.plan.options.onToolApproval,
    getInstructions: () => session.history.instructions,
    isTurnActive,
  });
  return { session, request, budget, dispatcher, isTurnActive };
}
