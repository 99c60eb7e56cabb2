import { addAbortListener, once } from 'node:events';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import manifest from '../../package.json' with { type: 'json' };
import { CodexError } from '../errors.ts';
import type { InitializeResponse } from '../protocol/index.ts';
import { filterSearchPath } from '../util/paths.ts';
import { type Binary, findBinary } from './binary.ts';
import { type CodexConfig, toConfigArgs } from './config.ts';
import { Connection } from './connection.ts';
import type { CodexOptions } from './options.ts';
import { ServerProcess, spawnCodex, toStartupError } from './process.ts';
import { resolveStartupConfig, type StartupConfig } from './startup-config.ts';

/** The oldest runtime that passes the tests. An older one silently ignores fields that it lacks. */
const OLDEST_VERSION = '0.177.3';

/** Notifications that belong to no turn and have no reader in this package. */
const UNUSED_NOTIFICATIONS = [
  'account/rateLimits/updated',
  'mcpServer/startupStatus/updated',
  'thread/readState/changed',
  'thread/started',
  'thread/status/changed',
];

/** A refresh token is single-use, so only the app-server may spend it. No client can fetch this URL. */
const NO_TOKEN_REFRESH = { CODEX_REFRESH_TOKEN_URL_OVERRIDE: 'disabled:' };

/** The runtime's version, home directory and platform. */
export interface RuntimeInfo extends InitializeResponse {
  /** The runtime's version, such as `0.182.0`. */
  readonly version: string;
}

/** Starts the Codex binary with a client's environment and configuration. */
export class Launcher {
  readonly binary: Binary;
  readonly env: NodeJS.ProcessEnv;
  readonly config: StartupConfig;

  constructor(options: CodexOptions, env: NodeJS.ProcessEnv) {
    this.binary = findBinary(options.codexPath);
    this.config = resolveStartupConfig(options, env);
    this.env = createRuntimeEnv(env);
  }

  /** The output of `codex debug models`, with the `config` and the API key of an app-server. */
  async readCatalog(
    config: CodexConfig,
    apiKey: string | undefined,
    signal: AbortSignal,
  ): Promise<string> {
    const env = { ...this.env, ...NO_TOKEN_REFRESH, ...(apiKey && { CODEX_API_KEY: apiKey }) };
    const child = spawnCodex(this.binary.path, ['debug', ...toConfigArgs(config), 'models'], env);
    using _ = addAbortListener(signal, () => child.kill('SIGKILL'));
    child.stderr.resume();
    return (await Promise.all([text(child.stdout), once(child, 'close')]))[0];
  }

  /** Starts an app-server and completes the `initialize` handshake. */
  async connect(config: CodexConfig): Promise<{ connection: Connection; info: RuntimeInfo }> {
    const args = ['app-server', ...toConfigArgs(config)];
    const connection = new Connection(new ServerProcess(this.binary.path, args, this.env));
    try {
      const reply = await connection.request('initialize', {
        clientInfo: { name: manifest.name, title: 'Hearsay', version: manifest.version },
        capabilities: {
          experimentalApi: true,
          requestAttestation: false,
          optOutNotificationMethods: UNUSED_NOTIFICATIONS,
        },
      });
      connection.notify('initialized');
      return { connection, info: { ...reply, version: parseSupportedVersion(reply.userAgent) } };
    } catch (error) {
      await connection.close();
      throw toStartupError(error);
    }
  }
}

function createRuntimeEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // The runtime runs git and other programs from PATH, outside the sandbox.
  return {
    ...env,
    ...(env.PATH && { PATH: filterSearchPath(env.PATH) }),
    ...(env.CODEX_HOME && { CODEX_HOME: resolve(env.CODEX_HOME) }),
  };
}

function parseSupportedVersion(userAgent: string): string {
  const version = /\/(\d+\.\d+\.\d+)/.exec(userAgent)?.[1] ?? '0.0.0';
  const toRank = (text: string): number =>
    text.split('.').reduce((sum, part) => sum * 1e4 + Number(part), 0);
  if (toRank(version) >= toRank(OLDEST_VERSION)) return version;
  throw new CodexError(
    'runtime_too_old',
    `Codex ${version} is too old: ${OLDEST_VERSION} or later is needed. Remove the codexPath option to use the pinned runtime.`,
  );
}
