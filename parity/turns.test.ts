import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  ApprovalMode,
  ImageInput,
  LocalImageInput,
  MentionInput,
  Sandbox,
  SkillInput,
  TextInput,
} from 'codex-hearsay';
import { fail, runCommand, say, stream } from 'codex-hearsay/testing';
import { describe, expect } from 'vitest';
import { gate, PNG, PNG_URL, writeFiles } from '../test/support/index.ts';
import { collect, rejection, testAgreement } from './support/index.ts';

describe('input', () => {
  for (const codeMode of [false, true]) {
    testAgreement(
      `two turns of text, on a ${codeMode ? 'catalog' : 'plain'} model`,
      async ({ model, start }) => {
        model.script('One.', 'Two.');
        const thread = await start();
        const results = [await thread.run('First?'), await thread.run(new TextInput('Second?'))];
        expect(results.map(({ finalResponse }) => finalResponse)).toEqual(['One.', 'Two.']);
        return results;
      },
      { codeMode },
    );
  }

  testAgreement('text with an image and an image file', async ({ model, start }) => {
    writeFiles(model.workspace, { 'dot.png': PNG });
    const file = new LocalImageInput(join(model.workspace, 'dot.png'));
    const thread = await start();
    const result = await thread.run([new TextInput('Compare.'), new ImageInput(PNG_URL), file]);
    const parts = model.lastRequest.input.at(-1).content;
    expect(parts.filter(({ type }) => type === 'input_image')).toHaveLength(2);
    return result;
  });

  testAgreement('a skill and a mention', async ({ model, start }) => {
    const skill = '---\nname: tidy\ndescription: Tidies.\n---\nSort the imports.\n';
    writeFiles(model.home, { 'skills/tidy/SKILL.md': skill });
    const result = await (await start()).run([
      new TextInput('Tidy up.'),
      new SkillInput('tidy', join(model.home, 'skills/tidy/SKILL.md')),
      new MentionInput('calendar', 'app://calendar'),
    ]);
    expect(model.lastRequest.texts('user').join()).toContain('Sort the imports.');
    return result;
  });
});

describe('turn options', () => {
  testAgreement(
    'effort, summary, personality, source and tiers, and which of them stay',
    async ({ model, start }) => {
      const thread = await start();
      const tuning = { effort: 'high', summary: 'concise', personality: 'pragmatic' };
      const results = [
        await thread.run('Tuned.', { ...tuning, source: 'webhook', turnServiceTier: 'priority' }),
        await thread.run('Plain.'),
        await thread.run('Faster from now on.', { serviceTier: 'priority' }),
        await thread.run('Plain.'),
      ];
      expect(model.lastRequest.body.reasoning.effort).toBe('high');
      const tiers = model.requests.map(({ body }) => body.service_tier);
      expect(tiers).toEqual(['priority', undefined, 'priority', 'priority']);
      return results;
    },
    { codeMode: true },
  );

  testAgreement('another model and directory', async ({ model, start }) => {
    writeFiles(model.workspace, { 'sub/file': '' });
    const cwd = join(model.workspace, 'sub');
    const thread = await start();
    const results = [await thread.run('Move.', { model: 'other', cwd }), await thread.run('Stay.')];
    expect(model.lastRequest.body.model).toBe('other');
    expect(model.lastRequest.texts('user').join()).toContain(cwd);
    return results;
  });

  testAgreement('each approval mode', async ({ start }) => {
    const thread = await start({ approvalMode: ApprovalMode.autoReview });
    return [
      await thread.run('As started.'),
      await thread.run('Never ask.', { approvalMode: ApprovalMode.denyAll }),
      await thread.run('Ask again.', { approvalMode: ApprovalMode.autoReview }),
    ];
  });

  for (const sandbox of Object.values(Sandbox)) {
    testAgreement(`a command in the sandbox ${sandbox}`, async ({ model, start }) => {
      model.script(runCommand('touch made 2>/dev/null', { login: false }), 'Tried.');
      const result = await (await start()).run('Make a file.', { sandbox });
      expect(existsSync(join(model.workspace, 'made'))).toBe(sandbox !== Sandbox.readOnly);
      return result;
    });
  }

  testAgreement('a strict output schema', async ({ model, start }) => {
    const schema = {
      type: 'object',
      properties: { label: { type: 'string', enum: ['bug', 'question'] } },
      required: ['label'],
      additionalProperties: false,
    };
    model.script('{"label":"bug"}');
    const result = await (await start()).run('Label it.', { schema });
    expect(model.lastRequest.body.text.format.schema).toEqual(schema);
    return result;
  });
});

describe('the final response', () => {
  const [final, commentary] = [{ phase: 'final_answer' }, { phase: 'commentary' }];
  const cases = [
    ['the last final answer', [say('a', final), say('b', final), say('c')], 'b'],
    ['else the last with no phase', [say('a'), say('b'), say('c', commentary)], 'b'],
    ['never commentary', [say('a', commentary)], null],
    ['an empty string counts', [say('a'), say('')], ''],
    ['none for no message', [], null],
  ];
  for (const [name, replies, expected] of cases) {
    testAgreement(name, async ({ model, start }) => {
      model.script({ items: replies.flatMap(({ items }) => items) });
      const result = await (await start()).run('Answer.');
      expect(result.finalResponse).toBe(expected);
      return result;
    });
  }
});

describe('a turn handle', () => {
  testAgreement('streams the same events', async ({ model, start }) => {
    model.script(stream(['Hel', 'lo ', '😀\u2028']));
    const events = await collect((await (await start()).turn('Greet.')).stream());
    expect(events.map(({ params }) => params.delta ?? '').join('')).toBe('Hello 😀\u2028');
    return events;
  });

  testAgreement('steers', async ({ model, start }) => {
    const held = gate('Working.');
    model.script(held.step, 'Steered.');
    const turn = await (await start()).turn('Begin.');
    await held.reached;
    await turn.steer('Be brief.');
    held.release();
    const result = await turn.run();
    expect(model.lastRequest.texts('user').at(-1)).toBe('Be brief.');
    return result;
  });

  testAgreement('interrupts, and the next turn works', async ({ model, start }) => {
    const held = gate();
    model.script(held.step, 'Back.');
    const thread = await start();
    const turn = await thread.turn('Begin.');
    await held.reached;
    await turn.interrupt();
    const results = [await turn.run(), await thread.run('Again.')];
    expect(results.map(({ status }) => status)).toEqual(['interrupted', 'completed']);
    return results;
  });

  testAgreement('goes on when its stream is closed', async ({ model, start }) => {
    const held = gate('Finished.');
    model.script(held.step);
    const thread = await start();
    for await (const _ of (await thread.turn('Begin.')).stream()) break;
    await held.reached;
    held.release();
    const turns = async () => (await thread.read({ includeTurns: true })).turns;
    await expect.poll(turns).toMatchObject([{ status: 'completed' }]);
    return turns();
  });

  testAgreement('throws for a failed turn, and the next turn works', async ({ model, start }) => {
    model.script(fail(400, 'made_up_fault'), 'Back.');
    const thread = await start();
    expect((await rejection(thread.run('Fail.'))).message).toContain('made_up_fault');
    return thread.run('Again.');
  });
});
