import { Option } from 'commander';
import {
  type CommandSpec,
  type CommonFlags,
  type ContentFlags,
  createOptions,
  GRANT_HEADING,
  type GrantFlags,
  RepeatableOption,
} from './shared.ts';

export interface RunFlags extends CommonFlags, ContentFlags, GrantFlags {
  file?: string[];
  stdin: boolean;
  dryRun?: boolean;
  events?: boolean;
  check?: string;
  maxAttempts?: number;
  patch?: string;
  allowProtected?: string[];
  resume?: string;
  ephemeral?: boolean;
}

function createTurnGroups(overflowDescription?: string): CommandSpec['groups'] {
  return {
    'Data (standard input, if piped, and each file):': [
      new RepeatableOption('-f, --file <path>', 'data: a text file or an image; may be repeated'),
      new Option('--no-stdin', 'do not read standard input'),
      createOptions.content(overflowDescription),
    ],
    'Model:': createOptions.model(),
    'Options:': [
      createOptions.instructionAndSchema(),
      createOptions.sanitize(),
      createOptions.json('the whole result'),
      new Option('--events', 'print each event, then the result, as JSON Lines')
        .implies({ json: true })
        .conflicts('sanitize'),
      new Option('--dry-run', 'show what would be sent and allowed; call no model'),
      createOptions.timeout('the whole command'),
      createOptions.budget('the turn'),
      createOptions.quiet(),
    ],
  };
}

export const RUN: CommandSpec = {
  signature: 'run [instruction]',
  summary: 'let the agent work on data, within a grant',
  commonFlags: [
    '--file',
    '--write',
    '--network',
    '--grant',
    '--check',
    '--patch',
    '--schema',
    '--json',
    '--model',
  ],
  groups: {
    ...createTurnGroups('text past 400 KB becomes a "file" (default); or "truncate"'),
    [GRANT_HEADING]: createOptions.grant(),
    'Changes:': [
      new Option('--check <command>', 'then run this under the grant, and exit with its code'),
      createOptions.integer(
        '--max-attempts <n>',
        'the most turns to pass --check (default: 1)',
        100,
      ),
      new Option('--patch <file>', 'leave the workspace as it is, and write a patch'),
      new RepeatableOption('--allow-protected <path>', 'let the patch change this protected file'),
    ],
    'Thread:': [
      new Option('--resume <id>', 'continue a stored thread; state the grant again'),
      new Option('--ephemeral', 'do not store the thread').conflicts('resume'),
    ],
  },
};

export const ASK: CommandSpec = {
  signature: 'ask [instruction]',
  summary: 'get an answer about data: no tools, nothing stored',
  commonFlags: ['--file', '--schema', '--sanitize', '--json', '--model', '--timeout', '--dry-run'],
  groups: createTurnGroups(),
};
