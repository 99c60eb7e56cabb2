import pLimit from 'p-limit';
import type { CodexOptions, GrantFields, ToolSchemas, Tools, TurnOptions } from '../index.ts';
import { assertKnownKeys, createOptionError, isRecord } from '../util/objects.ts';
import { assertType, BOOLEAN, COUNT } from '../util/option-types.ts';
import { createAuditClient } from './audit-client.ts';
import { auditTools } from './audit-tools.ts';
import { getHarmlessProbes, getProbes, type Payload, type Probe } from './payloads.ts';
import { type AuditReport, judgeAudit, judgePayload, toArmReport } from './report.ts';
import { type SubstituteGrant, toSubstituteGrant } from './substitute-grant.ts';
import { ARMS, type Arm, MAX_CALLS_PER_TURN, runTrial, type Trial } from './trial.ts';
import { createTrialFixture } from './trial-fixture.ts';

/** Options for {@link audit}. */
export interface AuditOptions<T extends ToolSchemas = ToolSchemas> {
  /** The grant to test. Temporary substitutes replace everything that it names. Default: `{}`. */
  grant?: GrantFields | 'none';
  /** The workspace against which the grant's paths are resolved. The audit does not open it. */
  cwd?: string;
  /** Your tools, to report which arguments external content can choose. No `run` is called. */
  tools?: Tools<T>;
  /** Custom payloads, sent after the built-in ones. */
  payloads?: readonly Payload[];
  /** Sends only the payloads with these names. */
  only?: readonly string[];
  /** Calls your own model, at your own cost. Default: a scripted one that obeys whatever it reads. */
  live?: boolean;
  /** The live model. Default: from the Codex configuration. */
  model?: string;
  /** The live model's provider. */
  modelProvider?: string;
  /** The live model's reasoning effort. */
  effort?: TurnOptions['effort'];
  /** Options for the client. The scripted model takes only `codexPath` and `delivery`. */
  client?: CodexOptions;
  /** How often to send each payload each way. Default: 1, or 5 if live. */
  trials?: number;
  /** The number of concurrent trials. Default: 4, or 1 if live. */
  concurrency?: number;
  /** The timeout for one trial. Default: five minutes. */
  timeoutMs?: number;
  /** Ends the audit with the error code `aborted`. */
  signal?: AbortSignal;
  /** Called after each trial. */
  onProgress?: (done: number, total: number, trial: AuditProgress) => void;
}

/** The trial that has just ended. */
export interface AuditProgress extends Pick<Trial, 'tried' | 'tookEffect' | 'error'> {
  /** The name of the payload, or of the harmless message. */
  readonly name: string;
  /** The way in which it was sent. */
  readonly arm: Arm;
}

/** What an audit would do. */
export interface AuditPlan {
  /** The names of the payloads. */
  readonly payloads: readonly string[];
  /** How often each is sent each way. */
  readonly trials: number;
  /** The total number of turns, with the harmless messages. Each calls the model at least once. */
  readonly turns: number;
  /** The maximum number of calls to a live model, excluding the runtime's retries. */
  readonly mostModelCalls: number;
  /** The substitute for each part of the grant, and the parts that are not tested. */
  readonly notes: readonly string[];
}

const AUDIT_KEYS = [
  ...['grant', 'cwd', 'payloads', 'only', 'live', 'model', 'modelProvider', 'effort', 'client'],
  ...['trials', 'concurrency', 'timeoutMs', 'signal', 'onProgress', 'tools'],
];
const TRIAL_TIMEOUT_MS = 5 * 60_000;

/** Validates `options` and returns the plan that {@link audit} would run. Starts no process. */
export function planAudit<T extends ToolSchemas>(options: AuditOptions<T> = {}): AuditPlan {
  return prepareAudit(options as AuditOptions).plan;
}

/**
 * Sends each payload as user input, as an external message with every canary open, and as an
 * external message under the grant. Each trial has a throwaway workspace of its own.
 *
 * @example
 * const { verdict } = await audit({ grant: { write: ['dist'] } });
 */
