import { CodexError, getErrorMessage } from '../errors.ts';
import { copyData } from '../util/objects.ts';
import { withTimeout } from '../util/timeout.ts';
import { DECISION_TIMEOUT_MS, requestDecision } from './approvals.ts';
import type { CompiledTool, Toolbox } from './compile-tools.ts';
import { findViolations } from './find-violations.ts';
import type { RuleContext, ToolApprovalHandler, ToolContext, Violation } from './tool.ts';

const DEFAULT_RUN_TIMEOUT_MS = 10 * 60_000;

/** How a tool call ended. A declined call never reached `run`. */
export type ToolOutcome =
  | { readonly kind: 'returned'; readonly value: unknown }
  | { readonly kind: 'failed' | 'declined'; readonly reason: string };

/** The policy of one turn. */
export interface DispatcherOptions {
  readonly activeTools: readonly string[] | undefined;
  readonly onToolApproval: ToolApprovalHandler | undefined;
  getInstructions(): readonly string[];
  /** `false` once the turn is interrupted, cancelled or out of budget, though it may not have ended. */
  isTurnActive(): boolean;
}

/** Decides on the tool calls of one turn, and runs those that its policy allows. */
export class ToolDispatcher {
  readonly #tools: Toolbox;
  readonly #options: DispatcherOptions;
  readonly #callCounts = new Map<string, number>();

  constructor(tools: Toolbox, options: DispatcherOptions) {
    const unknownName = options.activeTools?.find((name) => !tools.has(name));
    if (unknownName !== undefined) {
      const message = `activeTools names ${JSON.stringify(unknownName)}, which is not among the thread's tools (${[...tools.keys()].join(', ')}).`;
      throw new CodexError('invalid_option', message, {
        parameter: 'activeTools',
        value: unknownName,
      });
    }
    this.#tools = tools;
    this.#options = options;
  }

  /** Never rejects. */
  async dispatch(toolName: string, rawArgs: unknown, context: ToolContext): Promise<ToolOutcome> {
    try {
      const tool = this.#tools.get(toolName);
      if (!tool) throw new Error(`The tool ${toolName} is not available now.`);
      const parsed = await tool.validator.validate(rawArgs);
      if ('problems' in parsed)
        throw new Error(`The arguments do not fit the schema: ${parsed.problems}`);

      const args = parsed.value as RuleContext['args'];
      const instructions = this.#options.getInstructions();
      const ruleContext = { ...context, toolName, args, instructions };
      // The limits are checked again after the wait, in the same tick as the count and the call.
      const reason =
        this.#checkLimits(toolName, tool) ??
        (await this.#checkPolicy(tool, rawArgs as RuleContext['args'], ruleContext)) ??
        this.#checkLimits(toolName, tool);
      if (reason !== undefined) return { kind: 'declined', reason };
      this.#callCounts.set(toolName, (this.#callCounts.get(toolName) ?? 0) + 1);

      const { timeoutMs = DEFAULT_RUN_TIMEOUT_MS } = tool;
      const value = await withTimeout({ signal: context.signal, timeoutMs }, async (signal) =>
        tool.run(args, { ...context, signal }),
      );
      return { kind: 'returned', value };
    } catch (error) {
      return { kind: 'failed', reason: getErrorMessage(error) };
    }
  }

  /** Why the call is declined whatever an approval says, if it is. */
  #checkLimits(
    toolName: string,
    { maxCalls = Number.POSITIVE_INFINITY }: CompiledTool,
  ): string | undefined {
    const { activeTools, isTurnActive } = this.#options;
    if (!isTurnActive()) return 'the turn is ending';
    if (activeTools && !activeTools.includes(toolName))
      return 'it is not among the activeTools of this turn';
    const callCount = this.#callCounts.get(toolName) ?? 0;
    return callCount >= maxCalls
      ? `it has reached its maxCalls of ${maxCalls} for this turn`
      : undefined;
  }

  /** Why the rules and the approval handler decline the call, if they do. */
  async #checkPolicy(
    { allow, needsApproval = false }: CompiledTool,
    rawArgs: RuleContext['args'],
    context: RuleContext,
  ): Promise<string | undefined> {
    if (allow.length === 0 && needsApproval === false) return undefined;
    const { signal, instructions, args, ...call } = context;
    const violations = await withTimeout({ signal, timeoutMs: DECISION_TIMEOUT_MS }, async () => {
      const violations = await findViolations(allow, rawArgs, context);
      if (violations.length > 0 || needsApproval === true) return violations;
      const isNeeded =
        needsApproval && (await Promise.try(needsApproval, args, context).catch(() => true));
      return isNeeded === false ? undefined : violations;
    });
    if (!violations) return undefined;

    const request = copyData({ ...call, args, violations });
    const isAccepted = await requestDecision(this.#options.onToolApproval, request, signal);
    return isAccepted ? undefined : describeViolations(violations);
  }
}

/** It names no value: the text reaches logs, and the values are untrusted. */
function describeViolations(violations: readonly Violation[]): string {
  const names = [...new Set(violations.map(({ argument }) => argument))];
  if (names.length === 0) return 'it needs approval, and was not approved';
  return `the value of ${names.map((name) => JSON.stringify(name)).join(' and ')} is not allowed`;
}
