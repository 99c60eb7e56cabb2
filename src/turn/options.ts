import type { AccessOptions } from '../grant/options.ts';
import type { Overflow } from '../input/overflow.ts';
import type { TurnStartParams } from '../protocol/index.ts';
import type { OnLine } from '../results.ts';
import type { Schema } from '../schema/schema.ts';
import type { BudgetOptions, ModelOptions } from '../thread/options.ts';
import type { CallOptions } from '../util/timeout.ts';

/** A command that decides whether the agent's work is done. */
export interface CheckOptions {
  /** A program and its arguments. It runs in the workspace, under the grant. Exit code 0 is a pass. */
  command: readonly string[];
  /** The most turns. After a failure, the next turn gets the output as an `ExternalMessage`. Default: 1. */
  maxAttempts?: number;
  /** The timeout of one run, past which the call fails. Default: the turn's `timeoutMs`, or 30 minutes. */
  timeoutMs?: number;
  /** Gets each line of output as it is written. */
  onLine?: OnLine;
}

/** Options for one turn. A `signal` or timeout interrupts the turn, or detaches one that joined. */
export interface TurnOptions<S extends Schema | undefined = Schema | undefined>
  extends AccessOptions,
    ModelOptions,
    BudgetOptions,
    CallOptions {
  /**
   * The answer's shape. `result.output` is then parsed, validated and typed.
   * @example z.object({ label: z.enum(['bug', 'question']) })
   */
  schema?: S;
  /**
   * On a busy thread, `'wait'` (the default) queues the input. `'join'` adds one native message with
   * no options of its own to the running turn, if that turn is within the grant, and else waits.
   */
  whenBusy?: 'wait' | 'join';
  /**
   * Runs a command after the turn, and sets `result.check`. With `copyOnWrite` it runs on the original
   * checkout plus the patch.
   * @example { command: ['npm', 'test'], maxAttempts: 3 }
   */
  check?: CheckOptions;
  /** The names of the tools that this turn may call. No approval lifts this limit. Default: all. */
  activeTools?: readonly string[];
  /** What to do with external text past 400 KB. Default: `'file'`. */
  overflow?: Overflow;
  /** A label for what set off the turn, such as `'webhook'`. It grants nothing. */
  source?: string;
  /** How hard the model reasons, from this turn on. */
  effort?: NonNullable<TurnStartParams['effort']>;
  /** How the model summarizes its reasoning, from this turn on. */
  summary?: NonNullable<TurnStartParams['summary']>;
  /** A service tier for this turn alone. */
  turnServiceTier?: string;
  /** Asks for one of OpenAI's security research programs, for this turn. It grants nothing here. */
  cyberAccessProgram?: NonNullable<TurnStartParams['cyberAccessProgram']>;
}
