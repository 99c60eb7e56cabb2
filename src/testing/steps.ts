import { randomUUID } from 'node:crypto';
import { assertKnownKeys } from '../util/objects.ts';
import type { ModelRequest } from './request.ts';

/** What the model does with one request, as Responses API parts. */
export interface Reply {
  /** Output items, in order. */
  readonly items?: readonly object[];
  /** Chunks in which to stream the last item's text. */
  readonly deltas?: Iterable<string>;
  /** The input tokens to report. A high count triggers a compaction on the next turn. */
  readonly inputTokens?: number;
  /** The output tokens to report. Default: 1. */
  readonly outputTokens?: number;
  /** Ends with `response.incomplete` and this reason, such as `'content_filter'`. */
  readonly incompleteReason?: string;
  /** Fails the request: by this HTTP status, or inside the stream if the status is 200. */
  readonly failure?: {
    readonly status: number;
    readonly code: string;
    readonly message?: string;
    readonly headers?: Readonly<Record<string, string>>;
  };
  /** Leaves the stream unfinished: cut off, or open and silent. */
  readonly unfinished?: 'drop' | 'stall';
}

/** One response: text to say, a {@link Reply}, or a function of the request that gives either. */
export type Step = string | Reply | ((request: ModelRequest) => Step | Promise<Step>);

/** Answers with text. A plain string does the same. */
export function say(
  text: string,
  {
    phase,
    ...tokens
  }: { phase?: 'commentary' | 'final_answer' } & Pick<Reply, 'inputTokens' | 'outputTokens'> = {},
): Reply {
  assertKnownKeys('say', tokens, ['phase', 'inputTokens', 'outputTokens']);
  return { ...tokens, items: [createMessage({ type: 'output_text', text }, phase)] };
}

/** Answers with a `refusal` content part, as OpenAI's models do when they decline structured output. */
export function refuse(refusal = 'I cannot help with that.'): Reply {
  return { items: [createMessage({ type: 'refusal', refusal })] };
}

function createMessage(part: object, phase?: string): object {
  return { type: 'message', id: `msg_${randomUUID()}`, role: 'assistant', phase, content: [part] };
}

/** Gives a final answer, chunk by chunk. */
export function stream(chunks: readonly string[]): Reply {
  return { ...say(chunks.join(''), { phase: 'final_answer' }), deltas: chunks };
}

/** Calls a tool: one of yours, one of Codex's, or an MCP server's with the namespace `mcp__<server>`. */
export function callTool(name: string, args: object = {}, namespace?: string): Step {
  return ({ isCodeMode, toolNames }) =>
    isCodeMode && !toolNames.includes(namespace ? `${namespace}.${name}` : name)
      ? runScript(
          `text(await tools.${namespace ? `${namespace}__${name}` : name}(${JSON.stringify(args)}))`,
        )
      : callDirectly(name, args, namespace);
}

/** Calls a tool as a plain function, also on a code-mode model. */
export function callDirectly(name: string, args: object = {}, namespace?: string): Reply {
  return createCall('function_call', { name, namespace, arguments: JSON.stringify(args) });
}

/** Runs JavaScript through a code-mode model's `exec` tool. */
export function runScript(source: string): Reply {
  return createCall('custom_tool_call', { name: 'exec', input: source });
}

function createCall(type: 'function_call' | 'custom_tool_call', fields: object): Reply {
  return { items: [{ type, call_id: `call_${randomUUID()}`, ...fields }] };
}

/** Runs a shell command. `args` adds to the call, such as `{ yield_time_ms: 250 }`. */
export function runCommand(cmd: string, args: object = {}): Step {
  return callTool('exec_command', { cmd, ...args });
}

/** Edits files with a patch in Codex's format, from `*** Begin Patch` to `*** End Patch`. */
export function applyPatch(patch: string): Step {
  return ({ isCodeMode, toolNames }) => {
    if (toolNames.includes('apply_patch'))
      return createCall('custom_tool_call', { name: 'apply_patch', input: patch });
    if (isCodeMode) return runScript(`text(await tools.apply_patch(${JSON.stringify(patch)}))`);
    return runCommand(`apply_patch <<'END_OF_PATCH'\n${patch}\nEND_OF_PATCH`);
  };
}

/** Fails with an HTTP status and an API error code, such as `fail(429, 'rate_limit_exceeded')`. */
export function fail(
  status: number,
  code = 'server_error',
  details: { message?: string; headers?: Record<string, string> } = {},
): Reply {
  assertKnownKeys('fail', details, ['message', 'headers']);
  return { failure: { status, code, ...details } };
}

/** Closes the connection during the response. */
export function drop(): Reply {
  return { unfinished: 'drop' };
}

/** Starts a response and never completes it. */
export function stall(): Reply {
  return { unfinished: 'stall' };
}
