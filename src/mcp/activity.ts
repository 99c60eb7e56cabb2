import { relative } from 'node:path';
import type { protocol, TurnEvent } from '../index.ts';
import { tryCall } from '../util/try-call.ts';

type RawItem = protocol.RawResponseItemCompletedNotification['item'];

/** Describes turn events as progress lines, for the MCP server and the terminal. */
export class Activity {
  readonly #cwd: string;
  /** The model's latest call, until an item shows that it ran. A blocked call produces no item. */
  #pendingCall: string | undefined;

  constructor(cwd: string) {
    this.#cwd = cwd;
  }

  /** Returns a progress line, or `undefined` for an event that is not reported. */
  describe({ method, params }: TurnEvent): string | undefined {
    if (method === 'error' && params.willRetry) return `retrying: ${params.error.message}`;
    if (method === 'rawResponseItem/completed') return this.#describeRefusal(params.item);
    if (method === 'item/completed') return describeEnd(params.item, this.#cwd);
    if (method !== 'item/started') return undefined;
    this.#pendingCall = undefined;
    return describeStart(params.item);
  }

  #describeRefusal(item: RawItem): string | undefined {
    const pendingCall = this.#pendingCall;
    this.#pendingCall = getCallAction(item);
    return pendingCall && item.type.endsWith('_call_output')
      ? `refused: ${pendingCall}`
      : undefined;
  }
}

/** The command, patch or script in a call that should lead to an item. */
function getCallAction(item: RawItem): string | undefined {
  if (item.type === 'custom_tool_call') {
    return /\*\*\* Begin Patch|tools\.exec_command/.test(item.input) ? item.input : undefined;
  }
  if (item.type !== 'function_call' || item.name !== 'exec_command') return undefined;
  return tryCall(() => String(JSON.parse(item.arguments).cmd)) ?? item.arguments;
}

function describeStart(item: protocol.ThreadItem): string | undefined {
  if (item.type === 'commandExecution') {
    const [only, ...others] = item.commandActions;
    return `$ ${only?.type === 'unknown' && others.length === 0 ? only.command : item.command}`;
  }
  if (item.type === 'mcpToolCall') return `calling ${item.server}.${item.tool}`;
  return item.type === 'contextCompaction' ? 'compacting the history' : undefined;
}

function describeEnd(item: protocol.ThreadItem, cwd: string): string | undefined {
  switch (item.type) {
    case 'commandExecution':
      return item.exitCode ? `exit code ${item.exitCode}` : undefined;
    case 'fileChange': {
      const paths = item.changes.map(({ path }) => relative(cwd, path)).join(', ');
      return `${item.status === 'completed' ? 'changed' : 'could not change'} ${paths}`;
    }
    case 'webSearch':
      return `searched for ${item.query}`;
    case 'agentMessage':
      return item.phase === 'commentary' ? item.text : undefined;
    default:
      return undefined;
  }
}
