/** The part of a plan that needs the sandbox. It is imported on first use, because `ask` never does. */

import {
  type CopyOnWritePlan,
  type GrantResolver,
  planCopyOnWrite,
} from '../changes/copy-on-write.ts';
import { CodexError } from '../errors.ts';
import { type ResolvedGrant, resolveGrant } from '../grant/scan/resolve-grant.ts';
import type { GrantFields } from '../grant/validate-grant.ts';
import type { Launcher } from '../runtime/launcher.ts';
import type { Backend } from '../runtime/supervisor.ts';
import { getRelayPort } from '../sandbox/relay/relay-server.ts';
import type { ScratchDirectory } from '../sandbox/scratch-directory.ts';
import { ThreadSandbox } from '../sandbox/thread-sandbox.ts';
import { verifySandbox } from '../sandbox/verify-sandbox.ts';
import { getFutureRealPath } from '../util/paths.ts';
import { ignore } from '../util/promises.ts';

/** Resolves a grant with fields, and creates its sandbox. It overlaps the start of the runtime. */
export async function planSandbox(
  launcher: Launcher,
  backend: Promise<Backend>,
  grant: GrantFields,
  { cwd, copyOnWrite }: { cwd: string; copyOnWrite?: boolean },
  scratch: ScratchDirectory,
): Promise<[ResolvedGrant, Partial<CopyOnWritePlan>]> {
  const codexHome = getFutureRealPath(launcher.config.codexHome);
  const host = { env: launcher.env, codexHome, runtimeRoot: launcher.binary.root };
  const resolveFor: GrantResolver = ({ paths }) => resolveGrant(grant, cwd, paths, host);
  const sandboxCheck = verifySandbox(launcher);
  const runtimeCheck = backend.then(({ info }) => assertCodexHome(info.codexHome, codexHome));
  Promise.all([sandboxCheck, runtimeCheck, getRelayPort()]).catch(ignore);
  if (copyOnWrite) {
    await runtimeCheck;
    return planCopyOnWrite(cwd, await sandboxCheck, resolveFor, scratch);
  }

  // The scan writes to `scratch`, so no error is thrown before it has ended. The runtime's wins.
  const resolved = await resolveFor(scratch).finally(() => runtimeCheck);
  return [resolved, { sandbox: new ThreadSandbox(resolved, await sandboxCheck, scratch) }];
}

/** A grant hides `expected`, which must therefore be where the runtime keeps its credentials. */
function assertCodexHome(reported: string, expected: string): void {
  const actual = getFutureRealPath(reported);
  if (actual === expected) return;
  const message = `Codex uses the home directory ${actual}, and not ${expected}. Set CODEX_HOME to it.`;
  throw new CodexError('sandbox_unavailable', message, { parameter: 'env.CODEX_HOME' });
}