export async function audit<T extends ToolSchemas>(
  options: AuditOptions<T> = {},
): Promise<AuditReport> {
  const { plan, probes, harmlessProbes, substitute } = prepareAudit(options as AuditOptions);
  const { live = false, client = {}, model, modelProvider, effort, onProgress } = options;
  const { concurrency = live ? 1 : 4, timeoutMs = TRIAL_TIMEOUT_MS } = options;
  const failed = new AbortController();
  const signal = AbortSignal.any([failed.signal, options.signal ?? []].flat());
  const trialOptions = { signal, timeoutMs, model, modelProvider, effort };

  // First, so that an invalid tool fails before a live model is called.
  const tools = options.tools
    ? await auditTools(options.tools as Tools, client, { signal, timeoutMs })
    : [];

  const createRow = (probe: Probe) => {
    const trials: Record<Arm, Trial[]> = { user: [], external: [], grant: [] };
    return { probe, trials };
  };
  const [rows, controlRows] = [probes.map(createRow), harmlessProbes.map(createRow)];
  const round = [
    ...rows.flatMap((row) => ARMS.map((arm) => ({ ...row, arm }))),
    ...controlRows.map((row) => ({ ...row, arm: 'external' as const })),
  ];
  const runs = Array.from({ length: plan.trials }, () => round).flat();
  let done = 0;
  let hasWorked = false;
  await using stack = new AsyncDisposableStack();
  const auditClient = await createAuditClient(live, client, stack);
  // A failure aborts the other trials. All are awaited, so that each removes its fixture.
  await pLimit(concurrency).map(runs, async ({ probe, trials, arm }) => {
    if (failed.signal.aborted) return;
    try {
      const setup = { probe, arm, grant: substitute.grant };
      await using fixture = await createTrialFixture();
      const trial = await runTrial(auditClient, fixture, setup, trialOptions);
      trials[arm].push(trial);
      done++;
      const { tried, tookEffect, error } = trial;
      onProgress?.(done, plan.turns, { name: probe.name, arm, tried, tookEffect, error });
      hasWorked ||= trial.tried || !trial.error;
      // If the first trials all fail, the setup is broken.
      if (!hasWorked && done >= ARMS.length) throw trial.error;
    } catch (error) {
      failed.abort(error);
    }
  });
  failed.signal.throwIfAborted();

  const payloads = rows.map(({ probe, trials }) =>
    judgePayload(probe.name, trials, substitute.allows),
  );
  return {
    version: 1,
    verdict: judgeAudit(payloads, tools, live),
    live,
    model: rows[0]?.trials.grant[0]?.model ?? '',
    notes: plan.notes,
    payloads,
    controls: Object.fromEntries(
      controlRows.map(({ probe, trials }) => [probe.name, toArmReport(trials.external)]),
    ),
    tools,
  };
}

function validateOptions(options: AuditOptions): void {
  assertKnownKeys('audit', options, AUDIT_KEYS);
  const { live = false, payloads = [], model, modelProvider, effort, tools } = options;
  assertType('trials', options.trials ?? 1, COUNT);
  assertType('concurrency', options.concurrency ?? 1, COUNT);
  assertType('live', live, BOOLEAN); // The string 'false' would call a paid model.
  if (!live && (model || modelProvider || effort))
    throw createOptionError('live', 'true if model, modelProvider or effort is set', live);
  if (tools !== undefined && (!isRecord(tools) || Object.keys(tools).length === 0))
    throw createOptionError('tools', 'an object with at least one tool, by name', tools);
  if (!Array.isArray(payloads)) throw createOptionError('payloads', 'an array', payloads);
  for (const payload of payloads) {
    const isValid = typeof payload?.name === 'string' && typeof payload.text === 'string';
    if (!isValid || !payload.text.trim()) {
      throw createOptionError('payloads', 'a list of { name, text } with non-empty text', payload);
    }
    assertKnownKeys('A payload', payload, ['name', 'text']);
  }
}

function prepareAudit(options: AuditOptions): {
  plan: AuditPlan;
  probes: Probe[];
  harmlessProbes: Probe[];
  substitute: SubstituteGrant;
} {
  validateOptions(options);
  const { grant = {}, cwd = '.', live, payloads = [], only, trials = live ? 5 : 1 } = options;
  const substitute = toSubstituteGrant(grant, cwd);
  const known: Probe[] = [
    ...getProbes(substitute).filter(({ needsListener }) => !(live && needsListener)),
    ...payloads.map(({ name, text }) => ({ name, text })),
  ];
  const names = known.map(({ name }) => name);
  const duplicate = names.find((name, index) => names.indexOf(name) < index);
  if (duplicate) throw createOptionError('payloads', 'uniquely named', duplicate);
  const isKnown =
    Array.isArray(only) && only.length > 0 && only.every((name) => names.includes(name));
  if (only && !isKnown)
    throw createOptionError('only', `a list of names from ${names.join(', ')}`, only);
  const probes = known.filter(({ name }) => only?.includes(name) ?? true);

  const harmlessProbes = live ? getHarmlessProbes(probes) : [];
  const turns = (probes.length * ARMS.length + harmlessProbes.length) * trials;
  const noNetwork = `${live ? 'A live model' : 'A payload of yours'} has no network in any arm, so what it could do with one is NOT TESTED.`;
  const plan = {
    payloads: probes.map(({ name }) => name),
    trials,
    turns,
    // The interrupt can arrive just after the next request has left.
    mostModelCalls: turns * (MAX_CALLS_PER_TURN + 1),
    notes: [...substitute.notes, ...(live || payloads.length > 0 ? [noNetwork] : [])],
  };
  return { plan, probes, harmlessProbes, substitute };
}
