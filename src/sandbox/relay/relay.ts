/**
 * The trust boundary between the runtime and one thread's sandboxes. It forwards known methods
 * only, and never runs a request on the host.
 */

import { getErrorMessage } from '../../errors.ts';
import type { ResolvedGrant } from '../../grant/scan/resolve-grant.ts';
import { createByteEscaper } from '../../input/control-tokens.ts';
import type { Executor, ProcessListener } from '../executor.ts';
import { createErrorReply, type RpcReply } from '../executor-protocol.ts';
import { toProcessParams } from '../run-command.ts';
import { getLocalReply } from './local-replies.ts';
import type { RuntimeMessage, SendMessage } from './relay-server.ts';

const FILE_METHODS = [
  ...['fs/readFile', 'fs/getMetadata', 'fs/canonicalize', 'fs/readDirectory', 'fs/walk'],
  ...['fs/open', 'fs/readBlock', 'fs/close'],
  ...['fs/writeFile', 'fs/createDirectory', 'fs/remove', 'fs/copy'],
];

/** The reply to each request about a process, for one that has ended. */
const ENDED_PROCESS_REPLIES = new Map<string, RpcReply>([
  ['process/read', createErrorReply('The process has ended.', -32600)],
  ['process/write', { result: { status: 'unknownProcess' } }],
  ['process/signal', { result: {} }],
  ['process/terminate', { result: { running: false } }],
]);

/** The thread that a relay serves. */
export interface RelayTarget {
  readonly grant: ResolvedGrant;
  readonly executorInfo: object;
  /** The executor for `request`. Rejects if the request may not run. */
  acquireExecutor(request: RuntimeMessage): Promise<Executor>;
  /** False between turns, and once the turn is being interrupted. */
  isAgentActive(): boolean;
  findExecutor(processId: unknown): Executor | undefined;
  /** Set where the provider would read a chat-template token in a command's output as a real one. */
  readonly onControlToken?: () => void;
}

/** Answers one message from the runtime. */
export async function relayMessage(
  message: RuntimeMessage,
  send: SendMessage,
  target: RelayTarget,
): Promise<void> {
  if (message.id === undefined) return;
  const reply = await routeRequest(message, send, target).catch((error) =>
    createErrorReply(getErrorMessage(error)),
  );
  await send({ id: message.id, ...reply });
}

async function routeRequest(
  message: RuntimeMessage,
  send: SendMessage,
  target: RelayTarget,
): Promise<RpcReply> {
  const { method, params } = message;
  const localReply = getLocalReply(message, target.grant, target.executorInfo);
  if (localReply) return localReply;

  const endedReply = ENDED_PROCESS_REPLIES.get(method);
  if (endedReply) {
    const executor = target.findExecutor(params.processId);
    // Input to a running shell is a new command, so it gets the same checks.
    if (method === 'process/write') {
      assertAgentActive(target);
      if (executor?.sandbox.hasStaleMount?.()) await executor.stop();
    }
    return executor?.isRunning ? executor.request(method, params) : endedReply;
  }
  if (method === 'process/start') {
    const executor = await acquireExecutor(message, target);
    const { processId, metadata, argv, cwd, tty, pipeStdin, arg0 } = params;
    const command = { processId: String(processId), metadata, argv, cwd, tty, pipeStdin, arg0 };
    const listener = target.onControlToken ? escapeOutput(send, target.onControlToken) : send;
    return executor.startProcess(toProcessParams(command, target.grant), listener);
  }
  if (!FILE_METHODS.includes(method)) {
    return createErrorReply(`The sandbox does not support ${method}.`, -32601);
  }
  // The executor is sandboxed already. Given a profile, it would build a second sandbox.
  return (await acquireExecutor(message, target)).request(method, {
    ...params,
    sandbox: undefined,
  });
}

function assertAgentActive(target: RelayTarget): void {
  if (!target.isAgentActive()) throw new Error('The turn has ended.');
}

async function acquireExecutor(request: RuntimeMessage, target: RelayTarget): Promise<Executor> {
  assertAgentActive(target);
  const executor = await target.acquireExecutor(request);
  // The turn can end while the sandbox starts.
  assertAgentActive(target);
  return executor;
}

function escapeOutput(send: SendMessage, onControlToken: () => void): ProcessListener {
  const escapeBytes = createByteEscaper();
  return (event) => {
    if (event.method !== 'process/output') return send(event);
    const bytes = Buffer.from(event.params.chunk, 'base64');
    const escaped = escapeBytes(bytes);
    if (escaped.length > bytes.length) onControlToken();
    return send({ ...event, params: { ...event.params, chunk: escaped.toString('base64') } });
  };
}
