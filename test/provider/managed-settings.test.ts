import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { get, listener } from '../access/fixture.ts';
import { failure, message, scripted } from '../support/index.ts';
import { createManagedClient, startModelWithPolicy } from './support.ts';

function expectRefusal(error, key) {
  expect(error, error.message).toMatchObject({
    code: 'sandbox_unavailable',
    retryable: false,
    message: expect.stringContaining(key),
  });
}

describe.runIf(process.platform === 'linux')('files in /etc/codex', () => {
  test.each([
    ['requirements.toml', 'features.goals = true', 'features.goals'],
    ['requirements.toml', 'features.collab = true', 'features.collab'],
    ['requirements.toml', 'allow_login_shell = true', 'allow_login_shell'],
    ['managed_config.toml', 'web_search = "live"', 'web_search'],
    ['managed_config.toml', 'features.shell_tool = true', 'features.shell_tool'],
    ['managed_config.toml', 'features.connectors = true', 'features.connectors'],
    ['managed_config.toml', 'notify = ["true"]', 'notify'],
    ['managed_config.toml', 'tool_output_token_limit = 10', 'tool_output_token_limit'],
    [
      'managed_config.toml',
      'mcp_servers.docs = { command = "true", enabled = true }',
      'mcp_servers.docs.enabled',
    ],
    [
      'managed_config.toml',
      'shell_environment_policy.inherit = "all"',
      'shell_environment_policy.inherit',
    ],
  ])('%s with `%s` blocks ask before any request', async (name, contents, key) => {
    const model = await scripted();
    const error = await failure(
      createManagedClient(model, { [name]: contents }).ask('Read.', message('x')),
    );
    expectRefusal(error, key);
    expect(error.message).toContain(name);
    expect(model.requests).toEqual([]);
  });

  test('compatible settings apply, and add no tool', async () => {
    const model = await scripted();
    const codex = createManagedClient(model, {
      'requirements.toml':
        'allowed_web_search_modes = ["live"]\nfeatures = { goals = false, fast_mode = true, browser_use = true }',
      'managed_config.toml':
        'model = "managed"\nweb_search = "disabled"\nmcp_servers.docs.command = "true"',
    });
    await codex.ask('Read.', message('x'));
    expect(model.lastRequest.body.model).toBe('managed');
    expect(model.lastRequest.toolNames).toEqual([]);
  });

  test('a requirement that is added while the runtime runs blocks the next thread', async () => {
    const model = await scripted();
    const codex = createManagedClient(model, { 'requirements.toml': 'features.goals = false' });
    await codex.ask('Read.', message('x'));
    createManagedClient(model, { 'requirements.toml': 'features.goals = true' });
    expectRefusal(await failure(codex.ask('Read.', message('x'))), 'features.goals');
  });

  test.each(['requirements.toml', 'managed_config.toml'])(
    '%s cannot make option apiKey persist',
    async (name) => {
      const model = await scripted();
      const codex = createManagedClient(
        model,
        { [name]: 'cli_auth_credentials_store = "file"' },
        { apiKey: 'sk-canary' },
      );
      expect((await failure(codex.ask('Hi.', []))).message).toContain('cli_auth_credentials_store');
      expect(existsSync(join(model.home, 'auth.json'))).toBe(false);
    },
  );
});

describe("a ChatGPT workspace's policy", () => {
  test.each([['features.multi_agent = true', 'features.multi_agent']])(
    'with `%s` blocks a contained thread, and no unrestricted one',
    async (contents, key) => {
      const model = await startModelWithPolicy(contents);
      const codex = model.codex();
      expectRefusal(await failure(codex.startThread({ cwd: model.workspace })), key);
      const thread = await codex.startThread({ cwd: model.workspace, grant: 'unrestricted' });
      expect((await thread.run('Hi.')).finalResponse).toBe('OK');
    },
  );

  test
    .runIf(process.platform === 'linux')
    .each([
      'features.network_proxy = false',
      'features.network_proxy = true',
      'experimental_network.allowed_domains = ["127.0.0.1"]',
      'experimental_network = { enabled = true, domains = { "127.0.0.1" = "allow" } }',
    ])('with `%s` opens no host that the grant does not name', async (contents) => {
    const [model, host] = await Promise.all([startModelWithPolicy(contents), listener()]);
    const codex = model.codex();
    const countRequests = async (grant) => {
      const thread = await codex.startThread({ cwd: model.workspace, grant });
      model.script(...['direct', 'proxy'].map((route) => runCommand(get(host.url, route))), 'OK');
      await thread.run(message('Fetch it.'));
      return host.hits.length;
    };
    expect(await countRequests({})).toBe(0);
    expect(await countRequests({ network: ['127.0.0.1'] })).toBe(1);
  });

  test.each([
    ['domains = { "*.example.invalid" = "deny" }', 'domains'],
    ['managed_allowed_domains_only = true', 'managed_allowed_domains_only'],
  ])('with `experimental_network.%s` refuses a grant of that host', async (setting, key) => {
    const model = await startModelWithPolicy(`experimental_network.${setting}`);
    const codex = model.codex();
    const start = (network) => codex.startThread({ cwd: model.workspace, grant: { network } });
    expectRefusal(await failure(start(['api.example.invalid'])), key);
    await start([]);
  });
});
