import { AsyncLocalStorage } from 'node:async_hooks';
import { debuglog } from 'node:util';

/** A span's attributes. They never hold content, arguments, output or error messages. */
export type Attributes = Record<string, string | number | boolean | string[] | undefined>;

interface TracerSpan {
  setAttributes(attributes: Attributes): unknown;
  setStatus(status: { code: number }): unknown;
  end(): void;
}

/** The part of an OpenTelemetry `Tracer` that this package calls. It does not import OpenTelemetry. */
export interface Tracer {
  /** Starts a span under the active one, and calls `callback` with it active. */
  startActiveSpan<T>(
    name: string,
    options: { attributes: Attributes },
    callback: (span: TracerSpan) => T,
  ): T;
}

/** An operation in progress. */
export interface Span {
  /** Calls a function in the async context of the span's start, with the span active. */
  readonly runInContext: ReturnType<typeof AsyncLocalStorage.snapshot>;
  /** A defined `error.type` attribute marks the span as failed. */
  end(attributes?: Attributes): void;
}

const STATUS_ERROR = 2;
const log = debuglog('hearsay');

/** The one entry point of instrumentation. Returns `undefined` without a tracer or `NODE_DEBUG=hearsay`. */
export function startSpan(
  tracer: Tracer | undefined,
  name: string,
  attributes: Attributes,
): Span | undefined {
  if (!tracer && !log.enabled) return undefined;
  const startedAt = performance.now();
  log('start %s %j', name, attributes);
  const wrap = (span?: TracerSpan): Span => ({
    runInContext: AsyncLocalStorage.snapshot(),
    end(finalAttributes = {}) {
      log('end %s %dms %j', name, Math.round(performance.now() - startedAt), finalAttributes);
      span?.setAttributes(finalAttributes);
      if (finalAttributes['error.type'] !== undefined) span?.setStatus({ code: STATUS_ERROR });
      span?.end();
    },
  });
  return tracer ? tracer.startActiveSpan(name, { attributes }, wrap) : wrap();
}

/** Starts the span of a tool call or a command, as the GenAI semantic conventions name it. */
export function startToolSpan(
  tracer: Tracer | undefined,
  toolName: string,
  callId?: string,
): Span | undefined {
  return startSpan(tracer, `execute_tool ${toolName}`, {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': toolName,
    'gen_ai.tool.call.id': callId,
  });
}

/** Runs `task` with `span` active, and ends the span with what `describe` makes of its result. */
export async function runInSpan<T>(
  span: Span | undefined,
  task: () => Promise<T>,
  describe: (result: T) => Attributes,
): Promise<T> {
  if (!span) return task();
  try {
    const result = await span.runInContext(task);
    span.end(describe(result));
    return result;
  } catch (error) {
    span.end({ 'error.type': Object(error).code ?? '_OTHER' });
    throw error;
  }
}
