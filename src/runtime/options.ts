import type { Delivery } from '../results.ts';
import type { Tracer } from '../telemetry/span.ts';
import type { CodexConfig } from './config.ts';

/** Options for a `Codex` client. */
export interface CodexOptions {
  /** A Codex binary to use in place of the pinned one. */
  codexPath?: string;
  /** The runtime's whole environment. Default: `process.env`. Agents see only what is granted. */
  env?: NodeJS.ProcessEnv;
  /**
   * Codex configuration on top of `config.toml`. It goes on the runtime's command line, so pass
   * secrets through `env`.
   * @example { model_reasoning_effort: 'high' }
   */
  config?: CodexConfig;
  /**
   * The name of a Codex profile: `$CODEX_HOME/<profile>.config.toml` is read once, and applies on top
   * of `config.toml` and below `config`.
   */
  profile?: string;
  /**
   * An OpenAI API key, kept in memory only. Default: `CODEX_API_KEY`, else the stored login, else
   * `OPENAI_API_KEY`. With `OPENAI_BASE_URL` set, the key goes to that URL and the stored login is not used.
   */
  apiKey?: string;
  /**
   * How messages reach the provider: `'native'` is a tool output alone, `'paired'` puts a call in
   * front of it. Default: native for OpenAI's own service, paired for any other.
   */
  delivery?: Delivery;
  /**
   * An OpenTelemetry `Tracer`. Turns, tool calls and commands become spans under the caller's active
   * span. They hold no content, arguments or output.
   * @example trace.getTracer('my-service')
   */
  tracer?: Tracer;
}
