import { CodexError, hasCode } from '../errors.ts';
import type { PartitionedInput } from '../input/wire.ts';
import type { JsonValue, Turn } from '../protocol/index.ts';
import type { TurnResult } from '../results.ts';
import { type OutputFormat, toOutputFormat } from '../schema/output.ts';
import { isToolless } from '../thread/plan.ts';
import type { Session } from '../thread/session.ts';
import { type AttemptOptions, TurnAttempt } from './delivery/attempt.ts';
import { type OutgoingInput, toOutgoingInput } from './delivery/outgoing-input.ts';
import type { TurnOptions } from './options.ts';
import { MISSING_ANSWER_MESSAGE, toTurnFailure } from './outcome.ts';
import { prepareInput } from './prepare-input.ts';
import type { TurnRequest } from './request.ts';
import { createTurnScope, type TurnScope } from './scope.ts';

/** Sends `input` as a turn of its own, on an idle thread. */
export async function runTurn(
  scope: TurnScope,
  input: PartitionedInput,
  options: TurnOptions,
): Promise<TurnResult<unknown>> {
  const { session, request } = scope;
  // Every validation comes before the first change to the thread.
  const accessState = session.getAccessState(options, input.messages.length > 0);
  const format = options.schema === undefined ? undefined : await toOutputFormat(options.schema);
  const { login } = await session.ensureLoaded();
  if (session.provider.needsLogin) await login.require();
  const prepared = await prepareInput(session, input, { ...options, format });
  request.addNotices(...prepared.notices);
  const outgoing = await toOutgoingInput(prepared, session.provider.delivery);
  request.throwIfCancelled();

  request.addNotices(...(await session.applyAccessState(accessState)));
  const send = async (outgoing: OutgoingInput, previous?: TurnAttempt): Promise<EndedAttempt> => {
    const attempt = createAttempt(scope, input, { outgoing, previous });
    await attempt.send({
      ...session.getTurnParams(options),
      outputSchema: format?.strict as JsonValue | undefined,
      turnTrigger: options.source,
      serviceTierForTurn: options.turnServiceTier,
      cyberAccessProgram: options.cyberAccessProgram,
    });
    session.persistTurnOptions(options);
    request.markStarted();
    return { attempt, turn: await attempt.waitForEnd() };
  };

  let ended = await send(outgoing);
  // A compaction always drops injected outputs, so a resend cannot double them. It may keep a native one.
  const { wasDroppedByCompaction } = ended.attempt;
  if (wasDroppedByCompaction && outgoing.form === 'injected' && request.stateKind === 'active') {
    const message =
      'A compaction replaced the message before the model saw it, so the input was sent again.';
    request.addNotices({ code: 'message_resent', message });
    ended = await send(await toOutgoingInput(prepared, session.provider.delivery), ended.attempt);
  }
  return toResult(session, request, ended, format);
}

/**
 * Adds a request's message to the turn of `host`, and returns whether the runtime took it. If that
 * turn ends first, the message starts a turn of its own, and this function waits for its end.
 */
export async function joinTurn(
  session: Session,
  request: TurnRequest,
  host: TurnRequest,
): Promise<boolean> {
  const canJoin = (): boolean =>
    host.attempt?.isJoinable === true &&
    !host.options.schema &&
    !host.options.check &&
    session.provider.delivery === 'native' &&
    session.isWithinGrant;
  if (!canJoin()) return false;
  const prepared = await prepareInput(session, request.input, request.options);
  const outgoing = await toOutgoingInput(prepared, 'native');
  if (!canJoin()) return false;

  const attempt = createAttempt(createTurnScope(session, request), request.input, {
    outgoing,
    hostTurnId: host.attempt?.turnId,
  });
  try {
    await attempt.send(session.getTurnParams({}));
  } catch (error) {
    if (!hasCode(error, 'request_refused') || attempt.delivered !== 'no') throw error;
    request.setAttempt(undefined);
    return false;
  }
  request.addNotices(...prepared.notices);
  request.markStarted();
  const settled = attempt
    .waitForEnd()
    .then(async (turn) => request.resolve(await toResult(session, request, { attempt, turn })))
    .catch((error) => request.fail(error));
  if (attempt.role === 'own') await settled;
  return true;
}

interface EndedAttempt {
  readonly attempt: TurnAttempt;
  readonly turn: Turn;
}

function createAttempt(
  scope: TurnScope,
  input: PartitionedInput,
  options: AttemptOptions,
): TurnAttempt {
  const { session, request, budget } = scope;
  request.throwIfCancelled();
  budget.beginTurn();
  session.expose(input.messages.map(({ toolName }) => `message:${toolName}`));
  session.history.recordInstruction(request.input.user);
  request.trace?.setModel(session.reply.modelProvider, request.options.model ?? session.model);
  const attempt = new TurnAttempt(scope, options);
  request.setAttempt(attempt);
  return attempt;
}

/** The result of an ended turn. Throws where the turn failed, or its input was not delivered. */
async function toResult(
  session: Session,
  request: TurnRequest,
  { attempt, turn: { status, error } }: EndedAttempt,
  format?: OutputFormat,
): Promise<TurnResult<unknown>> {
  request.throwIfCancelled();
  if (attempt.wasDroppedByCompaction && request.stateKind !== 'interrupted') {
    throw new CodexError(
      'context_full',
      "The message does not fit in the model's context: a compaction replaced it before the model saw it. Send less, or use a model with a larger context.",
    );
  }
  if (status === 'failed') throw toTurnFailure(error);
  if (attempt.delivered !== 'yes') {
    if (attempt.role === 'joined' || status === 'completed') {
      throw new CodexError(
        'not_delivered',
        `The turn ended (${status}) before the model received the message. Check error.delivered before you send it again.`,
      );
    }
    const message =
      'The turn was interrupted before the model responded. Its input may reach the model with the next turn.';
    request.addNotices({ code: 'delivery_unconfirmed', message });
  }

  if (status === 'completed' && attempt.getResult()?.finalResponse === null) {
    // A turn with tools can have done its work without an answer.
    if (format || isToolless(session.plan))
      throw new CodexError('content_refused', MISSING_ANSWER_MESSAGE);
    request.addNotices({ code: 'answer_missing', message: MISSING_ANSWER_MESSAGE });
  }

  const result = attempt.getResult() as TurnResult;
  if (!format) return result;
  if (status !== 'completed' || result.finalResponse === null) {
    throw new CodexError('no_answer', `The turn ended (${status}) with no answer for the schema.`);
  }
  return { ...result, output: await format.parse(result.finalResponse) };
}
