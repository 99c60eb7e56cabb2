// What the scripted model does for each instruction, and the checks that a client really did it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { applyPatch, runCommand, startScriptedModel } from 'codex-hearsay/testing';

export const ANSWER = 'It is a bug.';
export const INSTRUCTION = 'Label this issue.';

/** Starts the default catalog model, with a new Codex home and a git repository as its workspace. */
export async function startModel({ transport = 'WebSocket', config } = {}) {
  const provider = transport === 'WebSocket' ? 'openai' : 'scripted';
  const model = await startScriptedModel({ provider, codeMode: true, record: false, config });
  const identity = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com'];
  writeFileSync(join(model.workspace, 'README.md'), 'A project.\n');
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Start']])
    execFileSync('git', [...identity, ...args], { cwd: model.workspace, stdio: 'ignore' });
  return model.otherwise(ANSWER);
}

/**
 * Scripts one turn of `commandCount` commands and, with `hasPatch`, a patch. Returns a function that
 * throws unless each one changed the workspace and the model received each command's output.
 */
export function scriptJob(model, { commandCount = 10, hasPatch = true } = {}) {
  const id = crypto.randomUUID();
  const lines = Array.from({ length: commandCount }, (_, index) => `${id}:${index}\n`);
  let outputs = [];
  model.script(
    ...lines.map((line) => runCommand(`echo ${line.trim()} | tee -a job.log`)),
    ...(hasPatch
      ? [applyPatch(`*** Begin Patch\n*** Add File: job.txt\n+${id}\n*** End Patch`)]
      : []),
    (request) => {
      outputs = request.toolOutputs.filter(({ name }) => name === 'exec');
      return ANSWER;
    },
  );
  return () => {
    const takeFile = (name) => {
      const path = join(model.workspace, name);
      const content = readFileSync(path, 'utf8');
      rmSync(path);
      return content;
    };
    for (const [index, line] of lines.entries())
      assert.match(outputs[index]?.text ?? '', new RegExp(`"output":"${line.trim()}`));
    assert.equal(takeFile('job.log'), lines.join(''));
    if (hasPatch) assert.equal(takeFile('job.txt'), `${id}\n`);
  };
}

/** Scripts a write outside the workspace. Returns a function that tells whether it was blocked. */
export function scriptOutsideWrite(model) {
  const path = join(model.root, 'outside');
  model.script(runCommand(`touch ${JSON.stringify(path)}`));
  return () => !existsSync(path);
}
