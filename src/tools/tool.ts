import type { Exposure } from '../results.ts';
import type { Infer, Schema } from '../schema/schema.ts';
import type { ApprovalHandler } from './approvals.ts';

/** What a tool is told about its call. */
export interface ToolContext {
  /** Fires when the call times out or its turn ends. */
  readonly signal: AbortSignal;
  /** The thread's exposure. The arguments may be what external content asked for. */
  readonly exposure: Exposure;
  /** The id of the thread that made the call. */
  readonly threadId: string;
  /** The id of the turn that made the call. */
  readonly turnId: string;
  /** The model's id for the call. */
  readonly callId: string;
}

/** What a {@link Rule} is told beside the value, and `needsApproval` beside the arguments. */
export interface RuleContext extends ToolContext {
  /** The name of the tool. */
  readonly toolName: string;
  /** All arguments of the call. External content may have chosen any of them. */
  readonly args: Readonly<Record<string, unknown>>;
  /** The text of each instruction that was sent through this `Thread` object, oldest first. */
  readonly instructions: readonly string[];
}

/**
 * Decides whether an argument may have `value`. Anything but `true`, a throw included, is a violation.
 *
 * @example
 * const isSmall: Rule<number> = (amount) => amount > 0 && amount <= 50;
 */
export type Rule<Value = unknown> = (
  value: Value,
  context: RuleContext,
) => boolean | Promise<boolean>;

/** What a rule is called with: the argument, or each element of it if it is an array. */
type RuleValue<Argument> = Argument extends readonly (infer Element)[]
  ? RuleValue<Element>
  : Argument;

type Rules<Argument> = Rule<RuleValue<Argument>> | readonly Rule<RuleValue<Argument>>[];

/** By argument name, a rule or a list of rules of which one must pass. */
export type Allow<Args> = unknown extends Args
  ? // biome-ignore lint/suspicious/noExplicitAny: a JSON Schema gives no types, so a rule states its own.
    { readonly [name: string]: Rule<any> | readonly Rule<any>[] }
  : { readonly [Name in keyof Args]?: Rules<NonNullable<Args[Name]>> };

/**
 * A function of yours that the model may call. It runs in your process, outside the sandbox.
 *
 * @example
 * { description: 'Look up an order.', schema: z.object({ id: z.string() }), run: ({ id }) => orders.get(id) }
 */
export interface Tool<S = Schema> {
  /** Tells the model what the tool is for. */
  description: string;
  /** An object schema. Arguments that do not fit it never reach `run`. */
  schema: S;
  /** Returns text, a JSON value or an `ExternalMessage`. A throw reaches the model as a failed call. */
  run(args: Infer<S>, context: ToolContext): unknown;
  /** How long `run` may take. Default: ten minutes. */
  timeoutMs?: number;
  /**
   * Which values each argument may have. Each element of an array is checked, and an absent or `null`
   * argument passes. External content can choose any argument that has no rule.
   * @example { to: [inInstruction(), oneOf(contacts)], body: everyUrl(inInstruction()) }
   */
  allow?: Allow<Infer<S>>;
  /**
   * Whether a call needs `onToolApproval` although it violates no rule. From a function, anything but
   * `false`, a throw included, counts as `true`.
   */
  needsApproval?: boolean | ApprovalCondition<Infer<S>>;
  /** How often the tool may run in one turn. No approval lifts this limit. */
  maxCalls?: number;
}

/** A method type, so that its parameter is checked as loosely as that of `run`. */
type ApprovalCondition<Args> = {
  test(args: Args, context: RuleContext): boolean | Promise<boolean>;
}['test'];

/** Each tool's schema, by the tool's name. It is inferred; you need not write it. */
export type ToolSchemas = Record<string, Schema>;

/** A thread's tools, by name. */
export type Tools<T extends ToolSchemas = ToolSchemas> = { [Name in keyof T]: Tool<T[Name]> };

/** A value that passed none of its argument's rules. */
export interface Violation {
  /** The name of the argument. */
  readonly argument: string;
  /** Its value, or the element of it that failed. */
  readonly value: unknown;
}

/** A tool call that violates `allow` or needs approval. */
export interface ToolApprovalRequest extends Omit<ToolContext, 'signal'> {
  /** The name of the tool. */
  readonly toolName: string;
  /** A copy of the arguments that `run` would get. Changing it has no effect. */
  readonly args: Readonly<Record<string, unknown>>;
  /** The values that failed their rules. It is empty if only `needsApproval` asked. */
  readonly violations: readonly Violation[];
}

/**
 * Decides on one {@link ToolApprovalRequest}. A throw, or no answer in ten minutes, declines it.
 *
 * @example
 * onToolApproval: async ({ toolName, args }) => ((await confirm(toolName, args)) ? 'accept' : 'decline')
 */
export type ToolApprovalHandler = ApprovalHandler<ToolApprovalRequest>;
