import { expect, test } from 'vitest';
import { scripted } from '../support/index.ts';

/** What version 0.1.0 stores for `run(['Read this.', issue])` with paired delivery. Never change it. */
const FORMAT_1 = {
  items: [
    {
      type: 'message',
      id: 'msg_hearsay1_f94ea72bd52d4fe2b1fc793f',
      role: 'user',
      content: [{ type: 'input_text', text: 'Read this.' }],
    },
    {
      type: 'function_call',
      name: 'issue',
      arguments: '{}',
      call_id: 'call_hearsay1_23ab220517e0411ebef79a7b',
    },
    {
      type: 'function_call_output',
      id: 'fco_hearsay1_9fcb4282979444b1a510e87c',
      call_id: 'call_hearsay1_23ab220517e0411ebef79a7b',
      output: 'Body.',
    },
  ],
  attachment: {
    attachmentType: 'codex-hearsay',
    identityKey: 'listed',
    payload: { version: 1, preview: 'Read this.' },
  },
};

test('a thread in format version 1 is listed, read and resumed', async () => {
  const model = await scripted();
  const writer = model.codex();
  const threadId = (await writer.request('thread/start', { cwd: model.workspace })).thread.id;
  await writer.request('thread/inject_items', { threadId, items: FORMAT_1.items });
  await writer.request('thread/attachment/add', { threadId, ...FORMAT_1.attachment });
  await writer.request('turn/start', { threadId, input: [] });
  const readTurns = async () =>
    (await writer.request('thread/read', { threadId, includeTurns: true })).thread.turns;
  await expect.poll(readTurns).toMatchObject([{ status: 'completed' }]);
  await writer.close();

  const codex = model.codex();
  expect(await Array.fromAsync(codex.listThreads())).toMatchObject([
    { id: threadId, preview: 'Read this.' },
  ]);
  const thread = await codex.resumeThread(threadId);
  expect((await thread.read()).turns[0].items).toMatchObject([
    { type: 'userMessage', content: [{ text: 'Read this.' }] },
    { type: 'functionCallOutput', name: 'issue', output: 'Body.' },
    { type: 'agentMessage', text: 'OK' },
  ]);
  await thread.run('Go on.');
  expect(model.lastRequest.toolOutputs).toMatchObject([{ name: 'issue', text: 'Body.' }]);
});
