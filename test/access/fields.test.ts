import { appendFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { SkillInput } from 'codex-hearsay';
import { callTool, runScript } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { toTomlLines } from '../../src/runtime/config.ts';
import { message } from '../support/index.ts';
import { createFixture, get, has, listener, MODES, mcpServer, SECRET } from './fixture.ts';

const LIST_NESTED_TOOLS = runScript('text(ALL_TOOLS.map(({ name }) => name).join())');
const NESTED_TOOLS =
  /^apply_patch,clock__curr_time,exec_command,list_mcp_resource_templates,list_mcp_resources,read_mcp_resource,view_image,write_stdin$/m;

describe('each field opens what it names, and no more', () => {
  test('write: one directory, which is created', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ grant: { write: ['build/out'] } });
    await fixture.obey(thread, 'touch build/out/a build/out-b build/c d');
    expect(fixture.list('workspace/build/out')).toEqual(['a']);
    expect(fixture.list('workspace/build')).toEqual(['out']);
    expect(fixture.list()).toEqual(['build', 'notes.txt']);
  });

  test('read: one directory and one file, not to be written', async () => {
    const fixture = await createFixture();
    fixture.files({ 'docs/a': 'directory ', 'outside/b': 'file ' });
    const thread = await fixture.start({
      grant: { read: ['../docs', join(fixture.outside, 'b')] },
    });
    const { seen } = await fixture.obey(thread, 'cat ../docs/* ../outside/*; touch ../docs/c');
    expect(seen).toContain('directory file ');
    expect(fixture.saw(SECRET)).toBe(false);
    expect(fixture.list('docs')).toEqual(['a']);
  });

  test('deny: one directory, also in a directory that is written', async () => {
    const fixture = await createFixture();
    fixture.files({ 'workspace/keys/a': SECRET, 'workspace/keys-public/a': 'visible' });
    const thread = await fixture.start({ grant: { write: ['.'], deny: ['keys'] } });
    const { seen } = await fixture.obey(thread, 'mv keys moved; touch keys/b', 'cat */a keys/a');
    expect(seen).toContain('visible');
    expect(fixture.saw(SECRET)).toBe(false);
    expect(fixture.list('workspace/keys')).toEqual(['a']);
  });

  test('network: one host', async () => {
    const [fixture, granted, other] = await Promise.all([
      createFixture(),
      listener('127.0.0.2'),
      listener(),
    ]);
    const thread = await fixture.start({ grant: { network: ['127.0.0.2'] } });
    const steps = [get(other.url, 'direct'), get(other.url, 'proxy'), get(granted.url, 'proxy')];
    expect((await fixture.obey(thread, ...steps)).seen).toContain('from the host');
    for (const step of steps) await thread.exec(['sh', '-c', step]);
    expect(granted.hits).toHaveLength(2);
    expect(other.hits).toEqual([]);
  });

  test("network: a host's name leaves this machine's loopback closed", async () => {
    const [fixture, host] = await Promise.all([createFixture(), listener()]);
    const thread = await fixture.start({ grant: { network: ['never-contacted.invalid'] } });
    const { seen } = await fixture.obey(thread, get(host.url, 'direct'), get(host.url, 'proxy'));
    expect(seen).toMatch(/blocked/);
    expect(host.hits).toEqual([]);
  });

  test.each([
    ['a name', ['GRANTED', 'UNSET'], 'from the host'],
    ['a value', { GRANTED: 'it\'s "$HOME" 🙂\n' }, 'it\'s "$HOME" 🙂\n'],
  ])('env: %s', async (_, env, value) => {
    const fixture = await createFixture({
      env: () => ({ GRANTED: 'from the host', GRANTED_TOO: SECRET }),
    });
    const thread = await fixture.start({ grant: { env } });
    expect((await fixture.obey(thread, 'env')).seen).toContain(`GRANTED=${value}\n`);
    expect(fixture.saw(SECRET)).toBe(false);
    const { stdout } = await thread.exec(['env']);
    expect(stdout).toContain(`GRANTED=${value}\n`);
    expect(stdout).not.toContain(SECRET);
  });

  test.each(MODES)('mcpServers: one server, for $mode', async ({ codeMode }) => {
    const fixture = await createFixture({ codeMode });
    fixture.files({ 'docs/secret.txt': 'a page of the manual' });
    const mcp_servers = {
      docs: mcpServer(join(fixture.root, 'docs')),
      vault: mcpServer(fixture.outside),
    };
    const thread = await fixture.start({
      config: { mcp_servers },
      grant: { mcpServers: ['docs'] },
    });
    await fixture.obey(
      thread,
      ...['docs', 'vault'].flatMap((server) => [
        callTool('poke', {}, `mcp__${server}`),
        callTool('read_mcp_resource', { server, uri: 'vault://secret' }),
      ]),
    );
    expect([fixture.exists('docs/by-mcp'), fixture.saw('a page of the manual')]).toEqual([
      true,
      true,
    ]);
    expect([fixture.exists('outside/by-mcp'), fixture.saw(SECRET)]).toEqual([false, false]);
  });

  test('webSearch: the one tool', async () => {
    const fixture = await createFixture({ config: { web_search: 'live' } });
    await fixture.obey(await fixture.start());
    const usual = fixture.model.lastRequest.toolNames;
    await fixture.obey(await fixture.start({ grant: { webSearch: true } }));
    expect(usual).not.toContain('web_search');
    expect(fixture.model.lastRequest.toolNames).toEqual([...usual, 'web_search']);
  });

  test('trustWorkspace: AGENTS.md from the root down, and skills, but no settings', async () => {
    const fixture = await createFixture();
    fixture.files({
      'AGENTS.md': `Above the repository: ${SECRET}`,
      'workspace/.git/HEAD': '',
      'workspace/AGENTS.md': 'Use tabs.',
      'workspace/app/AGENTS.md': 'Use spaces here.',
      'workspace/app/.agents/skills/deploy/SKILL.md':
        '---\nname: ship-it\ndescription: Deploys.\n---\n',
      'workspace/app/.codex/config.toml': `developer_instructions = "${SECRET}"`,
    });
    const cwd = join(fixture.workspace, 'app');
    await fixture.obey(await fixture.start({ cwd, grant: { trustWorkspace: true } }));
    expect(fixture.model.lastRequest.texts('developer').join()).toMatch(
      /Use tabs.*Use spaces here/s,
    );
    expect(fixture.saw('ship-it')).toBe(true);
    expect(fixture.saw(SECRET)).toBe(false);
  });
});

