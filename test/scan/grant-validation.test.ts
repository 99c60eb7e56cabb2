import { parseEnv } from 'node:util';
import { checkGrant, Sandbox } from 'codex-hearsay';
import { expect, test } from 'vitest';
import { createFixture, SECRET } from '../access/fixture.ts';
import { failure, writeFiles } from '../support/index.ts';
import { runShell } from './fixture.ts';

test("the getters of a class instance are applied as the grant's fields", async () => {
  class ReviewGrant {
    get deny() {
      return ['private'];
    }
  }
  const fixture = await createFixture();
  writeFiles(fixture.workspace, { 'private/notes': SECRET });
  const readNotes = async (grant) =>
    (await runShell(await fixture.start({ grant }), 'cat private/notes')).stdout;
  expect(await readNotes(new ReviewGrant())).toBe('');
  expect(await readNotes({})).toBe(SECRET);
});

test('a getter is read once, and an unknown or inherited field is not dropped', () => {
  const values = [['src'], 'not an array'];
  const changing = Object.defineProperty({}, 'write', { get: () => values.shift() });
  expect(checkGrant(changing)).toEqual({ write: ['src'] });
  expect(checkGrant(Object.create({ deny: ['a'] }))).toEqual({ deny: ['a'] });
  class Misspelled {
    get denied() {
      return ['a'];
    }
  }
  expect(() => checkGrant(new Misspelled())).toThrow('no field "denied"');
  for (const grant of [new Map([['deny', ['a']]]), Promise.resolve({ deny: ['a'] })])
    expect(() => checkGrant(grant)).toThrow('grant must be');
});

test('grant.env takes the result of util.parseEnv, and no Map or process.env', async () => {
  const fixture = await createFixture();
  const thread = await fixture.start({ grant: { env: parseEnv('MODE=test\nconstructor=x') } });
  expect((await runShell(thread, 'echo $MODE $constructor')).stdout).toBe('test x\n');
  for (const env of [new Map([['MODE', 'test']]), process.env])
    expect(await failure(() => checkGrant({ env }))).toMatchObject({
      parameter: 'grant.env',
      value: undefined,
    });
});

test('a refused startThread leaves no directory', async () => {
  const fixture = await createFixture();
  const write = ['out/a/b', 'reports'];
  for (const options of [
    { grant: { write, mcpServers: ['missing'] } },
    { grant: { write }, sandbox: Sandbox.readOnly },
    { grant: { write: [...write, 'notes.txt/a'] } },
  ]) {
    await failure(fixture.start(options));
    expect(fixture.list()).toEqual(['notes.txt']);
  }
  await fixture.start({ grant: { write } });
  expect(fixture.list()).toEqual(['notes.txt', 'out', 'reports']);
});
