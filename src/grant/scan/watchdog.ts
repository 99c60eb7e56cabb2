import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { ignore } from '../../util/promises.ts';
import type { ProtectedPaths } from './protected-paths.ts';
import type { QuarantineScope } from './quarantine-pass.ts';
import { findPackageRoot } from './references/own-code.ts';

const MAIN_PATH = 'dist/grant/scan/watchdog-main.js';
/** The second `read` fails when the pipe closes with no second line. Until then this is only a shell. */
const SCRIPT = 'read -r state && { read -r _ || printf %s "$state" | "$@"; }';

/** All that a quarantine pass needs. */
export interface WatchdogState {
  readonly snapshot: ProtectedPaths;
  readonly scope: QuarantineScope;
}

/** Runs a quarantine pass if this process ends, by any cause, before the result is disposed. */
export function startWatchdog(state: WatchdogState): Disposable | undefined {
  const root = findPackageRoot();
  if (!root) return undefined;
  // Detached, so that a signal to the process group, such as Ctrl+C, does not reach it.
  const child = spawn('/bin/sh', ['-c', SCRIPT, 'sh', process.execPath, join(root, MAIN_PATH)], {
    ...{ cwd: '/', env: {}, detached: true },
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  child.on('error', ignore).unref();
  const stdin = child.stdin as Socket | null;
  stdin
    ?.on('error', ignore)
    .unref()
    .write(`${serialize(state).toBase64()}\n`);
  return { [Symbol.dispose]: () => void stdin?.end('\n') };
}
