import { Option } from 'commander';
import { type CommandSpec, createOptions, GRANT_HEADING, type GrantFlags } from './shared.ts';

export interface DoctorFlags extends GrantFlags {
  live?: boolean;
}

export const DOCTOR: CommandSpec = {
  signature: 'doctor [command...]',
  usage: '[options] [-- command...]',
  summary: 'check the setup; or, after --, try a command under a grant',
  commonFlags: ['--live', '--cwd', '--write', '--read', '--network', '--env', '--grant', '--json'],
  groups: {
    'Model:': [new Option('--live', 'also call the model, once'), createOptions.model()],
    [GRANT_HEADING]: createOptions.grant(),
    'Options:': [createOptions.json('the findings'), createOptions.timeout('the whole command')],
  },
};
