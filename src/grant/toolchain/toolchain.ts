/** Makes the caller's tools work in a sandbox, without showing the rest of the home directory. */

import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { getRealPath, isDirectory, isWithinAny, readSmallText } from '../../util/paths.ts';
import { findInstalledCredentials } from './credentials.ts';
import { type ImpliedPaths, SYSTEM_DIRECTORIES } from './implied-paths.ts';
import { openInstallations } from './installation-cache.ts';
import { openToolHomes } from './tool-homes.ts';
import { copyUserSettings } from './user-settings.ts';

/** What the Linux sandbox adds to the readable paths, so that tools find their files. */
export interface ToolMounts {
  /** The target of each symlink that leads to a readable path. */
  readonly symlinks: ReadonlyMap<string, string>;
  /** The content of each generated file, by its path in the sandbox. */
  readonly files: ReadonlyMap<string, string>;
  /** Package caches. Writes to them are discarded with the thread. */
  readonly layers: readonly string[];
  /** Writable directories that hold only the readable paths below them. */
  readonly privateDirectories: readonly string[];
}

/** The caller's tools, apart from the paths that they make readable. */
export interface Toolchain {
  readonly env: Record<string, string>;
  /** The credential files among the readable paths. */
  readonly credentials: readonly string[];
  readonly mounts: ToolMounts;
}

/** Each names an installation prefix, whose `bin` need not be on `PATH`. */
const PREFIX_VARIABLES = ['CONDA_PREFIX', 'GOROOT', 'JAVA_HOME', 'VIRTUAL_ENV'];

/** Environment variables that choose a tool or a locale, and hold no secret. */
const PASSED_VARIABLES = [
  ...['LANG', 'TZ', 'USER', 'LOGNAME', 'CI', 'PNPM_HOME', ...PREFIX_VARIABLES],
  ...['GOFLAGS', 'GOTOOLCHAIN', 'PYENV_VERSION', 'RBENV_VERSION', 'RUSTUP_TOOLCHAIN'],
];

/** Each names a file or directory of public certificates that a TLS client trusts. */
const CERTIFICATE_VARIABLES = [
  ...['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'SSL_CERT_DIR', 'CURL_CA_BUNDLE'],
  ...['REQUESTS_CA_BUNDLE', 'PIP_CERT', 'GIT_SSL_CAINFO', 'CARGO_HTTP_CAINFO'],
];

/**
 * Maven rejects a downloaded artifact whose repository it does not know, and the user's mirrors are
 * in the hidden `settings.xml`. With another name for that record, every artifact counts as local.
 */
const MAVEN_OPTS = ['aether.enhancedLocalRepository', 'aether.lrm.enhanced']
  .map((prefix) => `-D${prefix}.trackingFilename=_sandbox.repositories`)
  .join(' ');

export function getPathDirectories(env: NodeJS.ProcessEnv): string[] {
  return env.PATH?.split(delimiter).filter(Boolean) ?? [];
}

/** Adds the tools of `hostEnv` to `paths`, and writes their settings into the empty `agentHome`. */
export function prepareToolchain(
  paths: ImpliedPaths,
  hostEnv: NodeJS.ProcessEnv,
  agentHome: string,
): Toolchain {
  const homes = openToolHomes(paths, hostEnv);
  const namedPrefixes = PREFIX_VARIABLES.flatMap((name) => hostEnv[name] || []);
  const installed = openInstallations(paths, {
    programDirectories: [
      ...getPathDirectories(hostEnv),
      ...namedPrefixes.map((prefix) => join(prefix, 'bin')),
    ],
    collections: homes.collections,
    userDataDirectory: getRealPath(hostEnv.XDG_DATA_HOME ?? ''),
  });

  const env: Record<string, string> = { ...homes.env, MAVEN_OPTS };
  for (const name of PASSED_VARIABLES) if (hostEnv[name]) env[name] = hostEnv[name];
  for (const name of CERTIFICATE_VARIABLES)
    if (hostEnv[name]) env[name] = paths.open(resolve(hostEnv[name])) ?? hostEnv[name];

  const visible = [...paths.read, ...SYSTEM_DIRECTORIES];
  const prefixes = ['/', '/usr', '/usr/local', ...installed];
  const credentials = findInstalledCredentials(prefixes, env.CARGO_HOME).filter((file) =>
    isWithinAny(file, visible),
  );

  const settings = copyUserSettings(paths, hostEnv, agentHome);
  // Maven stops if its global settings exist and cannot be read.
  if (credentials.some((file) => file.endsWith('/settings.xml'))) {
    settings.set('.m2/global.xml', '<settings/>\n');
    env.MAVEN_ARGS = `--global-settings ${join(agentHome, '.m2/global.xml')}`;
  }
  const files = new Map<string, string>();
  const cargoSettings = settings.get('.cargo/config.toml');
  if (cargoSettings && env.CARGO_HOME && !paths.isUntrusted(env.CARGO_HOME))
    files.set(join(env.CARGO_HOME, 'config.toml'), cargoSettings);
  if (process.platform === 'linux') files.set('/etc/passwd', createPasswd(agentHome));
  else env.JAVA_TOOL_OPTIONS = `-Duser.home=${agentHome}`;

  const preparePath = (name: string): string => {
    mkdirSync(dirname(join(agentHome, name)), { recursive: true });
    return join(agentHome, name);
  };
  for (const [name, content] of settings) writeFileSync(preparePath(name), content);
  for (const [name, target] of homes.homeSymlinks) symlinkSync(target, preparePath(name));

  const { layers, privateDirectories } = homes;
  return {
    env,
    credentials,
    mounts: { symlinks: paths.symlinks, files, layers, privateDirectories },
  };
}

/** Java and OpenSSH ignore `HOME`, and take the home directory from the user's account. */
function createPasswd(agentHome: string): string {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  const lines = readSmallText('/etc/passwd').split('\n').filter(Boolean);
  const accounts = lines.map((line) => line.split(':'));
  const own = accounts.find((fields) => fields[2] === `${uid}`);
  const fields = own ?? ['user', 'x', `${uid}`, `${gid}`, '', '', '/bin/sh'];
  return [fields.with(5, agentHome), ...accounts.filter((account) => account !== own)]
    .map((account) => `${account.join(':')}\n`)
    .join('');
}

/** Models expect `apply_patch` and `rg` on `PATH`. The runtime's own symlinks are in its hidden home. */
export function linkPatchTool(directory: string, runtimeRoot: string): string {
  const binary = isDirectory(runtimeRoot) ? join(runtimeRoot, 'bin', 'codex') : runtimeRoot;
  mkdirSync(directory, { recursive: true });
  symlinkSync(binary, join(directory, 'apply_patch'));
  if (binary !== runtimeRoot)
    symlinkSync(join(runtimeRoot, 'codex-path', 'rg'), join(directory, 'rg'));
  return directory;
}
