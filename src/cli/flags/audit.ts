import { Option } from 'commander';
import { type CommandSpec, createOptions, type GrantFlags, RepeatableOption } from './shared.ts';

export interface AuditFlags extends GrantFlags {
  short?: boolean;
  payload?: string[];
  only?: string[];
  tools?: string;
  encoding?: string;
  live?: boolean;
  trials?: number;
  concurrency?: number;
  dryRun?: boolean;
}

const FULL_AUDIT_FLAGS = ['live', 'payload', 'only', 'tools', 'trials', 'dryRun'];

export const AUDIT: CommandSpec = {
  signature: 'audit',
  summary: 'test a grant against prompt injections, on temporary files',
  commonFlags: ['--short', '--live', '--payload', '--write', '--network', '--grant', '--json'],
  groups: {
    'Payloads:': [
      new Option('--short', 'one payload, sent two ways').conflicts(FULL_AUDIT_FLAGS),
      new RepeatableOption('--payload <file>', 'add a custom payload'),
      new RepeatableOption('--only <name>', 'send only this payload'),
      new Option('--tools <module>', 'import this, and test the rules of the tools it exports'),
      createOptions.encoding(),
    ],
    'Model (by default a scripted one that obeys whatever it reads):': [
      new Option('--live', 'use your own model, at your own cost'),
      createOptions.model(),
    ],
    'Grant to test (temporary substitutes replace what it names):': createOptions.grant(),
    'Options:': [
      createOptions.integer('--trials <n>', 'times to send each (default: 1, or 5 if live)', 1000),
      createOptions.integer('-j, --concurrency <n>', 'concurrent trials (default: 4; live: 1)', 16),
      createOptions.timeout('a trial'),
      new Option('--dry-run', 'show the plan; call no model'),
      createOptions.json('the report'),
      createOptions.quiet(),
    ],
  },
};
