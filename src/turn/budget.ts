import { CodexError } from '../errors.ts';
import type { ThreadTokenUsage, TokenUsageBreakdown } from '../protocol/index.ts';
import type { Usage } from '../results.ts';
import type { BudgetOptions } from '../thread/options.ts';
import type { Session } from '../thread/session.ts';
import type { TurnEvent } from './event-buffer.ts';

/** External content can make a model loop, so an exposed thread always has a limit. */
const EXPOSED_MAX_STEPS = 1000;

/** Counts the model requests and tokens of one call, over all turns that it takes. */
export class TurnBudget {
  readonly #session: Session;
  readonly #limits: BudgetOptions;
  #usage: Usage | null = null;
  #earlierTurns: Partial<TokenUsageBreakdown> = {};
  #stepCount = 0;
  /** Whether the current step has produced an answer and nothing that needs another step. */
  #stepOutput: 'none' | 'answer' | 'call' = 'none';

  constructor(session: Session, { maxSteps, maxTokens }: BudgetOptions) {
    const { options } = session.plan;
    this.#session = session;
    this.#limits = {
      maxSteps: maxSteps ?? options.maxSteps,
      maxTokens: maxTokens ?? options.maxTokens,
    };
  }

  get usage(): Usage | null {
    return this.#usage;
  }

  /** The error for further work, if the budget is spent. */
  checkSpent(): CodexError | undefined {
    const defaultMaxSteps = this.#session.exposure.exposed
      ? EXPOSED_MAX_STEPS
      : Number.POSITIVE_INFINITY;
    const { maxSteps = defaultMaxSteps, maxTokens = Number.POSITIVE_INFINITY } = this.#limits;
    if (this.#tokenCount >= maxTokens)
      return createBudgetError('maxTokens', maxTokens, this.#tokenCount);
    if (this.#stepCount >= maxSteps)
      return createBudgetError('maxSteps', maxSteps, this.#stepCount);
    return undefined;
  }

  /** Throws if the budget allows no further turn. */
  beginTurn(): void {
    const error = this.checkSpent();
    if (error) throw error;
    this.#earlierTurns = this.#usage?.turn ?? {};
  }

  /** Counts `event`, and returns the error that must end the turn, if any. */
  record({ method, params }: TurnEvent): CodexError | undefined {
    if (method === 'thread/tokenUsage/updated') return this.#recordUsage(params.tokenUsage);
    if (method !== 'item/started' || params.item.type === 'reasoning') return undefined;
    const { item } = params;
    if (item.type === 'userMessage' || item.type === 'functionCallOutput') return undefined;
    if (item.type !== 'agentMessage') this.#stepOutput = 'call';
    else if (this.#stepOutput === 'none' && item.phase !== 'commentary')
      this.#stepOutput = 'answer';
    return this.checkSpent();
  }

  get #tokenCount(): number {
    return this.#usage?.turn.totalTokens ?? 0;
  }

  /** The runtime reports a step's tokens after its tool calls, and just before the next request. */
  #recordUsage(usage: ThreadTokenUsage): CodexError | undefined {
    const [previousTokenCount, wasSpent] = [this.#tokenCount, this.checkSpent()];
    const baseline: Partial<TokenUsageBreakdown> = this.#session.monitor.totalAtTurnStart ?? {};
    const entries = (Object.keys(usage.total) as (keyof TokenUsageBreakdown)[]).map((key) => [
      key,
      Math.max(0, usage.total[key] - (baseline[key] ?? 0)) + (this.#earlierTurns[key] ?? 0),
    ]);
    this.#usage = { ...usage, turn: Object.fromEntries(entries) };
    // A failed request repeats the previous counts.
    if (this.#tokenCount === previousTokenCount) return undefined;

    const isLastStep = this.#stepOutput === 'answer';
    this.#stepCount++;
    this.#stepOutput = 'none';
    const isPastMaxTokens = this.#tokenCount > (this.#limits.maxTokens ?? Number.POSITIVE_INFINITY);
    return isLastStep && !wasSpent && !isPastMaxTokens ? undefined : this.checkSpent();
  }
}

function createBudgetError(
  parameter: keyof BudgetOptions,
  value: number,
  count: number,
): CodexError {
  const unit = parameter === 'maxSteps' ? 'model requests' : 'tokens';
  const message = `The turn was stopped after ${count} ${unit}, because ${parameter} is ${value}.`;
  return new CodexError('budget_exceeded', message, { parameter, value });
}
