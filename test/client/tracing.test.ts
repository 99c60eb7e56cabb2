import { SpanStatusCode } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import * as conventions from '@opentelemetry/semantic-conventions/incubating';
import { callTool, fail, runCommand } from 'codex-hearsay/testing';
import { beforeEach, expect, test } from 'vitest';
import { z } from 'zod';
import { hearsay } from '../cli/hearsay.ts';
import { failure, message, scripted, scriptedThread } from '../support/index.ts';

const CANARY = 'canary-3b9a';
const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
const tracer = provider.getTracer('test');
beforeEach(() => exporter.reset());

async function getSpans() {
  await provider.forceFlush();
  const spans = exporter.getFinishedSpans();
  const getName = (id) => spans.find((span) => span.spanContext().spanId === id)?.name;
  return spans.map(({ name, attributes, status, events, parentSpanContext }) => ({
    name,
    attributes,
    status,
    events,
    parent: getName(parentSpanContext?.spanId),
  }));
}

test("turns, tool calls and commands are spans under the caller's span, with no content", async () => {
  const tool = { description: 'Looks up.', schema: z.object({ query: z.string() }) };
  const run = () => tracer.startActiveSpan('database', (span) => span.end() ?? CANARY);
  const tools = { lookup: { ...tool, run }, remove: { ...tool, run, needsApproval: true } };
  const { model, thread } = await scriptedThread({ client: { tracer }, tools });
  const args = { query: CANARY };
  model.script(
    callTool('lookup', args),
    callTool('remove', args),
    runCommand(`echo ${CANARY}`),
    CANARY,
  );
  const { usage } = await tracer.startActiveSpan('request', async (span) => {
    const result = await thread.run([CANARY, message(CANARY)]);
    await thread.exec(['sh', '-c', `echo ${CANARY}; exit 3`]);
    span.end();
    return result;
  });

  const spans = await getSpans();
  const parent = 'invoke_agent codex';
  expect(spans).toMatchObject([
    { name: 'database', parent: 'execute_tool lookup' },
    { name: 'execute_tool lookup', parent, status: { code: SpanStatusCode.UNSET } },
    { name: 'execute_tool remove', parent, attributes: { 'error.type': 'declined' } },
    { name: 'execute_tool exec_command', parent, attributes: { 'process.exit.code': 0 } },
    {
      name: parent,
      parent: 'request',
      attributes: {
        'gen_ai.conversation.id': thread.id,
        'gen_ai.request.model': 'scripted',
        'gen_ai.usage.input_tokens': usage.turn.inputTokens,
        'hearsay.access.under': 'grant',
        'hearsay.notice_codes': ['tool_call_declined'],
      },
    },
    { name: 'execute_tool thread.exec', parent: 'request', attributes: { 'process.exit.code': 3 } },
    { name: 'request' },
  ]);
  expect(JSON.stringify(spans)).not.toContain(CANARY);
  const standardNames = Object.values(conventions);
  const names = spans.flatMap(({ attributes }) => Object.keys(attributes));
  expect(
    names.filter((name) => !name.startsWith('hearsay.') && !standardNames.includes(name)),
  ).toEqual([]);
});

test('a failed ask is one failed span, with its code and without its message', async () => {
  const model = await scripted();
  model.script(fail(429, 'rate_limit_exceeded', { message: CANARY }));
  await failure(model.codex({ tracer }).ask('Label it.', message('x')));
  const spans = await getSpans();
  expect(spans).toMatchObject([
    { status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': 'rate_limited' } },
  ]);
  expect(JSON.stringify(spans)).not.toContain(CANARY);
});

test('NODE_DEBUG=hearsay logs the same events', async () => {
  const model = await scripted();
  const getLog = async (NODE_DEBUG) => {
    model.script(runCommand(`echo ${CANARY}`));
    const { stderr } = await hearsay(model, ['run', '-q', 'Go.'], {
      input: CANARY,
      env: { NODE_DEBUG },
    });
    expect(stderr).not.toContain(CANARY);
    return stderr.match(/(?<=^HEARSAY \d+: )\w+ \w+ (codex|exec_command)/gm);
  };
  expect(await getLog('hearsay')).toEqual([
    'start invoke_agent codex',
    'start execute_tool exec_command',
    'end execute_tool exec_command',
    'end invoke_agent codex',
  ]);
  expect(await getLog('')).toBeNull();
});
