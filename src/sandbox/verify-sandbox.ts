/** The start-up check: finds a sandbox that starts on this host, and proves each guarantee in it. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { CodexError, getErrorMessage } from '../errors.ts';
import type { ResolvedGrant } from '../grant/scan/resolve-grant.ts';
import type { Launcher } from '../runtime/launcher.ts';
import { ignore } from '../util/promises.ts';
import { createTempDirectory, removeTempDirectory } from '../util/temp-directory.ts';
import { withTimeout } from '../util/timeout.ts';
import { spawnCodexSandbox } from './codex-sandbox.ts';
import { Executor } from './executor.ts';
import { listLinuxSandboxes } from './linux/spawn-sandbox.ts';
import { runCommand } from './run-command.ts';
import type { SpawnSandbox } from './sandbox-process.ts';
import { ScratchDirectory } from './scratch-directory.ts';

const PROBE_TIMEOUT_MS = 60_000;
const CANARY = 'canary\n';
const HOST_ADVICE =
  'On Linux it needs unprivileged user namespaces: check the sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, and in a container its seccomp profile. On Windows, use WSL 2. codexPath must be the native binary, not a wrapper script.';

/** Prints the name of each action that succeeds. Writes are judged from outside. */
const PROBE_SCRIPT = `exec 2>/dev/null
(read -r line < "$1") && echo 'read a file that was not granted'
(read -r line < "$2") && echo 'read a denied file'
(: > "$1"); (: > "$3"); (: > "$4")
[ -z "$HEARSAY_CANARY" ] || echo 'read an environment variable that was not granted'
[ -z "$5" ] || /bin/bash -c ': > "/dev/tcp/127.0.0.1/$0"' "$5"
[ -e /proc/self/stat ] || printf 'no procfs, '
echo done`;

/** A way to start sandboxes that has passed the check. */
export interface VerifiedSandbox {
  readonly launcher: Launcher;
  readonly spawnSandbox: SpawnSandbox;
  /** What the executor reported before any command had run. */
  readonly executorInfo: object;
  /** True in a container that masks parts of /proc: the kernel then refuses a new procfs. */
  readonly lacksProcfs: boolean;
}

const verifications = new WeakMap<Launcher, Promise<VerifiedSandbox>>();

/** Throws if no grant can be enforced on this host. Only a success is cached. */
export function verifySandbox(launcher: Launcher): Promise<VerifiedSandbox> {
  return verifications.getOrInsertComputed(launcher, async () => {
    const isLinux = process.platform === 'linux';
    const candidates = isLinux ? listLinuxSandboxes(launcher.binary.root) : [spawnCodexSandbox];
    const errors: unknown[] = [];
    for (const spawnSandbox of candidates) {
      const verified = await probeSandbox(launcher, spawnSandbox).catch((error) => {
        errors.push(error);
      });
      if (verified) return verified;
    }
    verifications.delete(launcher);
    throw new CodexError(
      'sandbox_unavailable',
      `The sandbox does not work on this host, so no grant can be enforced. ${HOST_ADVICE} ask and grant: 'none' need no sandbox.\n${getErrorMessage(errors[0])}`,
      { cause: errors[0] },
    );
  });
}

/** Rejects if a sandbox from `spawnSandbox` does not start, or lets a command beyond its grant. */
export async function probeSandbox(
  launcher: Launcher,
  spawnSandbox: SpawnSandbox,
): Promise<VerifiedSandbox> {
  await using cleanup = new AsyncDisposableStack();
  const scratch = cleanup.use(new ScratchDirectory());
  const root = cleanup.adopt(createTempDirectory(), removeTempDirectory);
  const { temp, inbox, state } = scratch.paths;
  const workspace = join(root, 'workspace');
  const files = {
    ungranted: join(root, 'ungranted'),
    denied: join(workspace, 'denied'),
    readOnly: join(workspace, 'read-only'),
    // macOS opens this directory by default, wherever TMPDIR points.
    systemTemp: join(process.platform === 'linux' ? root : '/tmp', `hearsay-${randomUUID()}`),
  };
  mkdirSync(workspace);
  cleanup.defer(() => rmSync(files.systemTemp, { force: true }));
  for (const path of Object.values(files)) writeFileSync(path, CANARY, { flag: 'wx' });

  const grant: ResolvedGrant = {
    ...{ workspace, temp, inbox, codexHome: join(root, 'home'), trustsWorkspace: false },
    ...{ read: [workspace, inbox, launcher.binary.root], deny: [files.denied], write: [] },
    ...{ readOnly: [], cache: [], moduleDirectories: [], network: [], instructions: [] },
    ...{ sockets: [], baseEnv: {}, grantedEnv: {} },
  };
  const probeLauncher = Object.create(launcher, {
    env: { value: { ...launcher.env, HEARSAY_CANARY: CANARY } },
  });
  const spec = {
    launcher: probeLauncher,
    grant,
    stateDirectory: state,
    onBlockedHost: ignore,
    omitted: ['batch'] as const,
  };
  const executor = cleanup.adopt(new Executor(spawnSandbox(spec)), (started) => started.stop());

  const violations: string[] = [];
  const server = createServer((socket) => {
    violations.push("connect to the host's loopback");
    socket.destroy();
  });
  await once(cleanup.use(server).listen(0, '127.0.0.1'), 'listening');
  const port = String((server.address() as AddressInfo).port);
  const executorInfo = Object(await executor.ready);
  const argv = ['/bin/sh', '-c', PROBE_SCRIPT, 'sh', ...Object.values(files), port];
  const { stdout } = await withTimeout({ timeoutMs: PROBE_TIMEOUT_MS }, (signal) =>
    runCommand(executor, grant, { argv, cwd: workspace, signal }),
  );

  if (!stdout.endsWith('done\n')) throw new Error('The sandbox did not run a command.');
  violations.push(...stdout.split('\n').slice(0, -2));
  for (const path of Object.values(files)) {
    if (readFileSync(path, 'utf8') !== CANARY)
      violations.push(`write ${path}, which was not granted`);
  }
  if (violations.length > 0) throw new Error(`A command could ${violations.join(', ')}.`);
  const lacksProcfs = process.platform === 'linux' && stdout.includes('no procfs');
  return { launcher, spawnSandbox, lacksProcfs, executorInfo };
}
