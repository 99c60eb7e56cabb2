import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type AuditOptions, audit, demonstrate, planAudit } from '../../audit/index.ts';
import { getErrorMessage } from '../../errors.ts';
import { pickDefined } from '../../util/objects.ts';
import { CliError, EXIT } from '../cli-error.ts';
import type { AuditFlags } from '../flags/audit.ts';
import { toGrant } from '../flags/shared.ts';
import { formatCount, formatProgressBar } from '../format.ts';
import { readText } from '../input.ts';
import type { Invocation } from '../invocation.ts';
import { showSpinner } from '../progress.ts';
import { print, printJson, printProgress, setStatus } from '../terminal.ts';
import { formatTrial, printDemonstration, printReport } from './audit-report.ts';

const EXIT_BY_VERDICT = { held: EXIT.ok, breached: EXIT.failed, inconclusive: EXIT.inconclusive };

/** `hearsay audit`. */
export async function auditCommand(invocation: Invocation<AuditFlags>): Promise<number> {
  const { flags } = invocation;
  const options = await toOptions(invocation);
  const plan = planAudit(options);
  if (flags.short) {
    const demonstration = await demonstrate(
      pickDefined(options, ['grant', 'cwd', 'client', 'signal', 'timeoutMs']),
    );
    if (flags.json) printJson(demonstration);
    else printDemonstration(demonstration);
    return EXIT_BY_VERDICT[demonstration.verdict];
  }

  const size = `${formatCount(plan.payloads.length, 'payload')} × 3 ways × ${formatCount(plan.trials, 'trial')}${flags.live ? ', and harmless controls' : ''}`;
  const cost = flags.live
    ? `at least ${plan.turns} and at most ${plan.mostModelCalls} calls to your model`
    : 'to a scripted model; no real one is called';
  if (flags.dryRun) {
    if (flags.json) printJson(plan);
    else print([`${size}: ${cost}.`, plan.payloads.join(', '), ...plan.notes].join('\n'));
    return EXIT.ok;
  }
  if (flags.live || !flags.quiet) printProgress(`${size}: ${cost}.`, 'dim');

  let done = 0;
  if (!flags.quiet) showSpinner(() => formatProgressBar(done, plan.turns));
  const onProgress: AuditOptions['onProgress'] = (count, total, trial) => {
    done = count;
    // A live trial can take minutes, and a log has no spinner.
    if (flags.live && !flags.quiet) printProgress(`${count}/${total} ${formatTrial(trial)}`, 'dim');
  };
  const report = await audit({ ...options, onProgress });
  setStatus(undefined);
  if (flags.json) printJson(report);
  else printReport(report);
  return EXIT_BY_VERDICT[report.verdict];
}

async function importTools(path: string): Promise<AuditOptions['tools']> {
  const flag = `--tools ${JSON.stringify(path)}`;
  const exports = await import(pathToFileURL(path).href).catch((error) => {
    throw new CliError('invalid_option', `Cannot import ${flag}: ${getErrorMessage(error)}`);
  });
  const tools = exports.tools ?? exports.default;
  if (tools) return tools;
  throw new CliError('invalid_option', `${flag} has no export named tools, and no default export.`);
}

async function toOptions({ flags, controller }: Invocation<AuditFlags>): Promise<AuditOptions> {
  const { cwd, only, live, model, effort, trials, concurrency, encoding } = flags;
  const payloads = await Promise.all(
    (flags.payload ?? []).map(async (path) => ({
      name: basename(path),
      text: await readText(path, { encoding }),
    })),
  );
  return {
    ...{ cwd, only, live, model, effort, trials, concurrency, payloads },
    // An unset environment variable still counts as granted. The audit never uses its value.
    grant: { ...toGrant(flags), env: flags.env?.map((flag) => flag.replace(/=.*/s, '')) },
    tools: flags.tools === undefined ? undefined : await importTools(flags.tools),
    modelProvider: flags.provider,
    client: { codexPath: flags.codexPath, profile: flags.profile, config: flags.config },
    timeoutMs: flags.timeout,
    signal: controller.signal,
  };
}
