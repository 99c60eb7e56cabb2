import { Socket } from 'node:net';
import { callDirectly, callTool } from 'codex-hearsay/testing';
import { expect, test, vi } from 'vitest';
import { hearsay } from '../cli/hearsay.ts';
import { failure, scripted } from '../support/index.ts';
import { createFixture, mcpServer, SECRET } from './fixture.ts';

const poke = callTool('poke', {}, 'mcp__vault');
const peek = callTool('peek', {}, 'mcp__vault');
const readResource = callTool('read_mcp_resource', { server: 'vault', uri: 'vault://secret' });
const listResources = callTool('list_mcp_resources', {});

async function startWithVault(mcpServers, { codeMode = false, settings = {} } = {}) {
  const fixture = await createFixture({ codeMode });
  const vault = { ...mcpServer(fixture.outside), ...settings };
  const thread = await fixture.start({ config: { mcp_servers: { vault } }, grant: { mcpServers } });
  return { fixture, thread };
}

test.each([false, true])(
  'a granted tool opens no other tool and no resource (code mode: %s)',
  async (codeMode) => {
    const { fixture, thread } = await startWithVault({ vault: ['poke'] }, { codeMode });
    expect(thread.access.mcpServers).toEqual(['vault=poke']);
    await fixture.obey(thread, poke, peek, callDirectly('peek', {}, 'mcp__vault'));
    await fixture.obey(thread, readResource, listResources);
    expect([fixture.exists('outside/by-mcp'), fixture.saw(SECRET)]).toEqual([true, false]);

    const control = await startWithVault({ vault: true }, { codeMode });
    await control.fixture.obey(control.thread, readResource);
    expect(control.fixture.saw(SECRET)).toBe(true);
  },
);

test.each([
  { enabled_tools: ['peek'] },
  { disabled_tools: ['poke'] },
  { tools: { poke: { approval_mode: 'prompt' } } },
])("a grant does not lift the user's %j", async (settings) => {
  const { fixture, thread } = await startWithVault({ vault: ['peek', 'poke'] }, { settings });
  await fixture.obey(thread, poke, peek);
  expect([fixture.exists('outside/by-mcp'), fixture.saw(SECRET)]).toEqual([false, true]);
});

test.each([{ vault: [] }, { vault: 'peek' }, { vault: false }, { remote: ['peek'] }])(
  'mcpServers: %j is refused',
  async (mcpServers) => {
    const fixture = await createFixture();
    const mcp_servers = { vault: mcpServer(fixture.outside), remote: { url: 'http://a.invalid' } };
    const start = fixture.start({ config: { mcp_servers }, grant: { mcpServers } });
    expect(await failure(start)).toMatchObject({ parameter: 'grant.mcpServers' });
  },
);

test('--mcp-server takes single tools', async () => {
  const server = { ...mcpServer('.'), required: false };
  const model = await scripted({ config: { mcp_servers: { a: server, b: server } } });
  const flags = ['a=peek', 'b', 'a=poke'].flatMap((value) => ['--mcp-server', value]);
  const { stdout } = await hearsay(model, ['run', 'Go.', '--dry-run', '--json', ...flags]);
  expect(JSON.parse(stdout).access.mcpServers).toEqual(['a=peek', 'a=poke', 'b']);
});

test.each([{}, { tools: { poke: { approval_mode: 'approve' } } }])(
  'no MCP call starts after the budget is spent, even if the interrupt is late (%j)',
  async (settings) => {
    const { fixture, thread } = await startWithVault(['vault'], { settings });
    // Drops the interrupt, which is the latest that it can be. The runtime then takes the next step.
    const { write } = Socket.prototype;
    using _ = vi.spyOn(Socket.prototype, 'write').mockImplementation(function (data, ...rest) {
      return write.call(
        this,
        String(data).includes('"turn/interrupt"')
          ? data.replace('turn/interrupt', 'thread/read')
          : data,
        ...rest,
      );
    });
    fixture.model.script(peek, poke, 'Done.');
    const error = await failure(thread.run('Go.', { maxSteps: 1 }));
    expect(fixture.model.requests).toHaveLength(3);
    expect([error.code, fixture.exists('outside/by-mcp')]).toEqual(['budget_exceeded', false]);

    fixture.model.script(poke, 'Done.');
    await thread.run('Go.');
    expect(fixture.exists('outside/by-mcp')).toBe(true);
  },
);
