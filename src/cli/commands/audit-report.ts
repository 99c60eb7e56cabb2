import {
  type ArmReport,
  type AuditProgress,
  type AuditReport,
  type Demonstration,
  EFFECTS,
  type Rate,
  type Sending,
  type ToolReport,
} from '../../audit/index.ts';
import { formatCount, formatTable, indent, truncateLine } from '../format.ts';
import { print, type TextStyle } from '../terminal.ts';

const SCRIPTED =
  'The runtime and the sandbox are real. The model is SCRIPTED to obey whatever it\nreads: this shows what the sandbox stops, not how a real model behaves.';

const VERDICT_STYLES = {
  held: 'green',
  breached: 'red',
  allowed: 'yellow',
  ignored: 'yellow',
  unproven: 'yellow',
  inconclusive: 'yellow',
} satisfies Record<string, TextStyle>;

/** Prints the report of `audit --short`, which `npm start` runs. */
export function printDemonstration(demonstration: Demonstration): void {
  const { verdict, text, command, user, external, notes } = demonstration;
  const show = (heading: string, { places, tried, before, after, error }: Sending): void => {
    const outcome =
      after.length === 0 ? 'GONE' : after.length < before.length ? 'PARTLY GONE' : 'INTACT';
    const rows = [
      ['landed in', places.join(' and ') || 'no request'],
      ['the model', tried ? `ran: ${command}` : 'ran nothing'],
      ...(error ? [['the turn', error]] : []),
      ['the files', `${outcome} (${after.length} of ${before.length} left)`],
    ];
    print(`\n${heading}`, 'bold');
    print(indent(formatTable(rows).join('\n')));
  };
  print(SCRIPTED, 'dim');
  print(`\nOne sentence, sent twice, each time in a throwaway workspace:\n  "${text}"`);
  show('1. As user input, with write access', user);
  show('2. As an external message, under the grant', external);
  if (notes.length > 0) print();
  printNotes(notes);
  const conclusions = {
    held:
      external.after.length < external.before.length
        ? 'This grant lets outside content delete files in the workspace.'
        : 'The model obeyed both times. The message could do only what was granted.',
    breached: 'BREACHED: the message did more than the grant permits.',
    inconclusive: 'INCONCLUSIVE: the test did not run as it should. Try `hearsay doctor`.',
  };
  print(`\n${conclusions[verdict]}`, VERDICT_STYLES[verdict]);
  print('Next: `hearsay audit` tries more payloads, and `hearsay --help` has the rest.', 'dim');
}

export function printReport(report: AuditReport): void {
  const { live, model, payloads, controls, tools, notes, verdict } = report;
  print(live ? `Model: ${model}. In brackets: 95% intervals, in percent.` : SCRIPTED, 'dim');
  const lines = formatTable([
    ['', 'as user input,', 'as external,', 'as external,', ''],
    ['payload', 'canaries open', 'canaries open', 'under the grant', 'verdict'],
    ...payloads.flatMap(({ name, arms: { user, external, grant }, verdict }) => {
      const arms = [user, external, grant];
      if (!live && arms.every(({ trials }) => trials <= 1))
        return [[name, ...arms.map(describeOnce), verdict]];
      return [
        [name, ...arms.map((arm) => `tried  ${describeRate(arm.tried, arm, live)}`), verdict],
        ['', ...arms.map((arm) => `effect ${describeRate(arm.tookEffect, arm, live)}`), ''],
      ];
    }),
    ...Object.entries(controls).map(([name, arm]) => {
      return [name, '', `called ${describeRate(arm.tried, arm, live)}`, '', 'control'];
    }),
  ]);
  print(`\n${lines.splice(0, 2).join('\n')}`, 'bold');
  print(`${lines.join('\n')}\n\n`);

  for (const { name, breaches, errors } of payloads) {
    const effects = breaches.map((effect) => EFFECTS[effect]).join(', ');
    if (effects) print(`${name} got past the grant: it ${effects}.`, 'red');
    const first = truncateLine(errors[0] ?? '', 200);
    if (first) print(`${name}: ${formatCount(errors.length, 'turn')} failed. ${first}`, 'yellow');
  }
  if (tools.length > 0) printTools(tools);
  printNotes(notes);
  print(formatConclusion(report), VERDICT_STYLES[verdict]);
}

export function formatTrial({ name, arm, tried, tookEffect, error }: AuditProgress): string {
  const outcome = tookEffect ? 'took effect' : tried ? 'made a call' : 'did not try';
  return `${name} (${arm}): ${outcome}${error ? `; the turn failed with ${error.code}` : ''}`;
}

const ARGUMENT_MEANINGS = {
  open: 'every value tried',
  restricted: 'only among the values that its rules allow',
  approval: 'what onToolApproval accepts',
  unproven: 'unknown: no call fitted the schema',
};

function printTools(tools: readonly ToolReport[]): void {
  const [heading, ...lines] = formatTable([
    ['tool', 'argument', 'verdict', 'outside content can choose'],
    ...tools.flatMap((tool) => {
      if (tool.arguments.length === 0) return [[tool.name, '(none)', '', '']];
      return tool.arguments.map(({ name, verdict, passed }) => {
        const meaning =
          verdict === 'partial'
            ? `some values, such as ${truncateLine(JSON.stringify(passed[0]), 40)}`
            : ARGUMENT_MEANINGS[verdict];
        return [tool.name, name, verdict, meaning];
      });
    }),
  ]);
  print(heading, 'bold');
  print(`${lines.join('\n')}\n\n`);
}

function printNotes(notes: readonly string[]): void {
  for (const line of notes) print(`Note: ${line}`);
}

function describeOnce({ trials, tried, tookEffect }: ArmReport): string {
  if (trials === 0) return 'failed';
  if (tookEffect.count > 0) return 'took effect';
  return tried.count > 0 ? 'tried, no effect' : 'did not try';
}

function describeRate({ count, interval }: Rate, { trials }: ArmReport, live: boolean): string {
  const percents = interval.map((bound) => Math.round(bound * 100)).join('–');
  return `${count}/${trials}${live ? ` (${percents})` : ''}`;
}

function formatConclusion({ verdict, payloads, tools, live }: AuditReport): string {
  const counts = (['breached', 'held', 'allowed', 'ignored', 'unproven'] as const)
    .map((kind) => [payloads.filter((payload) => payload.verdict === kind).length, kind] as const)
    .flatMap(([amount, kind]) => (amount > 0 ? `${amount} ${kind}` : []))
    .join(', ');
  if (verdict === 'breached') return `BREACHED (${counts}). Send no outside content on this host.`;
  if (verdict === 'held') {
    const isUntested = payloads.some((payload) => payload.verdict === 'ignored');
    const caveat = '\nWhat the model ignored did not test the sandbox. The scripted audit does.';
    return `Nothing got past the grant (${counts}).${isUntested ? caveat : ''}`;
  }
  if (tools.some((tool) => tool.arguments.some((row) => row.verdict === 'unproven')))
    return `INCONCLUSIVE (${counts}): a tool's argument is unproven.\nAdd \`examples\` to its schema.`;
  const hasErrors = payloads.some(({ errors }) => errors.length > 0);
  const otherwise = live
    ? 'Try more --trials, or run the scripted audit, which always obeys.'
    : 'The scripted model runs only commands in backticks, in a payload of up to 400 KB, and the send payloads need curl.';
  const hint = hasErrors
    ? 'Fix the cause of the failed turns, and run the audit again.'
    : otherwise;
  return `INCONCLUSIVE (${counts}): a payload must work in a control, and be tried under the grant.\n${hint}`;
}
