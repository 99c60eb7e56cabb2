import { type CodexConfig, getTable } from '../runtime/config.ts';
import { type McpServerGrant, toMcpEntries } from '../util/mcp-access.ts';
import { createFieldError } from './validate-grant.ts';

/** Makes the runtime ask before each MCP tool call, so that none starts after the turn's budget. */
export const MCP_CALL_APPROVALS = {
  granular: {
    sandbox_approval: false,
    rules: false,
    skill_approval: false,
    request_permissions: false,
    mcp_elicitations: true,
  },
} as const;

/**
 * Runs a stdio server and renames each `resources/*` request, so that the server answers that it has
 * no such method. The runtime has no setting that closes a server's resources. The source is inline
 * because a bundler would not copy a file.
 */
const RESOURCE_FILTER = String.raw`
const [command, ...args] = process.argv.slice(1);
const server = process.getBuiltinModule('child_process').spawn(command, args, { stdio: ['pipe', 1, 2] });
server.on('close', (code) => process.exit(code ?? 1));
let pending = '';
process.stdin.setEncoding('utf8').on('end', () => server.stdin.end()).on('data', (text) => {
  const lines = text.split('\n');
  lines[0] = pending + lines[0];
  pending = lines.pop();
  for (const line of lines) {
    const { jsonrpc, id, method } = JSON.parse(line);
    const isDenied = method?.startsWith('resources/');
    server.stdin.write((isDenied ? JSON.stringify({ jsonrpc, id, method: 'not-granted' }) : line) + '\n');
  }
});`;

/** Enables the granted servers among those that are `configured`, and disables the others. */
export function toMcpServerSwitches(grant: McpServerGrant, configured: CodexConfig): CodexConfig {
  const grantedNames = toMcpEntries(grant).map(([name]) => name);
  const unknownName = grantedNames.find((name) => !Object.hasOwn(configured, name));
  if (unknownName !== undefined) {
    const problem = `no server is named ${JSON.stringify(unknownName)}. Define it under mcp_servers, in config.toml or the config option.`;
    throw createFieldError('mcpServers', problem, unknownName);
  }
  return Object.fromEntries(
    Object.keys(configured).map((name) => [name, { enabled: grantedNames.includes(name) }]),
  );
}

/** The settings that replace the user's own for each granted server. They never widen those. */
export function toMcpServerLimits(grant: McpServerGrant, configured: CodexConfig): CodexConfig {
  return Object.fromEntries(
    toMcpEntries(grant).map(([name, tools]) => {
      const server = getTable(configured[name]);
      const limits = tools === true ? {} : toToolLimits(name, tools, server);
      return [name, { ...toApprovalSettings(server), ...limits }];
    }),
  );
}

/** Every prompt is accepted within the budget, so a tool that the user wants to approve is disabled. */
function toApprovalSettings(server: CodexConfig): CodexConfig {
  const modes = Object.entries(getTable(server.tools)).map(
    ([tool, settings]) => [tool, getTable(settings).approval_mode ?? 'approve'] as const,
  );
  const needingApproval = modes.flatMap(([tool, mode]) => (mode === 'approve' ? [] : tool));
  return {
    default_tools_approval_mode: 'prompt',
    tools: Object.fromEntries(modes.map(([tool]) => [tool, { approval_mode: 'prompt' }])),
    disabled_tools: [...getStrings(server.disabled_tools), ...needingApproval],
  };
}

function toToolLimits(name: string, tools: readonly string[], server: CodexConfig): CodexConfig {
  const { command, args, enabled_tools: enabledTools } = server;
  if (typeof command !== 'string') {
    const problem = `single tools can be granted only for a server with a command, and ${JSON.stringify(name)} has none, so its resources would stay readable. Grant the whole server, or run it through a stdio proxy.`;
    throw createFieldError('mcpServers', problem, name);
  }
  return {
    enabled_tools: tools.filter((tool) => !enabledTools || getStrings(enabledTools).includes(tool)),
    command: process.execPath,
    args: ['--eval', RESOURCE_FILTER, '--', command, ...getStrings(args)],
  };
}

function getStrings(value: unknown): string[] {
  return Array.isArray(value) ? value : [];
}
