/** Whole MCP servers by name, or by server name the granted tools, or `true` for the whole server. */
export type McpServerGrant = readonly string[] | Readonly<Record<string, true | readonly string[]>>;

export function toMcpEntries(grant: McpServerGrant = []): [string, true | readonly string[]][] {
  return Array.isArray(grant) ? grant.map((name) => [name, true]) : Object.entries(grant);
}

/** Lists each whole server as `server`, and each single tool as `server=tool`. */
export function listMcpAccess(grant?: McpServerGrant): string[] {
  return toMcpEntries(grant).flatMap(([name, tools]) =>
    tools === true ? name : tools.map((tool) => `${name}=${tool}`),
  );
}
