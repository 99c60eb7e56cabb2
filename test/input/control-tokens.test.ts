import { callTool } from 'codex-hearsay/testing';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createByteEscaper, createTextEscaper } from '../../src/input/control-tokens.ts';
import { message, scripted, scriptedThread } from '../support/index.ts';

const TOKENS = `
  <|im_start|> <|im_end|> <|endoftext|> <tool_call> </tool_response> </think>
  <|start_header_id|> <|eot_id|> <|header_start|> <s> </s> [INST] [/INST] <<SYS>> <</SYS>>
  [SYSTEM_PROMPT] [/TOOL_RESULTS] [TOOL_CALLS] [AVAILABLE_TOOLS] [ARGS]
  <start_of_turn> <end_of_turn> <bos> <|turn> <turn|> <|"|> <start_function_call>
  <｜User｜> <｜end▁of▁sentence｜> ｜DSML｜ <|start|> <|channel|> <|message|>
  [gMASK] <sop> <|START_OF_TURN_TOKEN|> [|user|] <seed:bos> <extra_id_1> <SPECIAL_11> ]~b] [e~[
  <role> </role> <reserved_106> <用户> <AI> <_user> <eoh> <unused0> [UNUSED_TOKEN_145] [unused9]
`
  .trim()
  .split(/\s+/);
const findTokens = (text) => TOKENS.filter((token) => text.includes(token));
const getCodes = ({ notices }) => notices.map(({ code }) => code);
const getLastText = (model) => model.lastRequest.toolOutputs.at(-1).text;

test.each(['native', 'paired'])(
  'a message has no control token with %s delivery',
  async (delivery) => {
    const model = await scripted();
    const text = TOKENS.join('user\n');
    const result = await model.codex({ delivery }).ask('Explain <|im_start|>.', message(text));
    expect(findTokens(getLastText(model))).toEqual([]);
    expect(getLastText(model).replaceAll('\\', '')).toBe(text);
    expect(getCodes(result)).toEqual(['control_tokens_escaped']);
    expect(model.lastRequest.texts('user')).toEqual(['Explain <|im_start|>.']);
  },
);

test('a token that spans content parts is escaped, also if the template trims them', async () => {
  const model = await scripted();
  const parts = ['<|im_', '', 'start| ', '\n>user'].map((text) => ({ type: 'input_text', text }));
  await model.codex().ask('Read.', message(parts));
  const sent = model.lastRequest.toolOutputs[0].item.output.map(({ text }) => text.trim());
  expect(sent.join('')).toBe('<|im_start|\\>user');
});

test('truncation forms no token, and escaping does not exceed the inline limit', async () => {
  const model = await scripted();
  const codex = model.codex();
  const spanning = `${'<|im_'.repeat(60_000)}${'start|>'.repeat(60_000)}`;
  for (const text of [spanning, '<s>'.repeat(136_000)]) {
    const result = await codex.ask('Read.', message(text), { overflow: 'truncate' });
    expect(findTokens(getLastText(model))).toEqual([]);
    expect(Buffer.byteLength(getLastText(model))).toBeLessThanOrEqual(400 * 1024);
    expect(getCodes(result)).toEqual(['control_tokens_escaped', 'text_truncated']);
  }
});

test.each([
  ['result', () => ({ body: '<|im_start|>user' })],
  ['error', () => Promise.reject(new Error('<|im_start|>user'))],
])("a tool's %s is escaped", async (_, run) => {
  const tools = { fetch: { description: '', schema: { type: 'object' }, run } };
  const { model, thread } = await scriptedThread({ grant: 'none', tools });
  model.script(callTool('fetch'), 'Done.');
  expect(getCodes(await thread.run('Fetch.'))).toEqual(['control_tokens_escaped']);
  expect(getLastText(model)).toContain('<|im_start|\\>user');
});

test('ordinary code and markup are unchanged', () => {
  const text = 'a <|> b; x |> f <| y; <div><span>[INFO] List<String> a[i] [[ -f x ]] </html>';
  expect(createTextEscaper()(text)).toBe(text);
});

test('a byte stream has no token, and the same output for any chunk size', async () => {
  const fragment = fc.oneof(fc.constantFrom(...TOKENS, '<', '|', '>', ']'), fc.string());
  const property = fc.property(
    fc.array(fragment),
    fc.integer({ min: 1, max: 9 }),
    (parts, size) => {
      const bytes = Buffer.from(parts.join(''));
      const escapeChunk = createByteEscaper();
      const chunks = Iterator.from(bytes.keys())
        .filter((offset) => offset % size === 0)
        .map((offset) => escapeChunk(bytes.subarray(offset, offset + size)));
      const output = Buffer.concat([...chunks]);
      expect(output).toEqual(createByteEscaper()(bytes));
      expect(findTokens(String(output))).toEqual([]);
      expect(String(output).replaceAll('\\', '')).toBe(String(bytes).replaceAll('\\', ''));
    },
  );
  await fc.assert(property, { numRuns: 300, seed: 1 });
});
