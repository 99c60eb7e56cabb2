import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { ExternalMessage } from 'codex-hearsay';
import { runCommand, startScriptedModel } from 'codex-hearsay/testing';

/** Has an agent find one line in a large log. Run it in a fresh process: it reads that one's peak memory. */
export async function largeRun({ megabytes, line }) {
  const model = await startScriptedModel();
  const path = join(model.root, 'ci.log');
  const block = Buffer.from(`${line}\n`.repeat(2 ** 20 / (Buffer.byteLength(line) + 1)));
  for (let n = 0; n < megabytes; n++) {
    appendFileSync(path, block);
    if (n === Math.floor(megabytes / 2)) appendFileSync(path, 'ERROR the needle\n');
  }
  const thread = await model.codex().startThread({ cwd: model.workspace });
  await thread.run('Warm up.');
  model.script(
    ({ toolOutputs }) =>
      runCommand(`grep ERROR ${/in the file (.+)\]/.exec(toolOutputs[0].text)[1]}`),
    ({ toolOutputs }) => toolOutputs.at(-1).text,
  );

  const [before, started] = [process.memoryUsage.rss(), performance.now()];
  const outcome = await ExternalMessage.fromFile(path)
    .then((log) => thread.run(['Find the error.', log]))
    .then(
      ({ finalResponse }) => (finalResponse.includes('the needle') ? 'found' : 'missed'),
      ({ code }) => code,
    );
  const ms = Math.round(performance.now() - started);
  const timesInput = Number(
    ((process.resourceUsage().maxRSS * 1024 - before) / (megabytes * 2 ** 20)).toFixed(1),
  );
  await model.close();

  const problems = [];
  if (outcome !== (megabytes > 256 ? 'input_too_large' : 'found'))
    problems.push(`the outcome was ${outcome}`);
  if (megabytes >= 50 && timesInput >= 4)
    problems.push(`memory grew by ${timesInput} times the input`);
  return { megabytes, line, outcome, ms, timesInput, problems };
}
