import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  Codex,
  ExternalMessage,
  ImageInput,
  LocalImageInput,
  MentionInput,
  Sandbox,
  SkillInput,
} from 'codex-hearsay';
import { runCommand } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import {
  DELIVERIES_AND_MODELS,
  failure,
  message,
  PNG,
  PNG_URL,
  scripted,
  scriptedThread,
  writeFiles,
} from '../support/index.ts';

describe.each(DELIVERIES_AND_MODELS)(
  '$delivery delivery, code mode $codeMode',
  ({ delivery, codeMode }) => {
    const setup = { model: { codeMode }, client: { delivery } };

    test('a message is a tool output, and ends the access that the sandbox option gave', async () => {
      const model = await scripted({ codeMode });
      model.script(runCommand('touch before'), 'Checked.', runCommand('touch after'), 'Seen.');
      await using codex = new Codex({ env: model.env, delivery });

      const thread = await codex.startThread({
        cwd: model.workspace,
        sandbox: Sandbox.workspaceWrite,
      });
      const first = await thread.run('Check whether main mentions the old flag name.');
      const turn = await thread.turn(new ExternalMessage({ toolName: 'grep', content: 'CANARY' }));
      const second = await turn.run();

      expect(second.finalResponse).toBe('Seen.');
      expect(model.lastRequest.toolOutputs.filter(({ text }) => text === 'CANARY')).toMatchObject([
        { name: 'grep', item: { type: 'function_call_output' } },
      ]);
      expect(model.lastRequest.texts('user', 'developer', 'system').join()).not.toContain('CANARY');
      expect(existsSync(join(model.workspace, 'before'))).toBe(true);
      expect(existsSync(join(model.workspace, 'after'))).toBe(false);
      expect([first.access.under, second.access.under]).toEqual(['sandbox', 'grant']);
      expect([first.exposure.sources, second.exposure.sources]).toEqual([[], ['message:grep']]);
      expect(second.notices.map(({ code }) => code)).toEqual(['access_narrowed']);
    });

    test('any order of input gives one request: the instruction, then each message', async () => {
      const { model, thread } = await scriptedThread(setup);
      const named = new ExternalMessage({ toolName: 'b', namespace: 'space', content: 'two' });
      const result = await thread.run([message('one', 'a'), 'Compare.', named]);

      expect(model.requests).toHaveLength(1);
      const { input, toolOutputs } = model.lastRequest;
      expect(toolOutputs).toMatchObject([
        { name: 'a', namespace: undefined, text: 'one' },
        { name: 'b', namespace: 'space', text: 'two' },
      ]);
      expect(toolOutputs.map(({ item }) => 'call_id' in item)).toEqual(
        Array(2).fill(delivery === 'paired'),
      );
      const instruction = input.findIndex(({ content }) => content?.[0].text === 'Compare.');
      expect(input[instruction].role).toBe('user');
      expect(instruction).toBeLessThan(input.indexOf(toolOutputs[0].item));
      expect(result.items.map(({ type }) => type)).toEqual([
        'userMessage',
        'functionCallOutput',
        'functionCallOutput',
        'agentMessage',
      ]);
    });

    test('ask sends little more than the instruction and the data, and offers no tool', async () => {
      const model = await scripted({ codeMode });
      const result = await model.codex({ delivery }).ask('Label this.', message('It crashes.'));

      expect(result).toMatchObject({
        finalResponse: 'OK',
        delivered: 'yes',
        access: { under: 'none' },
      });
      expect(model.lastRequest.texts('user')).toEqual(['Label this.']);
      expect(model.lastRequest.toolOutputs).toMatchObject([{ text: 'It crashes.' }]);
      expect(model.lastRequest.toolNames).toEqual([]);
      expect(model.lastRequest.bytes).toBeLessThan(2600);
      expect(existsSync(join(model.home, 'sessions'))).toBe(false);
    });
  },
);

test('a skill, a mention and images work beside a message as they do alone', async () => {
  const model = await scripted();
  const codex = model.codex();
  writeFiles(model.root, {
    'codex-home/skills/lint/SKILL.md': '---\nname: lint\ndescription: d\n---\nSKILL BODY',
    'a.png': PNG,
  });
  const items = [
    'Look.',
    new SkillInput('lint', join(model.home, 'skills/lint/SKILL.md')),
    new MentionInput('calendar', 'app://calendar'),
    new ImageInput(PNG_URL),
    new LocalImageInput(join(model.root, 'a.png')),
  ];
  const seen = () => ({
    skill: model.lastRequest.texts('user').find((text) => text.startsWith('<skill>')),
    images: model.lastRequest.input
      .flatMap(({ content = [] }) => content)
      .flatMap((part) => part.image_url ?? []),
  });

  const thread = await codex.startThread({ cwd: model.workspace });
  await thread.run([...items, message('data')]);
  const beside = seen();
  expect(model.lastRequest.texts('user').join()).toContain('[$calendar](app://calendar)');
  const alone = await codex.startThread({ cwd: model.workspace });
  await alone.run(items);

  expect(beside.skill).toContain('SKILL BODY');
  expect(beside.images).toHaveLength(2);
  expect(beside).toEqual(seen());
});

test('a message is still a message after a trip through JSON', async () => {
  const { model, thread } = await scriptedThread();
  await thread.run(JSON.parse(JSON.stringify(['Read.', message('CANARY')])));
  expect(model.lastRequest.toolOutputs).toMatchObject([{ name: 'feed', text: 'CANARY' }]);
  expect(thread.exposure.exposed).toBe(true);
});

test('a provider that requires call_id works by default, and would refuse the native form', async () => {
  const model = await scripted({ requireCallId: true });
  expect((await model.codex().ask('Read.', message('x'))).finalResponse).toBe('OK');
  const error = await failure(model.codex({ delivery: 'native' }).ask('Read.', message('x')));
  expect(error).toMatchObject({ code: 'turn_failed', message: expect.stringContaining('call_id') });
});

test('exec runs under the grant', async () => {
  const { thread } = await scriptedThread({ grant: { write: ['out'] } });
  const { exitCode, stdout } = await thread.exec([
    'sh',
    '-c',
    'touch out/a && echo wrote; touch b',
  ]);
  expect({ exitCode, stdout }).toEqual({ exitCode: 1, stdout: 'wrote\n' });
});
