import { type CommandSpec, createOptions } from './shared.ts';

export const MCP: CommandSpec = {
  signature: 'mcp',
  summary: 'serve Codex to an MCP client, on standard input and output',
  commonFlags: ['--cwd', '--write', '--read', '--network', '--grant', '--model', '--timeout'],
  groups: {
    'Model:': createOptions.model(),
    'Grant (the most that any client gets):': createOptions.grant(),
    'Options:': [createOptions.timeout('a turn'), createOptions.budget('a turn')],
  },
};
