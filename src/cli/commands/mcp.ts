import { once } from 'node:events';
import { isatty } from 'node:tty';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { Conversations } from '../../mcp/conversations.ts';
import { createServer } from '../../mcp/server.ts';
import { EXIT } from '../cli-error.ts';
import { type GrantFlags, toGrant } from '../flags/shared.ts';
import { type Invocation, withCodex } from '../invocation.ts';
import { printProgress, printWarning } from '../terminal.ts';

const MAX_REQUEST_BYTES = 64 * 1024 * 1024;

/** `hearsay mcp`: serves until the client closes standard input. */
export function mcp(invocation: Invocation<GrantFlags>): Promise<number> {
  const { flags, controller } = invocation;
  const { cwd = '.', model, effort, maxSteps, maxTokens } = flags;
  return withCodex(invocation, async (codex) => {
    const conversations = await Conversations.open(codex, {
      ...{ cwd, model, effort, maxSteps, maxTokens },
      grant: toGrant(flags),
      modelProvider: flags.provider,
      timeoutMs: flags.timeout,
    });
    if (isatty(0))
      printProgress('Serving MCP on standard input and output. An MCP client should start this.');

    const { stdin, stdout } = process;
    const transport = new StdioServerTransport(stdin, stdout, { maxBufferSize: MAX_REQUEST_BYTES });
    const server = serveStdio(() => createServer(conversations), {
      transport,
      onerror: ({ message }) => printWarning(message),
    });
    // The transport pauses stdin when it closes itself, for example on an oversized request.
    const { signal } = controller;
    await Promise.race(['end', 'pause'].map((event) => once(stdin, event, { signal }))).finally(
      () => server.close(),
    );
    return stdin.readableEnded ? EXIT.ok : EXIT.failed;
  });
}
