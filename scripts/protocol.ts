// Generates protocol types with the pinned runtime, and adapts them to Node's module resolution.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';

/** Replies whose type is not named after the request's parameters or its method. */
const IRREGULAR_REPLIES = {
  'account/logout': 'LogoutAccountResponse',
  'account/rateLimits/read': 'GetAccountRateLimitsResponse',
  'account/usage/read': 'GetAccountTokenUsageResponse',
  'account/workspaceMessages/read': 'GetWorkspaceMessagesResponse',
  'config/batchWrite': 'ConfigWriteResponse',
  'config/mcpServer/reload': 'McpServerRefreshResponse',
  'config/value/write': 'ConfigWriteResponse',
};

export function generateProtocol(directory) {
  const launcher = createRequire(import.meta.url).resolve('@openai/codex/bin/codex.js');
  const home = mkdtempSync(join(tmpdir(), 'hearsay-build-'));
  rmSync(directory, { recursive: true, force: true });
  try {
    const args = [launcher, 'app-server', 'generate-ts', '--experimental', '--out', directory];
    execFileSync(process.execPath, args, {
      env: { ...process.env, CODEX_HOME: home },
      stdio: 'pipe',
    });
  } finally {
    rmSync(home, { recursive: true });
  }

  const files = readdirSync(directory, { recursive: true }).filter((file) => file.endsWith('.ts'));
  for (const file of files) {
    const source = readFileSync(join(directory, file), 'utf8')
      .replace('from "./v2"', 'from "./v2/index"')
      .replaceAll(/from "(\.[^"]+)"/g, 'from "$1.ts"')
      .replaceAll(/\bbigint\b/g, 'number'); // What JSON.parse really gives.
    writeFileSync(join(directory, file), source);
  }
  writeFileSync(join(directory, 'Replies.ts'), describeReplies(directory, files));
}

/** The runtime lists each method's parameters but not its reply, so pair them by name. */
function describeReplies(directory, files) {
  const modules = new Map(
    files.sort().map((file) => [basename(file, '.ts'), file.replace('\\', '/').slice(0, -3)]),
  );
  const requests = readFileSync(join(directory, 'ClientRequest.ts'), 'utf8');
  const rows = [...requests.matchAll(/"method": "([^"]+)", id: RequestId, params\??: (\w+)/g)].map(
    ([, method, params]) => {
      const pascalCase = method.replaceAll(/(?:^|[/_])(\w)/g, (_, letter) => letter.toUpperCase());
      const name = [
        IRREGULAR_REPLIES[method],
        `${params.replace(/Params$/, '')}Response`,
        `${pascalCase}Response`,
      ].find((candidate) => modules.has(candidate));
      return `  "${method}": ${name ? `import("./${modules.get(name)}.ts").${name}` : 'unknown'};`;
    },
  );
  return `export interface Replies {\n${rows.join('\n')}\n}\n`;
}
