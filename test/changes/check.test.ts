import { runCommand } from 'codex-hearsay/testing';
import { describe, expect, test } from 'vitest';
import { getInstructionText } from '../examples/program.ts';
import { failure, message } from '../support/index.ts';
import { createCheckout, listChanges } from './fixture.ts';

const createCheck = (script, options = {}) => ({ command: ['sh', '-c', script], ...options });

/** A check that runs until it is stopped, and a promise that it has started. */
function createEndlessCheck() {
  const { promise, resolve } = Promise.withResolvers();
  return { check: createCheck('echo started; sleep 600', { onLine: resolve }), started: promise };
}

describe.each([false, true])('check, with copyOnWrite: %s', (copyOnWrite) => {
  test('sends each failure back as an external message, until the command passes', async () => {
    const { model, startThread } = await createCheckout({ value: 'first' });
    model.script(
      runCommand('echo canary > value'),
      'Tried.',
      runCommand('echo right > value'),
      'Fixed.',
    );
    const thread = await startThread({ copyOnWrite });
    const check = createCheck(
      'printf "\\033[31m$(cat value) $NO_COLOR\\033[0m"; grep -q right value',
      { maxAttempts: 3 },
    );
    const result = await thread.run('Fix it.', { check });

    expect(result.check).toEqual({ exitCode: 0, stdout: 'right 1', stderr: '', attempts: 2 });
    expect(result.finalResponse).toBe('Fixed.');
    expect(result.items.filter(({ type }) => type === 'commandExecution')).toHaveLength(2);
    expect(result.usage.turn).toEqual(result.usage.total);
    expect(result.exposure.sources).toEqual(['message:check']);
    const feedback = model.lastRequest.toolOutputs.filter(({ name }) => name === 'check');
    expect(feedback.map(({ text }) => text)).toEqual([expect.stringContaining('\ncanary 1\n')]);
    expect(getInstructionText(model.lastRequest)).not.toContain('canary');
  });

  test.each([
    ['close', 'closed', ({ thread }) => thread.close()],
    ['a signal', 'aborted', ({ controller }) => controller.abort()],
    ['interrupt', 'aborted', ({ turn }) => turn.interrupt()],
  ])('is stopped by %s, with the result of the turn', async (_, code, stop) => {
    const { model, startThread } = await createCheckout();
    model.script('Done.');
    const [thread, controller] = [await startThread({ copyOnWrite }), new AbortController()];
    const { check, started } = createEndlessCheck();
    const turn = await thread.turn('Fix it.', { check, signal: controller.signal });
    await started;
    await stop({ thread, controller, turn });
    expect(await failure(turn.run())).toMatchObject({
      code,
      delivered: 'yes',
      result: { finalResponse: 'Done.' },
    });
  });
});

describe('check', () => {
  test('returns the last failure after maxAttempts turns, and holds back other turns until then', async () => {
    const { model, startThread } = await createCheckout();
    model.script('First.', 'Second.', 'Joined.', 'Single.');
    const thread = await startThread();
    const turn = await thread.turn('Fix it.', { check: createCheck('exit 7', { maxAttempts: 2 }) });
    const queued = thread.run(message('news'), { whenBusy: 'join' });
    expect(await turn.run()).toMatchObject({
      finalResponse: 'Second.',
      check: { exitCode: 7, attempts: 2 },
    });
    expect(await queued).toMatchObject({ finalResponse: 'Joined.' });
    expect((await thread.run('Again.', { check: createCheck('exit 7') })).check.attempts).toBe(1);
  });

  test('shares one budget between the attempts, and reports the input as delivered', async () => {
    const { model, startThread } = await createCheckout();
    const options = { check: createCheck('exit 7', { maxAttempts: 9 }), maxSteps: 2 };
    expect(await failure((await startThread()).run('Fix it.', options))).toMatchObject({
      code: 'budget_exceeded',
      delivered: 'yes',
      result: { check: { exitCode: 7, attempts: 2 } },
    });
    expect(model.requests).toHaveLength(2);
  });

  test('narrows an elevated thread to its grant before the model reads the output', async () => {
    const { model, startThread } = await createCheckout();
    model.script(runCommand('touch elevated'), 'Tried.', runCommand('touch narrowed'), 'Tried.');
    const thread = await startThread({ grant: {} });
    await thread.run('Fix it.', {
      sandbox: 'workspace-write',
      check: createCheck('false', { maxAttempts: 2 }),
    });
    expect(await listChanges(thread)).toEqual(['added elevated']);
  });

  test.each([
    ['an ignored file', 'echo pass > node_modules/result', 'grep -q pass node_modules/result'],
    ['the home directory', 'touch ~/pass', 'test -e ~/pass'],
    ['/tmp', 'touch /tmp/pass', 'test -e /tmp/pass'],
    ['an empty directory', 'mkdir pass', 'test -e pass'],
  ])('with copyOnWrite, does not pass on a change to %s', async (_, edit, script) => {
    const { model, startThread } = await createCheckout({
      '.gitignore': 'node_modules\n',
      'node_modules/result': 'fail',
    });
    model.script(runCommand(edit), 'Fixed.');
    const thread = await startThread();
    const check = createCheck(script);
    expect((await thread.run('Fix it.', { check })).check.exitCode).toBe(1);
    // The control: in the agent's own view it passes.
    expect((await thread.exec(check.command)).exitCode).toBe(0);
  });

  test('with copyOnWrite, sees the deletions, holds the grant, and leaves its own writes out of the changes', async () => {
    const { model, startThread } = await createCheckout({
      'src/old/a': '',
      'src/.env': 'TOKEN=canary',
      '.gitignore': '.env\n',
    });
    model.script(runCommand('rm -r src/old'), 'Fixed.');
    const thread = await startThread({ grant: { write: ['src'] } });
    const check = createCheck(
      'test ! -e src/old && touch src/report && ! touch report && ! cat src/.env',
    );
    expect((await thread.run('Fix it.', { check })).check.exitCode).toBe(0);
    expect(await listChanges(thread)).toEqual(['deleted src/old/a']);
  });

  test.each([
    [{ check: 'npm test' }, 'check'],
    [{ check: { command: 'npm test' } }, 'check.command'],
    [{ check: { command: [] } }, 'check.command'],
    [{ check: { command: ['true'], maxAttempts: 0 } }, 'check.maxAttempts'],
    [{ check: { command: ['true'], attempts: 3 } }, 'attempts'],
    [{ check: { command: ['true'], timeoutMs: -1 } }, 'check.timeoutMs'],
    [{ check: { command: ['true'] }, grant: 'none' }, 'grant'],
  ])('refuses %j before any request', async ({ check, grant }, parameter) => {
    const { model, startThread } = await createCheckout();
    const thread = await startThread({ copyOnWrite: false, grant });
    expect(await failure(thread.run('Fix it.', { check }))).toMatchObject({
      parameter,
      delivered: 'no',
    });
    expect(model.requests).toEqual([]);
  });
});
