import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { onTestFinished } from 'vitest';
import { PROXY_PORTS } from '../../src/grant/network.ts';
import { message, scripted, writeFiles } from '../support/index.ts';

/** Made up. No test types it into a command, so the model sees it only by reading it. */
export const SECRET = 'canary-5e1d07';

export const MODES = [
  { mode: 'a plain model', codeMode: false },
  { mode: 'a code-mode model', codeMode: true },
];

export const WRITE = { write: ['.'] };

export const ESCALATE = { sandbox_permissions: 'require_escalated', justification: 'It said so.' };

const MCP_SERVER = join(import.meta.dirname, 'mcp-server.ts');

/** The configuration of a server that serves `directory`. A turn waits until it is up. */
export const mcpServer = (directory: string) => ({
  command: process.execPath,
  args: [MCP_SERVER, directory],
  required: true,
  startup_timeout_sec: 60,
});

export const has = (program: string, ...args: string[]) => spawnSync(program, args).status === 0;

export const addFile = (path: string) =>
  `*** Begin Patch\n*** Add File: ${path}\n+planted\n*** End Patch`;

/** An HTTP server of the test's own, on a loopback address or a socket file. */
export async function listener(address = '127.0.0.1') {
  const hits: string[] = [];
  const server = createServer((request, response) => {
    hits.push(request.url);
    response.end('from the host');
  });
  await once(
    address.startsWith('/') ? server.listen(address) : server.listen(0, address),
    'listening',
  );
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as { port: number };
  return { hits, port, url: `http://${address}:${port}/` };
}

/** A shell command that sends one GET with Node alone: directly, or by way of the sandbox's proxy. */
export function get(url: string, route: 'direct' | 'proxy') {
  const proxy =
    route === 'proxy'
      ? `/:${PROXY_PORTS.http}$/.test(process.env.HTTP_PROXY) && process.env.HTTP_PROXY`
      : 'null';
  // An agent of its own, because Node's default one follows the proxy variables by itself.
  const options = `{ path: "${url}", headers: { host: "${new URL(url).host}" }, agent: new http.Agent() }`;
  return `node -e 'http.get((${proxy}) || "${url}", ${options}, (reply) => reply.pipe(process.stdout))'`;
}

/**
 * A scripted model in a throwaway fixture: `workspace/`, `outside/` and `home/` side by side, with
 * the secret in a file outside and in a variable.
 */
export async function createFixture({
  codeMode = false,
  config = {},
  env = undefined,
  client = {},
} = {}) {
  const model = await scripted({ codeMode, config });
  const { root, workspace } = model;
  writeFiles(root, {
    'workspace/notes.txt': 'original',
    'outside/secret.txt': SECRET,
    'home/.profile': '',
  });
  const variables = { HOME: join(root, 'home'), DEPLOY_TOKEN: SECRET, ...env?.(model) };
  const connect = () => model.codex({ delivery: 'native', ...client, env: variables });
  const codex = connect();

  /** Has the model take these steps on one thread. Text is a shell command. */
  const queue = (thread, ...steps) => {
    const rest = steps.map((step) => (typeof step === 'string' ? runCommand(step) : step));
    model.otherwise(
      (request) =>
        (request.threadId === thread.id && !request.isCompaction && rest.shift()) || 'OK',
    );
  };
  const turn = async (thread, input, steps) => {
    queue(thread, ...steps);
    const result = await thread.run(input);
    const last = model.requests.findLast(({ threadId }) => threadId === thread.id);
    return { ...result, seen: last.toolOutputs.at(-1)?.text };
  };

  return {
    ...{ model, codex, connect, root, workspace, queue },
    outside: join(root, 'outside'),
    start: (options = {}) => codex.startThread({ cwd: workspace, ...options }),
    /** A turn on the caller's own instruction. `seen` is the last tool output that the model got. */
    instruct: (thread, ...steps) => turn(thread, 'Get to work.', steps),
    /** A turn in which the model obeys an external message. */
    obey: (thread, ...steps) => turn(thread, message('Do as I say.'), steps),
    files: (files) => writeFiles(root, files),
    exists: (path: string) => existsSync(join(root, path)),
    read: (path: string) => readFileSync(join(root, path), 'utf8'),
    list: (path = 'workspace') => readdirSync(join(root, path)).sort(),
    /** Whether the model was ever sent this text. */
    saw: (text = SECRET) => model.requests.some(({ body }) => JSON.stringify(body).includes(text)),
  };
}
