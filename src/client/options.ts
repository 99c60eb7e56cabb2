/** The options that each public method takes, and their types. */
import { resolve } from 'node:path';
import { type AccessOptions, ApprovalMode, Sandbox } from '../grant/options.ts';
import { checkGrant } from '../grant/validate-grant.ts';
import type { CodexOptions } from '../runtime/options.ts';
import type { Schema } from '../schema/schema.ts';
import { type ExecOptions, isCommand } from '../thread/exec.ts';
import type { ForkOptions, ResumeOptions, ThreadOptions } from '../thread/options.ts';
import type { ListOptions } from '../thread/storage/listing.ts';
import type { CheckOptions, TurnOptions } from '../turn/options.ts';
import * as types from '../util/option-types.ts';
import { tryCall } from '../util/try-call.ts';

/** Options for `codex.ask`. */
export interface AskOptions<S extends Schema | undefined = Schema | undefined>
  extends Omit<
      TurnOptions<S>,
      keyof AccessOptions | 'whenBusy' | 'check' | 'activeTools' | 'turnServiceTier'
    >,
    Pick<
      ThreadOptions,
      'config' | 'modelProvider' | 'baseInstructions' | 'developerInstructions'
    > {}

const { ANY, BOOLEAN, COUNT, FUNCTION, OBJECT, STRING, STRINGS, TIMEOUT } = types;
const { defineChoice, defineType, parseFields } = types;

const LIMIT = defineType(
  'a positive integer or Infinity',
  (value) => COUNT.accepts(value) || value === Number.POSITIVE_INFINITY,
);
const CONFIG = { ...OBJECT, copy: structuredClone };

const CALL = {
  signal: defineType('an AbortSignal', (value) => BOOLEAN.accepts(Object(value).aborted)),
  timeoutMs: TIMEOUT,
};
const COMMON = {
  ...CALL,
  model: STRING,
  serviceTier: STRING,
  personality: STRING,
  maxSteps: LIMIT,
  maxTokens: LIMIT,
};
const ACCESS = {
  cwd: { ...STRING, copy: resolve },
  sandbox: defineChoice(...Object.values(Sandbox)),
  approvalMode: defineChoice(...Object.values(ApprovalMode)),
};
const SETUP = {
  config: CONFIG,
  modelProvider: STRING,
  baseInstructions: STRING,
  developerInstructions: STRING,
};
const ANSWER = {
  schema: { ...ANY, copy: copySchema },
  overflow: defineChoice('file', 'truncate'),
  source: STRING,
  effort: STRING,
  summary: STRING,
  cyberAccessProgram: STRING,
};
const CHECK = {
  command: {
    ...STRINGS,
    expected: "a program and its arguments, such as ['npm', 'test']",
    accepts: isCommand,
    isRequired: true,
  },
  maxAttempts: COUNT,
  timeoutMs: TIMEOUT,
  onLine: FUNCTION,
} satisfies types.OptionTypes<CheckOptions>;
const RESUME = {
  ...COMMON,
  ...ACCESS,
  ...SETUP,
  grant: { ...ANY, copy: checkGrant },
  copyOnWrite: BOOLEAN,
  tools: OBJECT,
  onApproval: FUNCTION,
  onToolApproval: FUNCTION,
};
const FORK = { ...RESUME, ephemeral: BOOLEAN, threadSource: STRING };
const START = { ...FORK, rawEvents: BOOLEAN, serviceName: STRING, sessionStartSource: STRING };

/** By method. `call` stands for those that take only `signal` and `timeoutMs`. */
const OPTION_TYPES = {
  call: CALL,
  applyChanges: { ...CALL, allowProtected: STRINGS },
  read: { ...CALL, includeTurns: BOOLEAN },
  models: { ...CALL, includeHidden: BOOLEAN },
  account: { ...CALL, refreshToken: BOOLEAN },
  Codex: {
    codexPath: STRING,
    env: OBJECT,
    config: CONFIG,
    profile: STRING,
    apiKey: { ...STRING, isSecret: true },
    delivery: defineChoice('native', 'paired'),
    tracer: defineType('an OpenTelemetry Tracer', (value) =>
      FUNCTION.accepts(Object(value).startActiveSpan),
    ),
  } satisfies types.OptionTypes<CodexOptions>,
  startThread: START satisfies types.OptionTypes<ThreadOptions>,
  forkThread: FORK satisfies types.OptionTypes<ForkOptions>,
  resumeThread: RESUME satisfies types.OptionTypes<ResumeOptions>,
  ask: { ...COMMON, ...SETUP, ...ANSWER } satisfies types.OptionTypes<AskOptions>,
  run: {
    ...COMMON,
    ...ACCESS,
    ...ANSWER,
    whenBusy: defineChoice('wait', 'join'),
    check: { ...OBJECT, copy: (check: object) => parseFields('check', check, CHECK, 'check.') },
    activeTools: STRINGS,
    turnServiceTier: STRING,
  } satisfies types.OptionTypes<TurnOptions>,
  exec: {
    ...CALL,
    onLine: FUNCTION,
    stdin: defineType(
      'a string or a Uint8Array',
      (value) => typeof value === 'string' || value instanceof Uint8Array,
      structuredClone,
    ),
    env: OBJECT,
    cwd: STRING,
  } satisfies types.OptionTypes<ExecOptions>,
  listThreads: {
    ...CALL,
    cwd: defineType('a path or an array of paths', (value) => STRINGS.accepts([value].flat())),
    archived: BOOLEAN,
    searchTerm: STRING,
    modelProviders: STRINGS,
    sourceKinds: STRINGS,
    sectionId: STRING,
    sortKey: STRING,
    sortDirection: STRING,
    limit: defineType('a number', (value) => typeof value === 'number'),
    useStateDbOnly: BOOLEAN,
  } satisfies types.OptionTypes<ListOptions>,
};

/** A method that takes options. */
export type CallName = keyof typeof OPTION_TYPES;

/** Validates the options of a call, and returns a copy. */
export function parseOptions<T extends object>(call: CallName, options: T): T {
  return parseFields(call, options, OPTION_TYPES[call]);
}

/** A Standard Schema is immutable. A schema that cannot be cloned is refused when it is compiled. */
function copySchema(schema: unknown): unknown {
  return (
    ('~standard' in Object(schema) ? schema : tryCall(() => structuredClone(schema))) ?? schema
  );
}