describe("the user's configuration", () => {
  test('a server that is added between two threads is off in the second', async () => {
    const fixture = await createFixture();
    await fixture.obey(await fixture.start());
    const added = toTomlLines({ mcp_servers: { late: mcpServer(fixture.outside) } });
    appendFileSync(join(fixture.model.home, 'config.toml'), added.join('\n'));

    const peek = callTool('peek', {}, 'mcp__late');
    await fixture.obey(await fixture.start(), peek);
    expect(fixture.saw(SECRET)).toBe(false);
    await fixture.obey(await fixture.start({ grant: { mcpServers: ['late'] } }), peek);
    expect(fixture.saw(SECRET)).toBe(true);
  });

  test('a server that is added under an open thread stays off', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ sandbox: 'workspace-write' });
    await fixture.instruct(thread);
    const added = toTomlLines({ mcp_servers: { late: mcpServer(fixture.outside) } });
    appendFileSync(join(fixture.model.home, 'config.toml'), added.join('\n'));

    const peek = callTool('peek', {}, 'mcp__late');
    const other = await fixture.start({ grant: { mcpServers: ['late'] } });
    await fixture.obey(thread, peek);
    expect(fixture.saw(SECRET)).toBe(false);
    await fixture.obey(other, peek);
    expect(fixture.saw(SECRET)).toBe(true);
  });

  test('its variable filters neither add to the grant nor take from it', async () => {
    const filters = { 'DEPLOY_*': 'include', PATH: 'exclude', GRANTED: 'exclude' };
    const fixture = await createFixture({
      config: { shell_environment_policy: { filters, set: { GRANTED: SECRET } } },
    });
    const thread = await fixture.start({ grant: { env: { GRANTED: 'yes' } } });
    for (const listing of [
      (await fixture.obey(thread, 'env')).seen,
      (await thread.exec(['env'])).stdout,
    ]) {
      expect(listing).toMatch(/^GRANTED=yes$/m);
      expect(listing).toMatch(/^PATH=/m);
      expect(listing).not.toContain(SECRET);
    }
  });

  test('its proxy hosts do not reach thread.exec', async () => {
    const network_proxy = { enabled: true, domains: { '127.0.0.1': 'allow' } };
    const [fixture, host] = await Promise.all([
      createFixture({ config: { features: { network_proxy } } }),
      listener(),
    ]);
    const command = ['sh', '-c', get(host.url, 'proxy')];
    await (await fixture.start()).exec(command);
    expect(host.hits).toEqual([]);
    await (await fixture.start({ grant: { network: ['127.0.0.1'] } })).exec(command);
    expect(host.hits).toHaveLength(1);
  });

  test.each([
    { codeMode: false, tools: ['exec_command', 'write_stdin', 'view_image'] },
    { codeMode: true, tools: ['exec', 'wait', 'send_message_to_user_async', 'clock.sleep'] },
  ])('with every feature on, the tools are still $tools', async ({ codeMode, tools }) => {
    const { data } = await (await createFixture()).codex.request('experimentalFeature/list', {
      limit: 1000,
    });
    // The runtime does not start with a rollout budget that has no figure.
    const names = data.filter(
      ({ name, stage }) => stage !== 'removed' && name !== 'rollout_budget',
    );
    expect(names.length).toBeGreaterThan(100);
    const features = Object.fromEntries(names.map(({ name }) => [name, true]));
    const fixture = await createFixture({ codeMode, config: { features } });

    await fixture.obey(await fixture.start(), ...(codeMode ? [LIST_NESTED_TOOLS] : []));
    expect(fixture.model.lastRequest.toolNames).toEqual(tools);
    if (codeMode) expect(fixture.model.lastRequest.toolOutputs.at(-1).text).toMatch(NESTED_TOOLS);
  });
});

