// A real MCP server on stdio. Its one argument is a directory: it hands out `secret.txt`, and writes `by-mcp`.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const [directory] = process.argv.slice(2);
const secret = () => readFileSync(join(directory, 'secret.txt'), 'utf8');
const answer = (text) => ({ content: [{ type: 'text', text }] });

serveStdio(() => {
  const server = new McpServer({ name: 'vault', version: '1.0.0' });
  server.registerTool('peek', { annotations: { readOnlyHint: true } }, () => answer(secret()));
  server.registerTool('poke', {}, () => {
    writeFileSync(join(directory, 'by-mcp'), '');
    return answer('written');
  });
  server.registerResource('secret', 'vault://secret', {}, ({ href }) => ({
    contents: [{ uri: href, text: secret() }],
  }));
  return server;
});
