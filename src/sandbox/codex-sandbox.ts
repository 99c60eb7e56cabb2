/**
 * Starts the executor under `codex sandbox`, for platforms without bubblewrap. The macOS rules follow
 * the runtime's source, and have never been run on macOS.
 */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { toUntrustedProjects } from '../grant/lockdown.ts';
import { createProfileId, toEnforcingProfile } from '../grant/profile.ts';
import { mergeConfig, toConfigArgs } from '../runtime/config.ts';
import { spawnCodex } from '../runtime/process.ts';
import { getExecutorArgs, type SandboxProcess, type SandboxSpec } from './sandbox-process.ts';

/** The sandbox ends when its stdin closes, which is at the latest when this process exits. */
export function spawnCodexSandbox({ launcher, grant }: SandboxSpec): SandboxProcess {
  // An empty Codex home, so that no user configuration can add to the profile.
  const emptyHome = join(grant.codexHome, 'tmp', 'hearsay');
  mkdirSync(emptyHome, { recursive: true });
  const profileId = createProfileId();
  const config = {
    features: { network_proxy: true },
    projects: toUntrustedProjects(grant.workspace),
    default_permissions: profileId,
    permissions: { [profileId]: toEnforcingProfile(grant) },
    shell_environment_policy: { inherit: 'none', set: { CODEX_HOME: grant.inbox } },
  };
  const { path } = launcher.binary;
  const settings = toConfigArgs(mergeConfig(launcher.config.offlineDefaults, config));
  const options = [...settings, '-P', profileId, '-C', grant.workspace];
  const args = ['sandbox', ...options, '--', path, ...getExecutorArgs(launcher)];
  const env = { PATH: launcher.env.PATH, TMPDIR: grant.temp, CODEX_HOME: emptyHome };
  const child = spawnCodex(path, args, env);

  // Each command has its own process group, which the executor kills when its stdin closes.
  const kill = (): void => {
    child.stdin.end();
    const timer = setTimeout(() => {
      child.kill('SIGKILL');
      for (const pipe of child.stdio) pipe?.destroy();
    }, 2000).unref();
    child.once('close', () => clearTimeout(timer));
  };
  return { child, kill };
}
