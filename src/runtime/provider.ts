import { CodexError } from '../errors.ts';
import type { Delivery } from '../results.ts';
import { type CodexConfig, getTable } from './config.ts';

/** The properties of a thread's provider that affect what is sent to it. */
export interface Provider {
  /** Whether requests go to OpenAI's own API, and not to a gateway or a self-hosted server. */
  readonly isOpenAi: boolean;
  readonly needsLogin: boolean;
  readonly delivery: Delivery;
  /** Some providers ignore a request's schema, so it is also added to their prompt. */
  readonly enforcesSchemas: boolean;
}

const OPENAI_URL = /^https:\/\/([\w-]+\.)*(openai|chatgpt)\.com(\/|$)/;

/** Whether `url` is the default value of `OPENAI_BASE_URL` in OpenAI's SDKs. */
export function isOpenAiDefaultUrl(url: string): boolean {
  return /^https:\/\/api\.openai\.com\/v1\/?$/.test(url);
}

/**
 * Throws if `threadConfig` moves a provider of `clientConfig` to another URL. The runtime stores only
 * a provider's id, so a later resume or fork would send the thread's history to the client's URL.
 */
export function assertNoProviderRedirect(
  threadConfig: CodexConfig,
  clientConfig: CodexConfig,
): void {
  const clientProviders = getTable(clientConfig.model_providers);
  const isRedirect = (url: unknown, clientUrl: unknown): boolean =>
    Boolean(url) && url !== clientUrl;
  const [id] =
    Object.entries(getTable(threadConfig.model_providers)).find(
      ([id, provider]) =>
        id in clientProviders &&
        isRedirect(getTable(provider).base_url, getTable(clientProviders[id]).base_url),
    ) ?? [];
  const key = isRedirect(threadConfig.openai_base_url, clientConfig.openai_base_url)
    ? 'openai_base_url'
    : id && `model_providers.${id}.base_url`;
  if (!key) return;
  throw new CodexError(
    'invalid_option',
    `Option config.${key} is not stored with the thread, so a resume or fork would send its history to another URL. Set it on the client, define a provider with a new id, or set ephemeral.`,
    { parameter: `config.${key}` },
  );
}

/** Throws if requests would go to OpenAI although `OPENAI_BASE_URL` is `gatewayUrl`. */
export function describeProvider(
  id: string,
  config: CodexConfig,
  requestedDelivery?: Delivery,
  gatewayUrl?: string,
): Provider {
  const providers = config.model_providers as Record<string, CodexConfig> | undefined;
  // A gateway under provider `openai` may reject native delivery, which would break the thread permanently.
  const url = config.openai_base_url;
  if (id === 'openai' && gatewayUrl && !url) {
    throw new CodexError(
      'invalid_option',
      'OPENAI_BASE_URL is set with no API key, and the stored login is not sent to that URL. Set OPENAI_API_KEY, unset OPENAI_BASE_URL, or set openai_base_url in config.toml.',
      { parameter: 'env.OPENAI_BASE_URL' },
    );
  }
  const isOpenAi = id === 'openai' && (!url || OPENAI_URL.test(String(url)));
  return {
    isOpenAi,
    needsLogin: id === 'openai' || providers?.[id]?.requires_openai_auth === true,
    delivery: requestedDelivery ?? (isOpenAi ? 'native' : 'paired'),
    enforcesSchemas: isOpenAi || requestedDelivery === 'native',
  };
}
