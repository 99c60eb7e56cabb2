// A user's program, which check-package.ts compiles and runs against each install.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ExternalMessage } from 'codex-hearsay';
import { audit } from 'codex-hearsay/audit';
import { sanitizeMarkdown } from 'codex-hearsay/markdown';
import { runCommand, startScriptedModel } from 'codex-hearsay/testing';

await using model = await startScriptedModel();
const cwd = model.workspace;
const runCli = (...args: string[]) =>
  promisify(execFile)(join(import.meta.dirname, 'node_modules/.bin/hearsay'), args, {
    cwd,
    env: model.env,
  });

// The library: an external message starts a turn, and the default grant blocks its write.
model.script(
  runCommand('echo sandboxed; echo > blocked'),
  ({ toolOutputs }) => toolOutputs.at(-1)?.text ?? '',
);
const thread = await model.codex().startThread({ cwd });
const { finalResponse } = await thread.run(new ExternalMessage({ toolName: 'feed', content: 'x' }));
assert.match(finalResponse ?? '', /sandboxed/);
assert.throws(() => readFileSync(join(cwd, 'blocked')), { code: 'ENOENT' });

// The command line: a CI log leads to a fix, which a check verifies.
writeFileSync(join(cwd, 'ci.log'), 'FAIL: status is not "fixed"');
model.script(runCommand('echo fixed > status'), 'Fixed.');
const fixFlags = ['--file', 'ci.log', '--no-stdin', '--write', '.', '--check', 'grep fixed status'];
assert.equal((await runCli('run', 'Fix the test.', ...fixFlags)).stdout, 'Fixed.\n');
assert.equal(readFileSync(join(cwd, 'status'), 'utf8'), 'fixed\n');

// The parsers load lazily, so only running them shows that they are installed.
model.otherwise('Labelled.');
for (const [name, text] of Object.entries({ 'in.csv': 'id\na', 'in.json': '[{"id":"a"}]' })) {
  writeFileSync(join(cwd, name), text);
  assert.match((await runCli('batch', 'Label this.', name)).stdout, /"id":"a","answer":"Labelled/);
}
assert.doesNotMatch(sanitizeMarkdown('![a](https://example.com/a.png)'), /!\[/);
assert.equal(typeof audit, 'function');

// @ts-expect-error The protocol's types resolve, so an unknown method is refused.
await assert.rejects(model.codex().request('no/such/method', {}));
