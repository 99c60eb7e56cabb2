import { Command, CommanderError, Help } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { AUDIT } from './flags/audit.ts';
import { BATCH } from './flags/batch.ts';
import { DOCTOR } from './flags/doctor.ts';
import { formatShortHelp } from './flags/help.ts';
import { LOGIN, LOGOUT } from './flags/login.ts';
import { MCP } from './flags/mcp.ts';
import { assertNoStrayArguments } from './flags/operands.ts';
import { ASK, RUN } from './flags/run.ts';
import { type CommandSpec, RepeatableOption } from './flags/shared.ts';
import { THREADS } from './flags/threads.ts';
import type { Invocation } from './invocation.ts';
import { print, printProgress } from './terminal.ts';

type Action = (invocation: Invocation<never>) => Promise<number>;

/** Each command's flags, and its implementation, which is imported lazily to keep --help quick. */
const COMMANDS: [CommandSpec, () => Promise<Action>][] = [
  [RUN, async () => (await import('./commands/run.ts')).run],
  [ASK, async () => (await import('./commands/run.ts')).ask],
  [BATCH, async () => (await import('./commands/batch.ts')).batch],
  [AUDIT, async () => (await import('./commands/audit.ts')).auditCommand],
  [DOCTOR, async () => (await import('./commands/doctor.ts')).doctor],
  [MCP, async () => (await import('./commands/mcp.ts')).mcp],
  [THREADS, async () => (await import('./commands/threads.ts')).threads],
  [LOGIN, async () => (await import('./commands/login.ts')).login],
  [LOGOUT, async () => (await import('./commands/login.ts')).logout],
];

const OVERVIEW = `
The argument is the instruction. Standard input and each --file are data, and
can cause no more than the flags grant. hearsay COMMAND --help lists the flags.
  hearsay audit --short      # see what that stops; needs no account
  git diff | hearsay run "Review this."
  hearsay run "Fix the test." --file ci.log --write . --check "npm test"`;

/** Creates the argument parser. Aborting `controller` stops the command that it runs. */
export function createProgram(controller: AbortController): Command {
  const program = new Command('hearsay')
    .description('Hand the Codex agent content that it can read and cannot take orders from.')
    .version(manifest.version)
    .usage('<command> [options] | --version')
    .configureHelp({ subcommandTerm: (command) => command.name(), visibleOptions: () => [] })
    .configureOutput({ outputError: (text) => printProgress(text) })
    .addHelpText('after', OVERVIEW)
    .showHelpAfterError('(--help shows the usage)')
    .hook('preSubcommand', (_, command) => assertNoStrayArguments(command, process.argv.slice(3)))
    .exitOverride();

  for (const [{ signature, usage, summary, groups = {}, commonFlags }, loadAction] of COMMANDS) {
    const command = program.command(signature).description(summary);
    if (usage) command.usage(usage);
    const { 'Options:': general = [], ...special } = groups;
    for (const [heading, options] of Object.entries({ ...special, 'Options:': general })) {
      for (const option of options.flat()) command.addOption(option.helpGroup(heading));
    }
    command.addOption(
      new RepeatableOption('-c, --config <key=value>', 'override a setting of config.toml'),
    );
    command.option('-p, --profile <name>', 'apply $CODEX_HOME/<name>.config.toml');
    command.option('--codex-path <file>', 'use this Codex binary, not the pinned one');
    command.option('--help-all', 'describe every flag');
    command.configureHelp({ formatHelp: () => formatShortHelp(command, commonFlags) });
    command.on('option:help-all', () => {
      print(new Help().formatHelp(command, new Help()));
      throw new CommanderError(0, 'commander.helpDisplayed', '');
    });
    command.action(async () => {
      const [action, { resolveFlags }] = await Promise.all([
        loadAction(),
        import('./flags/resolve.ts'),
      ]);
      const { args, flags } = await resolveFlags(command.args, command.opts());
      process.exitCode = await action({ args, flags: flags as never, controller });
    });
  }
  return program;
}
