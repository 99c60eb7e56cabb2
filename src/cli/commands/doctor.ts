import type { Codex, OnLine, Thread } from '../../index.ts';
import { EXIT, toCliError } from '../cli-error.ts';
import type { DoctorFlags } from '../flags/doctor.ts';
import { toGrant } from '../flags/shared.ts';
import { describeAccess, indent } from '../format.ts';
import { type Invocation, startTimeout, withCodex } from '../invocation.ts';
import { withDirectoryCleanup } from '../preview.ts';
import { showSpinner } from '../progress.ts';
import {
  print,
  printJson,
  printProgress,
  printWarning,
  setStatus,
  showNotices,
} from '../terminal.ts';
import {
  assertCommandsRun,
  checkLogin,
  checkModel,
  checkProvider,
  checkSandbox,
} from './doctor-checks.ts';

/** `hearsay doctor`: checks the setup, or tries one command under a grant. */
export function doctor(invocation: Invocation<DoctorFlags>): Promise<number> {
  startTimeout(invocation);
  const { args, flags } = invocation;
  if (args.length > 0) return withCodex(invocation, (codex) => tryCommand(codex, invocation));
  return withDirectoryCleanup(flags, () =>
    withCodex(invocation, (codex) => runChecks(codex, invocation)),
  );
}

function openThread(codex: Codex, flags: DoctorFlags): Promise<Thread> {
  return codex.startThread({ cwd: flags.cwd, grant: toGrant(flags), ephemeral: true });
}

async function runChecks(
  codex: Codex,
  { flags, controller }: Invocation<DoctorFlags>,
): Promise<number> {
  const findings: { name: string; ok: boolean; detail: string }[] = [];
  const check = async (name: string, runCheck: () => Promise<string>): Promise<boolean> => {
    const finding = await runCheck().then(
      (detail) => ({ name, ok: true, detail }),
      (error) => ({ name, ok: false, detail: toCliError(error).message }),
    );
    controller.signal.throwIfAborted();
    findings.push(finding);
    if (!flags.json) {
      const [first, ...rest] = finding.detail.split('\n');
      const line = `${finding.ok ? 'ok  ' : 'FAIL'}  ${name.padEnd(8)}  ${first}`;
      print(line, finding.ok ? undefined : 'red');
      if (rest.length > 0) print(indent(indent(indent(rest.join('\n')))));
    }
    return finding.ok;
  };

  const hasRuntime = await check('runtime', async () => {
    const { version, codexHome } = await codex.metadata();
    return `Codex ${version} on Node ${process.versions.node}, with its settings in ${codexHome}`;
  });
  if (hasRuntime) {
    if (await check('provider', () => checkProvider(codex, flags))) {
      await check('log-in', () => checkLogin(codex, flags));
      if (flags.live) await check('model', () => checkModel(codex, flags));
    }
    if (await check('sandbox', () => checkSandbox(codex))) {
      await check('grant', async () => {
        const { access } = await openThread(codex, flags).then(assertCommandsRun);
        return `outside content can make the agent use all of this:\n${describeAccess(access)}`;
      });
    }
  }
  const ok = findings.every((finding) => finding.ok);
  if (flags.json) printJson({ ok, findings });
  return ok ? EXIT.ok : EXIT.setup;
}

async function tryCommand(codex: Codex, { args, flags }: Invocation<DoctorFlags>): Promise<number> {
  const thread = await openThread(codex, flags);
  showSpinner(() => 'running');
  const show: OnLine = (line, from) => (from === 'stdout' ? print : printProgress)(line);
  const onLine = flags.json ? undefined : show;
  const result = await thread.exec(args, { timeoutMs: flags.timeout, onLine });
  setStatus(undefined);
  showNotices(result.notices);
  if (flags.json) printJson({ ...result, access: thread.access });
  else if (result.exitCode !== 0) {
    printWarning(
      `The command exited with code ${result.exitCode}. If it works outside the sandbox, grant what it lacks with --write, --read, --network or --env. It had:`,
    );
    printProgress(indent(describeAccess(thread.access)));
  }
  return result.exitCode;
}
