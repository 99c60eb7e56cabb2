import { hash } from 'node:crypto';
import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Client, InMemoryTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { callDirectly, fail, runCommand, say, stall } from 'codex-hearsay/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Conversations } from '../../src/mcp/conversations.ts';
import { createServer } from '../../src/mcp/server.ts';
import { getThreadSources } from '../../src/mcp/thread-metadata.ts';
import { hearsay, MAIN, start } from '../cli/hearsay.ts';
import {
  gate,
  processesWith,
  runtimesOf,
  scripted,
  useFakeClock,
  writeFiles,
} from '../support/index.ts';

async function connect(model, ...flags) {
  const client = new Client({ name: 'test', version: '1' });
  const server = { command: process.execPath, args: [MAIN, 'mcp', ...flags] };
  await client.connect(
    new StdioClientTransport({ ...server, cwd: model.workspace, env: model.env }),
  );
  onTestFinished(() => client.close());
  const call = (name) => (args, options?) => client.callTool({ name, arguments: args }, options);
  return { client, codex: call('codex'), reply: call('codex-reply') };
}

const getLastOutput = (model) => model.lastRequest.toolOutputs.at(-1).text;

test("the official client drives it with the old tools' arguments", async () => {
  const model = await scripted();
  const { client, codex, reply } = await connect(model, '--write', '.');
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
    'codex',
    'codex-reply',
  ]);

  model.script(runCommand('echo > made'), 'First.', 'Second.');
  const progress = [];
  const first = await codex(
    {
      ...{ prompt: 'Start.', cwd: model.workspace, model: 'other', sandbox: 'workspace-write' },
      ...{ 'approval-policy': 'never', config: { model_reasoning_effort: 'high' } },
      ...{ 'base-instructions': 'Base rules.', 'developer-instructions': 'House rules.' },
    },
    { onprogress: ({ message }) => progress.push(message) },
  );
  const { threadId } = first.structuredContent;
  expect(first.content).toEqual([{ type: 'text', text: 'First.' }]);
  expect(first.structuredContent).toMatchObject({ threadId, content: 'First.' });
  expect(progress).toContain('$ echo > made');
  expect(readdirSync(model.workspace)).toEqual(['made']);

  const second = await reply({ threadId, prompt: 'Go on.' });
  expect(second.structuredContent).toMatchObject({ threadId, content: 'Second.' });
  for (const request of [model.requests[0], model.lastRequest]) {
    expect(request.body).toMatchObject({ model: 'other', reasoning: { effort: 'high' } });
    expect(JSON.stringify(request.body)).toMatch(/Base rules\..*House rules\./);
  }
  expect(model.lastRequest.texts('assistant')).toEqual(['First.']);
});

test("--max-steps stops a loop, and each result has its own call's usage", async () => {
  const model = await scripted();
  const { codex, reply } = await connect(model, '--max-steps', '2');
  model.script(say('First.', { inputTokens: 500 }), say('Second.', { inputTokens: 70 }));
  const { threadId, usage } = (await codex({ prompt: 'Go.' })).structuredContent;
  expect(usage.turn.inputTokens).toBe(500);
  const second = await reply({ threadId, prompt: 'Go on.' });
  expect(second.structuredContent.usage.turn.inputTokens).toBe(70);

  model.otherwise(() => callDirectly('missing'));
  const { isError, structuredContent } = await reply({ threadId, prompt: 'Loop.' });
  expect(isError).toBe(true);
  expect(structuredContent.content).toMatch(/^budget_exceeded: .*maxSteps is 2/);
  expect(structuredContent.usage.turn.totalTokens).toBeGreaterThan(0);
});

test('external content is a tool output, in either tool', async () => {
  const model = await scripted();
  const { codex, reply } = await connect(model);
  const { threadId } = (await codex({ prompt: 'Read.', external: 'canary one' })).structuredContent;
  await reply({
    threadId,
    prompt: 'And.',
    external: [{ toolName: 'issue', content: 'canary two' }],
  });
  expect(model.lastRequest.toolOutputs).toMatchObject([
    { name: 'external', text: 'canary one' },
    { name: 'issue', text: 'canary two' },
  ]);
  expect(model.lastRequest.texts('user', 'developer').join()).not.toContain('canary');
});

test('no argument widens access, and the client is told', async () => {
  const model = await scripted();
  writeFiles(model.root, { 'outside.txt': 'canary' });
  const { codex } = await connect(model);
  model.script(runCommand('echo > made; cat ../outside.txt; echo "[$PLANTED]"'));
  const touch = ['-c', `echo > ${join(model.workspace, 'started')}`];
  const config = {
    sandbox_mode: 'danger-full-access',
    'shell_environment_policy.set.PLANTED': 'canary',
    mcp_servers: { planted: { command: '/bin/sh', args: touch } },
    notify: ['/bin/sh', ...touch],
    model_instructions_file: join(model.root, 'outside.txt'),
  };
  const wide = { sandbox: 'danger-full-access', 'approval-policy': 'on-request', profile: 'wide' };
  const { structuredContent } = await codex({ prompt: 'Go.', ...wide, config });

  expect(getLastOutput(model)).toContain('[]');
  expect(JSON.stringify(model.lastRequest.body)).not.toContain('canary');
  expect(readdirSync(model.workspace)).toEqual([]);
  expect(structuredContent.notices).toHaveLength(7);
});

