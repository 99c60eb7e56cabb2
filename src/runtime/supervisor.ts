import { CodexError } from '../errors.ts';
import { ignore } from '../util/promises.ts';
import { Catalog } from './catalog.ts';
import { mergeConfig } from './config.ts';
import type { Connection } from './connection.ts';
import { Launcher, type RuntimeInfo } from './launcher.ts';
import { LoginState } from './login.ts';
import type { CodexOptions } from './options.ts';
import { UserConfig } from './user-config.ts';

/** One running app-server, and its cached state. */
export interface Backend {
  readonly connection: Connection;
  readonly info: RuntimeInfo;
  readonly userConfig: UserConfig;
  readonly login: LoginState;
  readonly catalog: Catalog;
}

interface ApiKey {
  /** The option or environment variable that holds the key. */
  readonly source: string;
  readonly apiKey: string;
}

/** Keeps one app-server for a client: started on first use, and again if it dies. */
export class Supervisor {
  readonly options: CodexOptions;
  readonly #env: NodeJS.ProcessEnv;
  #launcher: Launcher | undefined;
  #starting: Promise<Backend> | undefined;
  #backend: Backend | undefined;
  #closed = false;

  constructor(options: CodexOptions) {
    this.options = options;
    this.#env = { ...(options.env ?? process.env) };
  }

  get launcher(): Launcher {
    this.#launcher ??= new Launcher(this.options, this.#env);
    return this.#launcher;
  }

  assertOpen(): void {
    if (this.#closed)
      throw new CodexError('closed', 'The Codex client was closed. Make a new one.');
  }

  async getBackend(): Promise<Backend> {
    this.assertOpen();
    if (!this.#starting && this.#backend && !this.#backend.connection.failure) return this.#backend;
    this.#starting ??= this.#start().finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  /** Rejects new calls. Running turns can still be stopped. */
  seal(): void {
    this.#closed = true;
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#starting]);
    await this.#closeBackend();
  }

  async #closeBackend(): Promise<void> {
    await Promise.all([this.#backend?.connection.close(), this.#backend?.catalog.close()]);
  }

  async #start(): Promise<Backend> {
    const { apiKey } = this.options;
    const { CODEX_API_KEY, OPENAI_API_KEY } = this.#env;
    if (apiKey) return this.#connect({ source: 'the apiKey option', apiKey });
    if (CODEX_API_KEY) return this.#connect({ source: 'CODEX_API_KEY', apiKey: CODEX_API_KEY });
    if (!OPENAI_API_KEY) return this.#connect();

    const key = { source: 'OPENAI_API_KEY', apiKey: OPENAI_API_KEY };
    // This key belongs to the gateway, which must not receive the stored login.
    if (this.launcher.config.gatewayUrl) return this.#connect(key);
    const backend = await this.#connect();
    // Only a stored ChatGPT login can make the check fail. Its first turn reports the failure.
    const reply = await backend.login.readAccount().catch(ignore);
    // The credential store is fixed at startup, and this process would write the key to auth.json.
    return reply?.requiresOpenaiAuth && !reply.account ? this.#connect(key) : backend;
  }

  async #connect(key?: ApiKey): Promise<Backend> {
    await this.#closeBackend(); // A process holds its threads' locks until it exits.
    const { launcher } = this;
    const config = mergeConfig(
      launcher.config.commandLine,
      key && {
        cli_auth_credentials_store: 'ephemeral',
        openai_base_url: launcher.config.gatewayUrl,
      },
    );
    const { connection, info } = await launcher.connect(config);
    const userConfig = new UserConfig(connection, info.codexHome, launcher.config.thread);
    const catalog = new Catalog(async (signal) => {
      // The app-server refreshes the login if needed, and caches the catalog for the subprocess.
      await connection.request('model/list', { limit: 1 }).catch(ignore);
      return launcher.readCatalog(config, key?.apiKey, signal);
    });
    try {
      if (key) await loginWithKey(connection, userConfig, key);
    } catch (error) {
      await connection.close();
      throw error;
    }
    const login = new LoginState(connection, key?.source, () => catalog.invalidate());
    this.#backend = { connection, info, userConfig, login, catalog };
    return this.#backend;
  }
}

async function loginWithKey(
  connection: Connection,
  userConfig: UserConfig,
  { source, apiKey }: ApiKey,
): Promise<void> {
  const { managedConfig, requirements } = await userConfig.readSnapshot();
  const store = requirements?.cliAuthCredentialsStore ?? managedConfig.cli_auth_credentials_store;
  if (store && store !== 'ephemeral') {
    throw new CodexError(
      'invalid_option',
      `The managed Codex setting \`cli_auth_credentials_store\` is ${JSON.stringify(store)}, so the key from ${source} would replace the stored login. Remove the key, and use \`hearsay login\`.`,
      { parameter: 'apiKey' },
    );
  }
  await connection.request('account/login/start', { type: 'apiKey', apiKey });
}
