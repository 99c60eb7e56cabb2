import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Codex } from '../client/codex.ts';
import { type CodexConfig, mergeConfig, toTomlLines } from '../runtime/config.ts';
import type { CodexOptions } from '../runtime/options.ts';
import {
  BOOLEAN,
  defineChoice,
  OBJECT,
  type OptionTypes,
  parseFields,
} from '../util/option-types.ts';
import { createTempDirectory, removeTempDirectory } from '../util/temp-directory.ts';
import { CHATGPT_ROUTES, createAuthFile } from './credentials.ts';
import type { ModelRequest } from './request.ts';
import { type ScriptedServer, type ServiceRequest, startServer } from './server.ts';
import { fail, type Step } from './steps.ts';

/** Options for {@link startScriptedModel}. */
export interface ScriptedModelOptions {
  /**
   * `'openai'` is Codex's default provider: WebSocket, prewarming, incremental requests and remote
   * compaction. Default: `'scripted'`, a custom provider over HTTP.
   */
  provider?: 'scripted' | 'openai';
  /** The made-up credentials in `auth.json`. Default: `'apiKey'` for provider `'openai'`, else none. */
  login?: 'apiKey' | 'chatgpt';
  /** Emulates Codex's default catalog model, which reaches its tools by writing JavaScript. */
  codeMode?: boolean;
  /** Answers 400 to a tool output with no `call_id`, as many providers do. */
  requireCallId?: boolean;
  /** Adds to the temporary home's `config.toml`. */
  config?: CodexConfig;
  /** Whether to keep each request in `requests`. Turn it off for long runs. Default: yes. */
  record?: boolean;
}

const OPTION_TYPES = {
  provider: defineChoice('scripted', 'openai'),
  login: defineChoice('apiKey', 'chatgpt'),
  codeMode: BOOLEAN,
  requireCallId: BOOLEAN,
  config: OBJECT,
  record: BOOLEAN,
} satisfies OptionTypes<ScriptedModelOptions>;

/** Removed from the runtime's environment, so that a test cannot use an account or a real proxy. */
const EXCLUDED_ENV_PATTERN = /^(CODEX_|OPENAI_)|_proxy$/i;

/**
 * Starts a scripted model on loopback, with a temporary Codex home that points at it. Your agents run
 * on the real runtime and the real sandbox, with no account.
 *
 * @example
 * await using model = await startScriptedModel();
 * model.script(runCommand('ls'), 'There are two files.');
 * const thread = await model.codex().startThread({ cwd: model.workspace });
 */
export function startScriptedModel(options: ScriptedModelOptions = {}): Promise<ScriptedModel> {
  return ScriptedModel.start(options);
}

