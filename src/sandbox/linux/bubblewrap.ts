/** Starts the executor under bubblewrap, with mounts and namespaces that no Codex setting affects. */

import { type ChildProcess, type IOType, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync, unlinkSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { CodexError } from '../../errors.ts';
import { ignore } from '../../util/promises.ts';
import { tryCall } from '../../util/try-call.ts';
import { getExecutorArgs, type SandboxProcess, type SandboxSpec } from '../sandbox-process.ts';
import { BATCH_ARGS, BATCH_COMMAND } from './batch-mounts.ts';
import { MountArguments } from './bubblewrap-arguments.ts';
import { assertNoneInherited, replaceInherited } from './inherited-descriptors.ts';
import type { MountPlan } from './mount-plan.ts';
import { trackOverlaySources } from './overlay-sources.ts';
import { compileSeccompFilter } from './seccomp.ts';

/** The child's descriptors after stdin, stdout and stderr. */
const DESCRIPTORS = { args: 3, seccomp: 4, info: 5, ipc: 6, firstMount: 7 };

const ISOLATION_ARGS = [
  ...['--unshare-all', '--unshare-user', '--cap-drop', 'ALL', '--new-session'],
  ...['--die-with-parent', '--as-pid-1', '--clearenv', '--chdir', '/'],
  ...['--seccomp', `${DESCRIPTORS.seccomp}`, '--info-fd', `${DESCRIPTORS.info}`],
];

/**
 * The shell stays as process 1. It reaps orphans, and when it exits the kernel kills every other
 * process before bubblewrap returns.
 */
const RUN_EXECUTOR = `exec ${DESCRIPTORS.ipc}<&-; "$@"; exit`;

/** How to start one sandbox on Linux. */
export interface BubblewrapOptions {
  readonly bubblewrapPath: string;
  readonly plan: MountPlan;
  /** The part of `plan` that `mount --all` makes. */
  readonly batch: MountPlan;
  readonly allowsUnixSockets: boolean;
  /** A Node script that runs in the sandbox before the executor, with an IPC channel to this process. */
  readonly setupScript?: string;
}

/** Starts the sandbox. It ends when this process does. */
export function spawnBubblewrap(spec: SandboxSpec, options: BubblewrapOptions): SandboxProcess {
  const { bubblewrapPath, plan, batch, allowsUnixSockets, setupScript } = options;
  const assertSourcesKept = trackOverlaySources(plan, spec.grant.workspace);
  using mounts = new MountArguments(spec.stateDirectory, DESCRIPTORS.firstMount);
  mounts.addPlan(plan, batch);
  const executable = spec.launcher.binary.path;
  const args = [...ISOLATION_ARGS, '--setenv', 'CODEX_HOME', spec.grant.inbox, ...mounts.args];
  if (batch.size > 0) args.push(...BATCH_ARGS);
  // Without procfs the executor needs this symlink to start. Later it would mislead other programs.
  const hasProc = plan.get('/proc')?.type === 'proc';
  if (!hasProc) args.push('--symlink', executable, '/proc/self/exe');
  // Root needs no capability to write /proc/sys, where `core_pattern` names a program for the host.
  if (hasProc && process.geteuid?.() === 0) args.push('--remount-ro', '/proc');
  const runSetup = `NODE_CHANNEL_FD=${DESCRIPTORS.ipc} "$1" -e "$2" || exit; shift 2; `;
  const command = [
    ...(batch.size > 0 ? BATCH_COMMAND : []),
    ...['/bin/sh', '-c'],
    ...(setupScript
      ? [runSetup + RUN_EXECUTOR, 'sh', process.execPath, setupScript]
      : [RUN_EXECUTOR, 'sh']),
    ...[executable, ...getExecutorArgs(spec.launcher)],
  ];

  using cleanup = new DisposableStack();
  const emptyFile = join(spec.stateDirectory, 'empty');
  const emptyDescriptor = cleanup.adopt(openSync(emptyFile, 'w+'), closeSync);
  const pipes = Array<'pipe'>(DESCRIPTORS.ipc).fill('pipe');
  const child = spawn(bubblewrapPath, ['--args', `${DESCRIPTORS.args}`, ...command], {
    ...{ cwd: '/', env: {}, detached: true },
    stdio: replaceInherited<IOType | 'ipc' | number>(
      [...pipes, setupScript ? 'ipc' : 'ignore', ...mounts.descriptors],
      emptyDescriptor,
    ),
  });
  // Out of file descriptors, the child has no pipes and reports its error later.
  if (!child.on('error', ignore).stdio) {
    throw new CodexError('system_error', 'The sandbox did not start: too many open files.');
  }
  const getPipe = (descriptor: number): Readable & Writable =>
    ((child.stdio as unknown[])[descriptor] as Readable & Writable).on('error', ignore);
  getPipe(DESCRIPTORS.args)
    .end(`${args.join('\0')}\0`)
    .resume();
  getPipe(DESCRIPTORS.seccomp).end(compileSeccompFilter(allowsUnixSockets)).resume();
  const initPid = json(getPipe(DESCRIPTORS.info)).then(
    (info) => (info as { 'child-pid': number })['child-pid'],
    ignore,
  );
  let mountNamespace: Promise<FileHandle | undefined> | undefined;
  return {
    child,
    releaseMounts: async () => (await mountNamespace)?.close(),
    kill: () => void initPid.then((pid) => killSandbox(child, pid)),
    async verify() {
      assertConfined(plan, await initPid);
      assertNoneInherited(await initPid, DESCRIPTORS.firstMount, emptyFile);
      assertSourcesKept();
      // Unmounting takes tens of milliseconds, which an open namespace moves out of the call. A
      // `copyOnWrite` layer is mounted again as soon as the sandbox has ended, so it cannot wait.
      const namespacePath = `/proc/${await initPid}/ns/mnt`;
      if (spec.defersUnmount && !spec.grant.layer)
        mountNamespace = open(namespacePath).catch(ignore);
      if (!hasProc) unlinkSync(`/proc/${await initPid}/root/proc/self/exe`);
    },
  };
}

function killSandbox(child: ChildProcess, initPid: number | undefined): void {
  if (child.exitCode !== null || child.signalCode !== null) return;
  // It may have exited, with bubblewrap about to.
  tryCall(() => (initPid ? process.kill(initPid, 'SIGKILL') : child.kill('SIGKILL')));
}

/** A mount follows a symlink that appears in its destination while the sandbox starts. */
function assertConfined(plan: MountPlan, initPid: number | undefined): void {
  if (!/^CapPrm:\s+0+$/m.test(readFileSync(`/proc/${initPid}/status`, 'utf8'))) {
    throw new Error('Its processes have capabilities.');
  }
  const decodeOctal = (_: string, digits: string): string =>
    String.fromCharCode(Number.parseInt(digits, 8));
  const mountOptions = new Map<string, string>();
  for (const row of readFileSync(`/proc/${initPid}/mountinfo`, 'utf8').split('\n')) {
    const [, , , , mountPoint = '', options = ''] = row.split(' ');
    mountOptions.set(mountPoint.replace(/\\(\d{3})/g, decodeOctal), options);
  }
  for (const [path, { type }] of plan) {
    const expected = type === 'protected' || type === 'mask' ? 'ro' : 'r';
    if (type !== 'symlink' && !mountOptions.get(path)?.startsWith(expected)) {
      throw new Error(`${path} was replaced while the sandbox started.`);
    }
  }
}
