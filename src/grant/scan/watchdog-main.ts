/** The program that a watchdog starts once its host process has died. Its stdin is a `WatchdogState`. */

import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { deserialize } from 'node:v8';
import { ProtectedPaths } from './protected-paths.ts';
import { quarantineNewEntries } from './quarantine-pass.ts';
import { TreeScanner } from './tree-scanner.ts';
import type { WatchdogState } from './watchdog.ts';

/** The sandbox dies with the host process, but its last writes can come later than the first pass. */
const SECOND_PASS_DELAY_MS = 500;

const state = Buffer.from(await text(process.stdin), 'base64');
const { snapshot, scope }: WatchdogState = deserialize(state);
const paths = ProtectedPaths.revive(snapshot);
const scanner = new TreeScanner(scope.roots, scope.hidden);
for (const delayMs of [0, SECOND_PASS_DELAY_MS]) {
  await setTimeout(delayMs);
  const { notices } = await quarantineNewEntries(paths, scanner, scope);
  for (const { code, message } of notices) process.emitWarning(message, { code });
}
