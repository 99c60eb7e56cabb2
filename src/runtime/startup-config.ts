import { readFileSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { join, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { CodexError, getErrorMessage } from '../errors.ts';
import { tryCall } from '../util/try-call.ts';
import { type CodexConfig, filterConfig, getTable, mergeConfig } from './config.ts';
import type { CodexOptions } from './options.ts';
import { isOpenAiDefaultUrl } from './provider.ts';

const PROCESS_CONFIG: CodexConfig = {
  thread_unload_delay_secs: 0,
  // A thread's configuration cannot remove the file-copy tool.
  features: { multi_env_copy_file: false, unbounded_connection_retries: false },
};

/** Profile keys that the app-server needs at startup, or that a resumed thread must not receive. */
const STARTUP_KEYS = [
  ...['model', 'model_provider', 'model_reasoning_effort', 'model_catalog_json', 'analytics'],
  ...['openai_base_url', 'chatgpt_base_url', 'cli_auth_credentials_store', 'sqlite_home'],
  ...['forced_login_method', 'forced_chatgpt_workspace_id', 'log_dir'],
];
/** Provider fields that hold no secret, and can therefore appear on a command line. */
const PUBLIC_PROVIDER_KEYS = ['name', 'base_url', 'wire_api', 'env_key', 'requires_openai_auth'];
/** Keys whose relative paths Codex resolves against the directory of the file that sets them. */
const PATH_KEY = /^(\w+_file|model_catalog_json|sqlite_home|log_dir)$/;

/** A client's configuration, divided by how it reaches the runtime. */
export interface StartupConfig {
  readonly codexHome: string;
  /** The app-server's `-c` overrides. */
  readonly commandLine: CodexConfig;
  /** The base of every thread's `config`, which is sent over stdin. */
  readonly thread: CodexConfig;
  /** Disables the network services that the user's configuration does not enable. */
  readonly offlineDefaults: CodexConfig;
  /** `OPENAI_BASE_URL`, if it names a gateway and no configuration sets `openai_base_url`. */
  readonly gatewayUrl: string | undefined;
}

/** Combines the client's options with the files in `CODEX_HOME`, before any process starts. */
export function resolveStartupConfig(options: CodexOptions, env: NodeJS.ProcessEnv): StartupConfig {
  // Without HOME, the runtime takes the account's home directory, and not that of this process.
  const home = env.HOME || (tryCall(() => userInfo().homedir) ?? homedir());
  const codexHome = resolve(env.CODEX_HOME || join(home, '.codex'));
  const client = mergeConfig(options.config, PROCESS_CONFIG);
  if (client.profile !== undefined) {
    throw new CodexError(
      'invalid_option',
      'Codex no longer supports `config.profile`. Set the client option `profile` instead.',
      { parameter: 'config.profile', value: client.profile },
    );
  }
  const profile = options.profile === undefined ? {} : readProfile(codexHome, options.profile);
  // The file is optional, and the runtime reports an invalid one.
  const userConfig = tryCall(() => readTomlFile(join(codexHome, 'config.toml')));
  const configured = mergeConfig(userConfig, profile, client);
  const offlineDefaults = getOfflineDefaults(configured);
  const { OPENAI_BASE_URL: url } = env;
  return {
    codexHome,
    commandLine: mergeConfig(offlineDefaults, getStartupSettings(profile), client),
    thread: mergeConfig(
      filterConfig(profile, (key) => !STARTUP_KEYS.includes(key)),
      filterConfig(
        client,
        (key) => key === 'features' || (key in profile && !STARTUP_KEYS.includes(key)),
      ),
    ),
    offlineDefaults,
    gatewayUrl: url && !configured.openai_base_url && !isOpenAiDefaultUrl(url) ? url : undefined,
  };
}

/** By default Codex sends analytics, fetches feature gates, and clones plugins from GitHub. */
function getOfflineDefaults(configured: CodexConfig): CodexConfig {
  const { plugins, statsig_gates } = getTable(configured.features);
  const hasPlugins =
    Object.keys({ ...getTable(configured.plugins), ...getTable(configured.marketplaces) }).length >
    0;
  const disableUnless = (isEnabled: unknown): false | undefined => (isEnabled ? undefined : false);
  return {
    analytics: { enabled: disableUnless(getTable(configured.analytics).enabled) },
    features: {
      plugins: disableUnless(plugins ?? hasPlugins),
      statsig_gates: disableUnless(statsig_gates),
    },
  };
}

function getStartupSettings(profile: CodexConfig): CodexConfig {
  const providers = Object.entries(getTable(profile.model_providers)).map(([id, provider]) => [
    id,
    filterConfig(getTable(provider), (key) => PUBLIC_PROVIDER_KEYS.includes(key)),
  ]);
  return {
    ...filterConfig(profile, (key) => STARTUP_KEYS.includes(key)),
    model_providers: providers.length > 0 ? Object.fromEntries(providers) : undefined,
  };
}

/** `codex app-server` has no `--profile` flag, so this loads the file that the flag would select. */
function readProfile(codexHome: string, name: string): CodexConfig {
  const createError = (problem: string): CodexError =>
    new CodexError(
      'invalid_option',
      `Option \`profile\` is ${JSON.stringify(name)}, but ${problem}.`,
      {
        parameter: 'profile',
        value: name,
      },
    );
  if (typeof name !== 'string' || !/^[\w-]+$/.test(name)) {
    throw createError('a profile name contains only letters, digits, "_" and "-"');
  }
  const path = join(codexHome, `${name}.config.toml`);
  try {
    const entries = Object.entries(readTomlFile(path)).map(([key, value]) => {
      const isPath = PATH_KEY.test(key) && typeof value === 'string' && !value.startsWith('~');
      return [key, isPath ? resolve(codexHome, value) : value];
    });
    return Object.fromEntries(entries);
  } catch (error) {
    // A TomlError quotes source lines, which can contain secrets.
    throw createError(
      error instanceof TomlError
        ? `${path} is not valid TOML at line ${error.line}`
        : `its file cannot be read (${getErrorMessage(error)})`,
    );
  }
}

function readTomlFile(path: string): CodexConfig {
  return parse(readFileSync(path, 'utf8')) as CodexConfig;
}