/** A model that replays a script. It tests what the sandbox blocks, not how a real model behaves. */
export class ScriptedModel implements AsyncDisposable {
  /** What the runtime has sent, oldest first. */
  readonly requests: ModelRequest[] = [];
  /** Every other request from the runtime, including those that it sent through the proxy. */
  readonly serviceRequests: ServiceRequest[] = [];
  /** The temporary directory that contains `home` and `workspace`. */
  readonly root: string;
  /** The temporary `CODEX_HOME`. */
  readonly home: string;
  /** An empty directory for the agent to work in. */
  readonly workspace: string;
  readonly #options: ScriptedModelOptions;
  readonly #clients: Codex[] = [];
  readonly #steps: Step[] = [];
  #fallback: Step = 'OK';
  readonly #routes = new Map<string, (request: ServiceRequest) => Response | Promise<Response>>(
    Object.entries(CHATGPT_ROUTES),
  );
  #server!: ScriptedServer;

  /** @internal */
  static async start(options: ScriptedModelOptions): Promise<ScriptedModel> {
    const model = new ScriptedModel(parseFields('startScriptedModel', options, OPTION_TYPES));
    model.#server = await startServer({
      hasWebSocket: options.provider === 'openai',
      selectStep: (request) => model.#selectStep(request),
      onServiceRequest(request) {
        if (options.record ?? true) model.serviceRequests.push(request);
        return model.#routes.get(request.url.replace(/\?.*/, ''))?.(request);
      },
    });
    model.#writeConfig();
    return model;
  }

  private constructor(options: ScriptedModelOptions) {
    // The runtime installs no helper programs into a home under the system's temp directory.
    const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
    mkdirSync(cache, { recursive: true });
    this.#options = options;
    this.root = createTempDirectory(cache, 'XDG_CACHE_HOME');
    this.home = join(this.root, 'codex-home');
    this.workspace = join(this.root, 'workspace');
    for (const directory of [this.home, this.workspace]) mkdirSync(directory);
  }

  /** The server's address, with no path. */
  get url(): string {
    return `http://127.0.0.1:${this.#server.port}`;
  }

  /** An environment in which any Codex client, or the `hearsay` command, talks to this model alone. */
  get env(): NodeJS.ProcessEnv {
    const { url } = this;
    return {
      ...Object.fromEntries(
        Object.entries(process.env).filter(([name]) => !EXCLUDED_ENV_PATTERN.test(name)),
      ),
      CODEX_HOME: this.home,
      CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/oauth/token`,
      HTTP_PROXY: url,
      HTTPS_PROXY: url,
      ALL_PROXY: url,
      NO_PROXY: '127.0.0.1,localhost',
    };
  }

  /** The latest request. Throws if there has been none. */
  get lastRequest(): ModelRequest {
    const request = this.requests.at(-1);
    if (!request) throw new Error('The scripted model has recorded no request.');
    return request;
  }

  /** Queues responses, one for each request. */
  script(...steps: Step[]): this {
    this.#steps.push(...steps);
    return this;
  }

  /** Sets the response for when the queue is empty. Default: `'OK'`. */
  otherwise(step: Step): this {
    this.#fallback = step;
    return this;
  }

  /** Answers the runtime's requests for another path, such as `/v1/models`. Default: status 404. */
  route(path: string, respond: (request: ServiceRequest) => Response | Promise<Response>): this {
    this.#routes.set(path, respond);
    return this;
  }

  /** A client for this model, closed with it. Here `env` adds to the environment. */
  codex(options: CodexOptions = {}): Codex {
    // A client treats a loopback `openai_base_url` as a gateway, but this model emulates OpenAI itself.
    const delivery = this.#options.provider === 'openai' ? 'native' : undefined;
    const client = new Codex({ delivery, ...options, env: { ...this.env, ...options.env } });
    this.#clients.push(client);
    return client;
  }

  /** Closes the clients and the server, and removes the directories. */
  async close(): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.close()));
    this.#server.close();
    await removeTempDirectory(this.root);
  }

  /** Closes the model at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #selectStep(request: ModelRequest): Step {
    const { record = true, requireCallId } = this.#options;
    if (record) this.requests.push(request);
    if (requireCallId && request.toolOutputs.some(({ item }) => !item.call_id))
      return fail(400, 'missing_call_id');
    return this.#steps.shift() ?? this.#fallback;
  }

  #writeConfig(): void {
    const { url } = this;
    const { provider = 'scripted', login = provider === 'openai' ? 'apiKey' : undefined } =
      this.#options;
    if (login) writeFileSync(join(this.home, 'auth.json'), createAuthFile(login));
    const scripted = {
      name: 'Scripted',
      base_url: `${url}/v1`,
      wire_api: 'responses',
      request_max_retries: 0,
      stream_max_retries: 0,
    };
    const base: CodexConfig = {
      model: this.#options.codeMode ? undefined : 'scripted',
      model_provider: provider,
      model_providers: { scripted },
      openai_base_url: provider === 'openai' ? `${url}/v1` : undefined,
      // With the provider's origin, a ChatGPT login would route model requests to an HTTPS backend.
      chatgpt_base_url: `http://localhost:${this.#server.port}`,
      analytics: { enabled: false },
      features: { plugins: false, apps: false, remote_plugin: false },
    };
    const lines = toTomlLines(mergeConfig(base, this.#options.config));
    writeFileSync(join(this.home, 'config.toml'), `${lines.join('\n')}\n`);
  }
}