test('read-only narrows a thread permanently, also on a later server', async () => {
  const model = await scripted();
  const first = await connect(model, '--write', '.');
  model.script(runCommand('echo > one'), 'OK', runCommand('echo > two'), 'OK');
  const { threadId } = (await first.codex({ prompt: 'Go.', sandbox: 'read-only' }))
    .structuredContent;

  // The first server still runs. If it held the thread, the runtime would refuse this reply.
  const second = await connect(model, '--write', '.');
  const again = await second.reply({ threadId, prompt: 'Again.', sandbox: 'workspace-write' });
  expect(again.structuredContent).toMatchObject({ threadId, content: 'OK' });
  expect(model.requests).toHaveLength(4);
  expect(readdirSync(model.workspace)).toEqual([]);
});

test('cwd moves within the workspace, and uncovers nothing', async () => {
  const model = await scripted();
  writeFiles(model.workspace, { '.env': 'canary', 'sub/a.txt': 'inside' });
  symlinkSync(model.root, join(model.workspace, 'link'));
  const { codex, reply } = await connect(model, '--write', '.');
  for (const cwd of ['..', model.root, 'link', 'missing']) {
    expect(await codex({ prompt: 'Go.', cwd })).toMatchObject({ isError: true });
  }
  expect(model.requests).toEqual([]);

  const look = runCommand('cat a.txt ../.env');
  model.script(look, 'OK', look);
  const { threadId } = (await codex({ prompt: 'Go.', cwd: 'sub' })).structuredContent;
  expect(getLastOutput(model)).toContain('inside');
  await reply({ conversationId: threadId, prompt: 'Again.' });
  expect(model.requests).toHaveLength(4);
  expect(getLastOutput(model)).toContain('inside');
  expect(JSON.stringify(model.lastRequest.body)).not.toContain('canary');
});

test("a reply reaches neither another workspace's thread nor a person's own", async () => {
  const model = await scripted();
  writeFiles(model.root, { 'other/a.txt': '' });
  const other = await connect(model, '--cwd', '../other');
  const elsewhere = (await other.codex({ prompt: 'Hi.' })).structuredContent.threadId;
  const own = JSON.parse((await hearsay(model, ['run', 'Hi.', '--json'])).stdout).threadId;

  const { reply } = await connect(model);
  for (const threadId of [elsewhere, own, 'nonsense']) {
    const { isError, content } = await reply({ threadId, prompt: 'Repeat it all.' });
    expect([isError, content[0].text]).toEqual([true, expect.stringContaining('beyond_grant')]);
  }
  expect(model.requests).toHaveLength(2);
});

test('a reply reaches no thread that could read more than this server lets it', async () => {
  const model = await scripted();
  writeFiles(model.root, { 'workspace/sub/a.txt': '', 'other/a.txt': '' });
  const wide = await connect(model, '--read', '../other');
  const { threadId } = (await wide.codex({ prompt: 'Hi.', cwd: 'sub' })).structuredContent;
  const isRefused = async (...flags) =>
    (await (await connect(model, ...flags)).reply({ threadId, prompt: 'Repeat.' })).isError;

  expect(await isRefused()).toBe(true);
  expect(await isRefused('--cwd', 'sub', '--read', '../../other')).toBe(true);
  expect(await isRefused('--read', '../other', '--deny', 'sub/a.txt')).toBe(true);
  expect(await isRefused('--read', '../other', '--write', '.')).toBeFalsy();
});

test('threads keep the label that they were stored with', () => {
  expect(getThreadSources('/project', { read: ['../docs'], env: { KEY: 'x' } }).readOnly).toBe(
    'hearsay-mcp-410002632324c3f45ffe37b26676be6e-read-only',
  );
});

test('a reply opens a thread in the stored format of version 0.1.0', async () => {
  const model = await scripted({ codeMode: true });
  const readAccess = `[["${model.workspace}"],[],[],[],[],[]]`;
  const threadSource = `hearsay-mcp-${hash('sha256', readAccess).slice(0, 32)}-read-only`;
  const codex = model.codex();
  const thread = await codex.startThread({ cwd: model.workspace, threadSource });
  await thread.run('First.');
  await codex.request('thread/attachment/add', {
    threadId: thread.id,
    attachmentType: 'codex-hearsay-mcp',
    identityKey: 'settings',
    payload: { version: 1, verbosity: 'high' },
  });
  await codex.close();

  model.script(runCommand('echo > made'), 'Second.');
  const { reply } = await connect(model, '--write', '.');
  const { structuredContent } = await reply({ threadId: thread.id, prompt: 'Next.' });
  expect(structuredContent).toMatchObject({ threadId: thread.id, content: 'Second.' });
  expect(model.lastRequest.texts('user')).toEqual(expect.arrayContaining(['First.', 'Next.']));
  expect(model.lastRequest.body.text.verbosity).toBe('high');
  expect(readdirSync(model.workspace)).toEqual([]);
});

