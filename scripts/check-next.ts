// `npm run check:next`: builds a standalone Next.js app with the configuration in docs/install.md,
// moves it away from its node_modules, and runs a turn with a sandboxed command in it.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runCommand, startScriptedModel } from '../dist/testing/index.js';

const ROUTE = `
import { Codex, ExternalMessage } from 'codex-hearsay';

export async function POST(request) {
  await using codex = new Codex();
  const thread = await codex.startThread({ cwd: process.env.WORKSPACE });
  const message = await ExternalMessage.fromBytes(request.body, { toolName: 'form' });
  return new Response((await thread.run(['Answer.', message])).finalResponse);
}`;

async function findFreePort() {
  await using server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return server.address().port;
}

using temp = mkdtempDisposableSync(join(tmpdir(), 'hearsay-next-'));
const [app, deployment] = [join(temp.path, 'app'), join(temp.path, 'deployment')];
const [, config] = /^```js\n(\/\/ next\.config.*?)^```/ms.exec(
  readFileSync('docs/install.md', 'utf8'),
);
mkdirSync(join(app, 'app/turn'), { recursive: true });
writeFileSync(join(app, 'package.json'), '{ "type": "module", "private": true }');
writeFileSync(join(app, 'next.config.js'), config);
writeFileSync(join(app, 'app/turn/route.js'), ROUTE);

const packArgs = ['pack', '--silent', '--pack-destination', temp.path];
const tarball = join(temp.path, execFileSync('npm', packArgs, { encoding: 'utf8' }).trim());
const options = {
  cwd: app,
  env: { ...process.env, NEXT_TELEMETRY_DISABLED: '1' },
  stdio: 'inherit',
};
execFileSync('npm', ['install', '--no-audit', tarball, 'next', 'react', 'react-dom'], options);
execFileSync('node_modules/.bin/next', ['build'], options);
renameSync(join(app, '.next/standalone'), deployment);
rmSync(app, { recursive: true });

await using model = await startScriptedModel();
model.script(runCommand('echo "sum $((6 * 7))"'), ({ toolOutputs }) => toolOutputs.at(-1).text);
const port = await findFreePort();
using server = spawn(process.execPath, ['server.js'], {
  cwd: deployment,
  env: { ...model.env, PORT: port, HOSTNAME: '127.0.0.1', WORKSPACE: model.workspace },
  stdio: ['ignore', 'pipe', 'inherit'],
});
for await (const chunk of server.stdout.iterator({ destroyOnReturn: false }))
  if (chunk.includes('Ready')) break;

const response = await fetch(`http://127.0.0.1:${port}/turn`, { method: 'POST', body: 'Hello.' });
assert.match(await response.text(), /sum 42/);
assert.equal(model.requests[0].toolOutputs[0].text, 'Hello.');
console.log('The standalone build ran a turn.');
