import { assertNoManagedOverride } from '../grant/managed-settings.ts';
import type { ThreadStartParams } from '../protocol/index.ts';
import { type CodexConfig, mergeConfig } from '../runtime/config.ts';
import { assertNoProviderRedirect, describeProvider, type Provider } from '../runtime/provider.ts';
import type { Backend, Supervisor } from '../runtime/supervisor.ts';
import { pickDefined } from '../util/objects.ts';
import type { Origin } from './loading.ts';
import { isToolless, type Plan } from './plan.ts';

/** The runtime cuts the middle out of a longer tool output. At four bytes a token, 400 KB fits. */
const WHOLE_OUTPUTS: CodexConfig = { tool_output_token_limit: 128_000 };

/** In code mode a tool's result passes through the model's script, whose output is cut at 40 KB. */
const DIRECT_TOOLS: CodexConfig = {
  features: { code_mode: { direct_only_tool_namespaces: ['functions'] } },
};

/** With no tool to declare, incremental tool declarations make the runtime send the prompt twice. */
const NO_TOOL_DECLARATIONS: CodexConfig = { features: { incremental_tools: false } };

/** The options that the runtime takes under the same name. */
const FORWARDED_OPTIONS = [
  ...['model', 'modelProvider', 'serviceTier', 'personality', 'ephemeral'],
  ...['serviceName', 'threadSource', 'sessionStartSource'],
] as const;

/** The keys that are needed of the user's configuration, which is large. */
const USER_CONFIG_KEYS = [
  ...['developer_instructions', 'features', 'mcp_servers'],
  ...['model_providers', 'openai_base_url'],
  ...['default_permissions', 'sandbox_mode', 'projects'],
];

/** The thread's settings, apart from its access state, against the current configuration. */
export async function toThreadParams(
  supervisor: Supervisor,
  backend: Backend,
  { options, policy, tools }: Plan,
  { kind }: Origin,
): Promise<{
  params: ThreadStartParams;
  configured: CodexConfig;
  getProvider(id: string): Provider;
}> {
  const threadConfig = mergeConfig(options.config);
  const snapshot = await backend.userConfig.readSnapshot();
  if (kind !== 'resume' && !options.ephemeral)
    assertNoProviderRedirect(threadConfig, snapshot.config);
  const configured = mergeConfig(pickDefined(snapshot.config, USER_CONFIG_KEYS), threadConfig);
  const { commandLine, thread: baseConfig, gatewayUrl } = supervisor.launcher.config;
  const getProvider = (id: string): Provider =>
    describeProvider(id, configured, supervisor.options.delivery, gatewayUrl);

  const setup = policy.getThreadSetup({ ...snapshot, threadConfig, configured });
  const { network = [], instructions = [] } = policy.resolvedGrant ?? {};
  assertNoManagedOverride(snapshot, { ...setup.config, ...WHOLE_OUTPUTS }, network);
  const overrides = mergeConfig(
    baseConfig,
    isToolless({ policy, tools })
      ? { ...NO_TOOL_DECLARATIONS, model_catalog_json: await backend.catalog.getToollessFile() }
      : undefined,
    threadConfig,
    setup.config,
    WHOLE_OUTPUTS,
    tools.size > 0 ? DIRECT_TOOLS : undefined,
  );
  // A thread's table replaces the client's table of the same name, so repeat what that one holds.
  // `baseConfig` has the client's `features`, without the defaults that only the process needs.
  const inherited = { ...pickDefined(commandLine, Object.keys(overrides)), features: undefined };
  const config = mergeConfig(inherited, overrides);

  // The runtime's own prompt says only that the network is restricted.
  const hosts =
    network.length > 0 ? [`Commands can reach these hosts: ${network.join(', ')}.`] : [];
  const added = [...hosts, ...instructions];
  const developerInstructions =
    added.length > 0
      ? [options.developerInstructions ?? configured.developer_instructions, ...added]
          .filter(Boolean)
          .join('\n\n')
      : options.developerInstructions;

  const params: ThreadStartParams = {
    ...pickDefined(options, FORWARDED_OPTIONS),
    config: config as ThreadStartParams['config'],
    baseInstructions: options.baseInstructions ?? setup.baseInstructions,
    developerInstructions,
    dynamicTools: tools.size > 0 ? [...tools.values()].map(({ spec }) => spec) : undefined,
    experimentalRawEvents: options.rawEvents,
  };
  return { params, configured, getProvider };
}
