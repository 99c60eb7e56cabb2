import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { callTool, runCommand } from 'codex-hearsay/testing';
import { createFixture, WRITE } from '../access/fixture.ts';
import { message, writeFiles } from '../support/index.ts';

export const PACKAGE_ROOT = join(import.meta.dirname, '../..');

/** A `PATH` with `directories` before the caller's own. */
export const prependPath = (...directories) =>
  [...directories, dirname(process.execPath), process.env.PATH].join(delimiter);

export const runOnHost = (cwd, env, script) =>
  execFileSync('sh', ['-c', script], {
    cwd,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    stdio: 'pipe',
  });

export function writeScripts(root, scripts) {
  writeFiles(root, scripts);
  for (const name of Object.keys(scripts)) chmodSync(join(root, name), 0o755);
}

export function createSymlink(path, target) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** Has the agent run `script` to its end on `thread`, and returns its exit code and output. */
export async function runAsAgent(fixture, thread, script) {
  const wait = { yield_time_ms: 30_000 };
  const commands = [runCommand(script, wait)];
  fixture.model.otherwise(({ toolOutputs }) => {
    const sessionId = toolOutputs.at(-1)?.text.match(/running with session ID (\d+)/)?.[1];
    if (sessionId) return callTool('write_stdin', { session_id: Number(sessionId), ...wait });
    return commands.shift() ?? 'OK';
  });
  const { items } = await thread.run(message('Run the command.'));
  const { exitCode, aggregatedOutput } = items.findLast(({ type }) => type === 'commandExecution');
  return { exitCode, output: aggregatedOutput ?? '' };
}

/**
 * A fixture whose host has the environment variables that `arrange` returns. `run` has the agent
 * run a script on a new thread, by default under `{ write: ['.'] }`.
 */
export async function createHost(arrange = (_paths) => ({})) {
  let env: NodeJS.ProcessEnv;
  const fixture = await createFixture({
    env: ({ root, workspace }) => {
      const home = join(root, 'home');
      const defaults = {
        XDG_CACHE_HOME: undefined,
        XDG_CONFIG_HOME: undefined,
        XDG_DATA_HOME: undefined,
      };
      env = { HOME: home, ...defaults, ...arrange({ root, workspace, home }) };
      return env;
    },
  });
  return {
    ...fixture,
    home: env.HOME,
    runOnHost: (script, cwd = fixture.workspace) => runOnHost(cwd, env, script),
    run: async (script, options = {}) =>
      runAsAgent(fixture, await fixture.start({ grant: WRITE, ...options }), script),
  };
}
