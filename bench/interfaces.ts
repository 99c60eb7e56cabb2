import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { ExternalMessage } from 'codex-hearsay';
import pLimit from 'p-limit';
import { compareTasks, createEnv, createRandomText, IS_QUICK } from './measure.ts';
import { CLI_PATH, runNode, runPrompt } from './processes.ts';
import { ANSWER, INSTRUCTION, startModel } from './workload.ts';

const ROUNDS = { roundCount: 3, warmUpCount: 1 };
const SIZES = { '500 bytes': 500, '400 KB': 400_000 };
const STORED_COUNT = IS_QUICK ? 20 : 200;

const createMessage = (bytes = 500) =>
  new ExternalMessage({ toolName: 'issue', content: createRandomText(bytes) });

async function runBatch(model, lineCount) {
  const path = join(model.root, 'batch.jsonl');
  const createLine = () => `${JSON.stringify({ body: createRandomText(500) })}\n`;
  writeFileSync(path, Array.from({ length: lineCount }, createLine).join(''));
  const stdout = await runNode(model, [CLI_PATH, 'batch', INSTRUCTION, path]);
  assert.equal(stdout.split('\n').filter((line) => line.includes(ANSWER)).length, lineCount);
}

/** Times the library, the CLI and the MCP server on small and large inputs. */
export async function benchmarkInterfaces() {
  await using model = await startModel();
  const codex = model.codex({ env: createEnv(model) });
  const mcpClient = new Client({ name: 'bench', version: '0' });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => mcpClient.close());
  await mcpClient.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI_PATH, 'mcp'],
      cwd: model.workspace,
      env: createEnv(model),
    }),
  );

  const tasksBySize = {
    '`codex.ask`': async (bytes) =>
      assert.equal((await codex.ask(INSTRUCTION, createMessage(bytes))).finalResponse, ANSWER),
    '`hearsay ask`': (bytes) => runPrompt(model, [CLI_PATH, 'ask'], bytes),
    '`hearsay run`': (bytes) =>
      runPrompt(model, [CLI_PATH, 'run', '--cwd', model.workspace], bytes),
    async 'MCP tool `codex`'(bytes) {
      const external = [{ toolName: 'issue', content: createRandomText(bytes) }];
      const call = { name: 'codex', arguments: { prompt: INSTRUCTION, external } };
      const { content } = await mcpClient.callTool(call);
      assert.ok(JSON.stringify(content).includes(ANSWER), content[0].text);
    },
  };
  const tasks = Object.entries(tasksBySize).flatMap(([label, task]) =>
    Object.entries(SIZES).map(([size, bytes]) => [`${label}, ${size}`, () => task(bytes)]),
  );
  await compareTasks(
    'Library, CLI and MCP server',
    {
      ...Object.fromEntries(tasks),
      '`hearsay batch`, 10 lines': () => runBatch(model, 10),
      '`hearsay batch`, 200 lines': () => runBatch(model, 200),
      '`hearsay audit --short`': () => runNode(model, [CLI_PATH, 'audit', '--short']),
    },
    ROUNDS,
  );
}

/** Times listing and resuming stored threads. */
export async function benchmarkStoredThreads() {
  await using model = await startModel();
  const codex = model.codex({ env: createEnv(model) });
  async function storeThread(turnCount) {
    await using thread = await codex.startThread({ grant: 'none' });
    for (let turn = 0; turn < turnCount; turn++) await thread.run([INSTRUCTION, createMessage()]);
    return thread.id;
  }
  const turnCounts = [STORED_COUNT, ...Array(STORED_COUNT - 1).fill(1)];
  const [longThreadId] = await pLimit(8).map(turnCounts, storeThread);

  async function resumeLongThread(task) {
    await using thread = await codex.resumeThread(longThreadId, { grant: 'none' });
    await task(thread);
  }
  await compareTasks(
    'Stored threads',
    {
      [`List ${STORED_COUNT} threads`]: async () =>
        assert.equal((await Array.fromAsync(codex.listThreads())).length, STORED_COUNT),
      [`Resume ${STORED_COUNT} turns and run one`]: () =>
        resumeLongThread((thread) => thread.run('Continue.')),
      [`Resume ${STORED_COUNT} turns and read them`]: () =>
        resumeLongThread((thread) => thread.read()),
    },
    ROUNDS,
  );
}
