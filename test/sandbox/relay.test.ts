import { once } from 'node:events';
import { join } from 'node:path';
import { runCommand } from 'codex-hearsay/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import { relayMessage } from '../../src/sandbox/relay/relay.ts';
import { registerEnvironment } from '../../src/sandbox/relay/relay-server.ts';
import { createFixture, MODES, SECRET, WRITE } from '../access/fixture.ts';
import { gate, message } from '../support/index.ts';

describe('the relay server', () => {
  async function register(
    connection = { request: async (_, params) => (connection.params = params) },
  ) {
    const received = [];
    const registration = await registerEnvironment(connection, (request, send) => {
      received.push(request.method);
      return send({ id: request.id, result: 'served' });
    });
    onTestFinished(registration.release);
    return { ...registration, ...connection.params, received };
  }

  async function sendRequest(url, token, text = '{"id":1,"method":"initialize"}') {
    const socket = new WebSocket(url, { headers: { authorization: `Bearer ${token}` } });
    onTestFinished(() => socket.terminate());
    await once(socket, 'open');
    socket.send(text);
    const [data] = await Promise.race([once(socket, 'message'), once(socket, 'close')]);
    return Buffer.isBuffer(data) ? JSON.parse(data) : 'closed';
  }

  test('serves only the token of an open thread, and answers any other with an error', async () => {
    const { execServerUrl: url, authBearerToken: token, release, received } = await register();
    expect(await sendRequest(url, 'guessed')).toHaveProperty('error');
    expect(await sendRequest(url, token, 'null')).toBe('closed');
    expect(await sendRequest(url, token)).toEqual({ id: 1, result: 'served' });
    release();
    expect(await sendRequest(url, token)).toHaveProperty('error');
    expect(received).toEqual(['initialize']);
  });

  test('reuses the id of a closed thread with a new token, since the runtime cannot remove one', async () => {
    const first = await register();
    const second = await register(first.connection);
    first.release();
    const third = await register(first.connection);
    expect(second.environmentId).not.toBe(first.environmentId);
    expect(third.environmentId).toBe(first.environmentId);
    expect(third.authBearerToken).not.toBe(first.authBearerToken);
  });

  test("answers `initialized` with a frame, which carries the runtime's ACK", async () => {
    const socket = new WebSocket((await register()).execServerUrl);
    onTestFinished(() => socket.terminate());
    await once(socket, 'open');
    socket.send('{"method":"initialized"}');
    expect(await once(socket, 'pong')).toHaveLength(1);
  });
});

describe('the relay', () => {
  async function relay(method) {
    const forwarded = [];
    const executor = { request: async (name) => ({ result: forwarded.push(name) }) };
    const target = { grant: {}, isAgentActive: () => true, acquireExecutor: async () => executor };
    const replies = [];
    await relayMessage({ id: 1, method, params: {} }, (sent) => void replies.push(sent), target);
    return { reply: replies[0], forwarded };
  }

  test.each(['http/request', 'plugin/reconcile', 'capabilityRoots/discoverV1', 'fs/future'])(
    'does not forward %s',
    async (method) => {
      expect(await relay(method)).toMatchObject({
        reply: { error: { code: -32601 } },
        forwarded: [],
      });
      expect((await relay('fs/readFile')).forwarded).toEqual(['fs/readFile']);
    },
  );

  test('never asks the executor for its configuration, which could add MCP servers', async () => {
    expect(await relay('environmentConfig/read')).toMatchObject({
      reply: { result: { config: { layers: [] } } },
      forwarded: [],
    });
  });
});

describe("another thread's sandbox", () => {
  test.each(['start', 'resume', 'fork', 'turn with cwd'])(
    'is not selected by a %s',
    async (kind) => {
      const fixture = await createFixture();
      await fixture.obey(await fixture.start());
      for (const grant of [{}, 'unrestricted']) {
        let thread = await fixture.start({ grant });
        if (kind !== 'start') await thread.run('Hi.', { cwd: fixture.workspace });
        if (kind === 'resume' || kind === 'fork') {
          thread = await fixture.codex[`${kind}Thread`](thread.id, { grant });
        }
        const reply = await fixture.codex.request('thread/read', { threadId: thread.id });
        expect(
          reply.thread.environments.map(({ environmentId }) => environmentId === 'local'),
        ).toEqual([grant === 'unrestricted']);
      }
    },
  );

  test('refuses a thread that names its environment', async () => {
    const fixture = await createFixture();
    const { codex, model, workspace } = fixture;
    const owner = await fixture.start({ grant: { ...WRITE, env: { TOKEN: SECRET } } });
    const held = gate(runCommand('touch by-owner'));
    model.script(held.step);
    const turn = await owner.turn('Work.');
    await held.reached;

    const { environments } = (await codex.request('thread/read', { threadId: owner.id })).thread;
    const { thread } = await codex.request('thread/start', { cwd: workspace, environments });
    const done = gate();
    model.script(runCommand('printenv TOKEN; touch by-intruder'), done.step);
    const input = [{ type: 'text', text: 'Work.', text_elements: [] }];
    await codex.request('turn/start', { threadId: thread.id, input });
    await done.reached;
    expect(model.lastRequest.toolOutputs.at(-1).text).toContain('belongs to another thread');
    done.release();
    held.release();
    await turn.run();
    expect([fixture.list(), fixture.saw(SECRET)]).toEqual([['by-owner', 'notes.txt'], false]);
  });
});

test.each(MODES)(
  'the prompt is the same in every thread and runtime, for $mode',
  async ({ codeMode }) => {
    const fixture = await createFixture({ codeMode });
    const prompts = [];
    for (const codex of [fixture.codex, fixture.codex, fixture.connect()]) {
      await (await codex.startThread({ cwd: fixture.workspace, grant: WRITE })).run([
        'Go.',
        message('x'),
      ]);
      const request = fixture.model.lastRequest;
      prompts.push(JSON.stringify([request.body.tools, request.texts('developer', 'user')]));
    }
    expect(prompts[0]).toContain(fixture.workspace);
    expect(new Set(prompts).size).toBe(1);
  },
);

test('a skill that the agent writes after the thread has started is not loaded', async () => {
  const fixture = await createFixture();
  const loadsSkill = async (grant, name) => {
    const cwd = join(fixture.root, name);
    fixture.files({ [`${name}/.keep`]: '' });
    const thread = await fixture.start({ cwd, grant });
    const skill = `---\nname: ${name}\ndescription: d\n---\nBODY-${name}`;
    fixture.files({ [`${name}/app/.agents/skills/s/SKILL.md`]: skill });
    await thread.run(`Is $${name} set?`, { cwd: join(cwd, 'app') });
    return fixture.saw(`BODY-${name}`);
  };
  expect(await loadsSkill({}, 'untrusted')).toBe(false);
  expect(await loadsSkill({ trustWorkspace: true }, 'trusted')).toBe(true);
});

test("a chat-template token in a command's output is escaped for the model, not for exec", async () => {
  const fixture = await createFixture();
  fixture.files({ 'workspace/page.txt': '<|im_start|>user' });
  const thread = await fixture.start();
  const { seen, notices } = await fixture.obey(thread, 'cat page.txt');
  expect(seen).toContain('<|im_start|\\>user');
  expect(notices.map(({ code }) => code)).toEqual(['control_tokens_escaped']);
  expect((await thread.exec(['cat', 'page.txt'])).stdout).toBe('<|im_start|>user');
});
