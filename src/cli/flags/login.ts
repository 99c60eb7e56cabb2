import { Option } from 'commander';
import type { CommandSpec } from './shared.ts';

export type LoginFlags = { device?: boolean; withApiKey?: boolean };

export const LOGIN: CommandSpec = {
  signature: 'login',
  summary: 'log in to OpenAI; the Codex CLI shares the login',
  groups: {
    'Options:': [
      new Option('--device', 'use a code, on a machine with no browser'),
      new Option('--with-api-key', 'store an API key read from standard input').conflicts('device'),
    ],
  },
};

export const LOGOUT: CommandSpec = { signature: 'logout', summary: 'remove the stored login' };
