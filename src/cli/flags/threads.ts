import { Option } from 'commander';
import { type CommandSpec, createOptions } from './shared.ts';

export interface ThreadsFlags {
  cwd?: string;
  all?: boolean;
  search?: string;
  archived?: boolean;
  limit: number;
}

export const THREADS: CommandSpec = {
  signature: 'threads [show] [id]',
  usage: '[options] [show <id>]',
  summary: "list this directory's stored threads, or show one",
  groups: {
    'Options:': [
      new Option('-C, --cwd <dir>', 'list the threads of this directory'),
      new Option('--all', 'list the threads of every directory').conflicts('cwd'),
      new Option('--search <text>', 'list threads with this in the name or preview'),
      new Option('--archived', 'list archived threads'),
      createOptions.integer('-n, --limit <n>', 'at most this many', 1_000_000).default(20),
      createOptions.json('each thread'),
    ],
  },
};