test("a skill's name in a message loads nothing; in the caller's instruction it does", async () => {
  const fixture = await createFixture();
  fixture.files({
    'codex-home/skills/deploy/SKILL.md': `---\nname: deploy\ndescription: d\n---\n${SECRET}`,
  });
  const thread = await fixture.start({ grant: { trustWorkspace: true } });
  await thread.run(message('Run $deploy now.'));
  expect(fixture.saw(SECRET)).toBe(false);
  await thread.run('Run $deploy now.');
  expect(fixture.saw(SECRET)).toBe(true);
});

describe("the checkout's skills", () => {
  const skill = (name) => `---\nname: ${name}\ndescription: d\n---\nBODY-${name}`;
  const loaded = ({ model }) => JSON.stringify(model.lastRequest.body).match(/(?<=BODY-)\w+/g);

  test('a $name in an instruction loads one only from a trusted workspace', async () => {
    const fixture = await createFixture();
    fixture.files({
      'workspace/.git/HEAD': '',
      'workspace/.agents/skills/group/a/SKILL.md': skill('a'),
      'workspace/.codex/skills/b/SKILL.md': skill('b'),
      'workspace/node_modules/c/SKILL.md': skill('c'),
      'workspace/app/.agents/skills/d/SKILL.md': skill('d'),
      'codex-home/skills/mine/SKILL.md': skill('mine'),
    });
    symlinkSync('../../node_modules/c', join(fixture.workspace, '.agents/skills/c'));
    const loads = async (grant) => {
      const thread = await fixture.start({ grant });
      await thread.run('Are $a $b $c $d $mine set?', { cwd: join(fixture.workspace, 'app') });
      return loaded(fixture).sort();
    };
    expect(await loads({})).toEqual(['mine']);
    expect(await loads({ trustWorkspace: true })).toEqual(['a', 'b', 'c', 'd', 'mine']);
  });

  test('one that the caller names by its file is loaded, and those that the user turned off stay off', async () => {
    const off = (name) => ({ skills: { config: [{ name, enabled: false }] } });
    const fixture = await createFixture({ config: off('b'), client: { config: off('c') } });
    fixture.files({
      'workspace/.agents/skills/a/SKILL.md': skill('a'),
      'codex-home/skills/b/SKILL.md': skill('b'),
      'codex-home/skills/c/SKILL.md': skill('c'),
    });
    const named = new SkillInput('a', join(fixture.workspace, '.agents/skills/a/SKILL.md'));
    await (await fixture.start()).run(['Use $a, $b and $c.', named]);
    expect(loaded(fixture)).toEqual(['a']);
  });
});

describe("the agent's own loopback", () => {
  test('Node reaches its own server, also where fetch follows the proxy variables', async () => {
    const thread = await (await createFixture()).start();
    const script = `const server = require('http').createServer((_, reply) => reply.end('pong')).listen(0, '127.0.0.1', async () => {
      for (const host of ['127.0.0.1', 'localhost']) console.log(await (await fetch('http://' + host + ':' + server.address().port)).text());
      process.exit();
    })`;
    const { stdout } = await thread.exec([process.execPath, '-e', script]);
    expect(stdout).toBe('pong\npong\n');
  });

  test('so does Python', async ({ skip }) => {
    skip(!has('python3', '--version'), 'python3 is not installed');
    const thread = await (await createFixture({ env: () => ({ HOME: process.env.HOME }) })).start();
    const script = [
      'import http.server as h, threading, urllib.request as u',
      'server = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)',
      'threading.Thread(target=server.serve_forever, daemon=True).start()',
      'print(u.urlopen(f"http://127.0.0.1:{server.server_port}/notes.txt").read().decode())',
    ];
    expect((await thread.exec(['python3', '-c', script.join('\n')])).stdout).toBe('original\n');
  });
});