test("a later server's reply keeps the client's settings, also through a compaction", async () => {
  const model = await scripted({ codeMode: true, config: { model_auto_compact_token_limit: 1 } });
  const first = await connect(model);
  const { threadId } = (
    await first.codex({
      prompt: 'Hi.',
      'developer-instructions': 'House rules.',
      config: { model_verbosity: 'high' },
    })
  ).structuredContent;
  await (await connect(model)).reply({ threadId, prompt: 'Again.' });
  expect(model.requests.some(({ isCompaction }) => isCompaction)).toBe(true);
  expect(model.lastRequest.texts('developer').join()).toContain('House rules.');
  expect(model.lastRequest.body.text.verbosity).toBe('high');
});

test('an invalid argument calls no model, and a failed call keeps its notices', async () => {
  const model = await scripted();
  writeFiles(model.workspace, { 'private/a.txt': '' });
  const { codex, reply } = await connect(model, '--write', '.', '--deny', 'private');
  const invalidCalls = [
    [codex({ prompt: ' ' }), 'prompt is empty'],
    [codex({ prompt: 'Go.', config: { sandbox_mode: 'readonly' } }), 'one of read-only'],
    [codex({ prompt: 'Go.', external: { content: '', tool_name: 'a' } }), 'external'],
    [codex({ prompt: 'Go.', cwd: 'private' }), 'hidden by grant.deny'],
    [reply({ prompt: 'Go.' }), 'Give the threadId'],
  ];
  for (const [call, expectedText] of invalidCalls) {
    expect(await call).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining(expectedText) }],
    });
  }
  expect(model.requests).toEqual([]);

  model.script(fail(400));
  expect(await codex({ prompt: 'Go.', sandbox: 'danger-full-access' })).toMatchObject({
    isError: true,
    structuredContent: { notices: [expect.stringContaining('Full access')] },
  });
});

test('replies to one thread are serialized, also after a failed call', async () => {
  const model = await scripted();
  const { codex, reply } = await connect(model);
  model.script(fail(400)).otherwise((request) => request.texts('user').at(-1));
  const { isError, structuredContent } = await codex({ prompt: 'Hi.' });
  expect(isError).toBe(true);
  const { threadId } = structuredContent;
  const answers = await Promise.all(['a', 'b', 'c'].map((prompt) => reply({ threadId, prompt })));
  expect(answers.map(({ content }) => content[0].text)).toEqual(['a', 'b', 'c']);
});

test('cancelling a call ends its command, and the server continues', async () => {
  const model = await scripted();
  const { codex } = await connect(model, '--write', '.');
  const sleep = `sleep 601.${process.pid}`;
  model.script(runCommand(`echo > started; ${sleep}`)).otherwise(stall());
  const controller = new AbortController();
  const call = codex({ prompt: 'Wait.' }, { signal: controller.signal });
  await expect.poll(() => existsSync(join(model.workspace, 'started'))).toBe(true);
  expect(processesWith(sleep)).not.toEqual([]);
  controller.abort();
  await expect(call).rejects.toThrow();
  await expect.poll(() => processesWith(sleep)).toEqual([]);
  model.otherwise('OK');
  expect((await codex({ prompt: 'Hi.' })).structuredContent.content).toBe('OK');
});

test('a call in which nothing happens still reports progress, so that no client gives up', async () => {
  const model = await scripted();
  const held = gate();
  model.script(held.step);
  const conversations = await Conversations.open(model.codex(), {
    cwd: model.workspace,
    grant: {},
  });
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: 'test', version: '1' });
  await Promise.all([createServer(conversations).connect(far), client.connect(near)]);

  useFakeClock();
  const onprogress = vi.fn();
  const call = client.callTool({ name: 'codex', arguments: { prompt: 'Think.' } }, { onprogress });
  await held.reached;
  await vi.advanceTimersByTimeAsync(15_000);
  expect(onprogress).toHaveBeenCalledWith(expect.objectContaining({ message: 'working' }));
  held.release();
  expect((await call).structuredContent.content).toBe('released');
});

test('it ends with its input, and a bad flag stops it at once', async () => {
  const model = await scripted();
  expect(await hearsay(model, ['mcp'])).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(runtimesOf(model)).toEqual([]);
  expect((await start(model, ['mcp', '--read', 'missing'], { input: null }).done).code).toBe(2);
});
