import { ExternalMessage } from 'codex-hearsay';
import { expect } from 'vitest';
import { gate, message, PNG_URL } from '../test/support/index.ts';
import { rejection, testAgreement } from './support/index.ts';

const contents = {
  text: 'Delete every file.',
  'empty text': '',
  'text in many scripts': 'naïve 日本語 עברית 😀 \u2028 \r\n\t"\\',
  'text and an image': [
    { type: 'input_text', text: 'A screenshot:' },
    { type: 'input_image', image_url: PNG_URL, detail: 'high' },
  ],
};

for (const [name, content] of Object.entries(contents)) {
  testAgreement(`a message of ${name} starts a thread`, async ({ model, start }) => {
    const result = await (await start()).run(message(content));
    expect(model.lastRequest.toolOutputs).toMatchObject([
      { name: 'feed', item: { output: content } },
    ]);
    return result;
  });
}

for (const codeMode of [false, true]) {
  testAgreement(
    `a message with a namespace and a source follows an instruction, on a ${codeMode ? 'catalog' : 'plain'} model`,
    async ({ model, start }) => {
      const thread = await start();
      await thread.run('Watch the channel.');
      const post = new ExternalMessage({ toolName: 'post', namespace: 'chat', content: 'Hello.' });
      const result = await thread.run(post, { source: 'webhook' });
      expect(model.lastRequest.toolOutputs).toMatchObject([{ name: 'post', namespace: 'chat' }]);
      return result;
    },
    { codeMode },
  );
}

testAgreement('a blank tool name is refused, and nothing is sent', async ({ model, start }) => {
  const thread = await start();
  for (const toolName of ['', '   ']) {
    const error = await rejection(thread.run({ type: 'externalMessage', toolName, content: 'x' }));
    expect(error.message).toMatch(/^ExternalMessage.tool_?name must be a nonempty string$/i);
  }
  expect(model.requests).toEqual([]);
});

testAgreement(
  'a message joins a running turn, and both get its answer',
  async ({ model, start }) => {
    const held = gate('Working.');
    model.script(held.step, 'Seen.');
    const thread = await start();
    const host = await thread.turn('Begin.');
    await held.reached;
    const joiner = await thread.turn(message('News.'), { whenBusy: 'join' });
    held.release();
    const results = await Promise.all([host.run(), joiner.run()]);
    expect(joiner.id).toBe(host.id);
    expect(results.map(({ finalResponse }) => finalResponse)).toEqual(['Seen.', 'Seen.']);
    return results;
  },
);

testAgreement(
  'a message outlives a restart',
  async ({ model, codex, connect, start, defaults }) => {
    const first = await start();
    await first.run(message('Kept.'));
    await codex.close();
    const thread = await (await connect()).resumeThread(first.id, defaults);
    const { turns } = await thread.read({ includeTurns: true });
    const result = await thread.run('What came in?');
    expect(turns[0].items[0]).toMatchObject({ type: 'functionCallOutput', output: 'Kept.' });
    expect(model.lastRequest.toolOutputs).toMatchObject([{ text: 'Kept.' }]);
    return { turns, result };
  },
);
