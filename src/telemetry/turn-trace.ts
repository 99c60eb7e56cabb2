import type { CodexError } from '../errors.ts';
import type { ServerNotification, ThreadItem } from '../protocol/index.ts';
import type { Access, TurnResult } from '../results.ts';
import { type Attributes, type Span, startSpan, startToolSpan, type Tracer } from './span.ts';

/** The span of one call of `run`, `turn` or `ask`, and the spans of the agent's actions below it. */
export class TurnTrace {
  readonly runInContext: Span['runInContext'];
  readonly #tracer: Tracer | undefined;
  readonly #span: Span;
  readonly #itemSpans = new Map<string, Span | undefined>();
  #modelAttributes: Attributes = {};

  /** Starts the span under the caller's active span. Returns `undefined` if nothing is traced. */
  static start(tracer: Tracer | undefined): TurnTrace | undefined {
    const attributes = { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'codex' };
    const span = startSpan(tracer, 'invoke_agent codex', attributes);
    return span && new TurnTrace(tracer, span);
  }

  private constructor(tracer: Tracer | undefined, span: Span) {
    this.#tracer = tracer;
    this.#span = span;
    this.runInContext = span.runInContext;
  }

  setModel(provider: string, model: string): void {
    this.#modelAttributes = { 'gen_ai.provider.name': provider, 'gen_ai.request.model': model };
  }

  record({ method, params }: ServerNotification): void {
    if (method !== 'item/started' && method !== 'item/completed') return;
    const { item } = params;
    const toolName = getToolName(item);
    if (toolName === undefined) return;
    const span = this.#itemSpans.getOrInsertComputed(item.id, () =>
      this.runInContext(startToolSpan, this.#tracer, toolName, item.id),
    );
    if (method === 'item/started') return;
    const { status = 'completed', exitCode } = item as { status?: string; exitCode?: number };
    span?.end({
      'process.exit.code': exitCode ?? undefined,
      'error.type': status === 'completed' ? undefined : status,
    });
    this.#itemSpans.delete(item.id);
  }

  end(result: TurnResult<unknown> | undefined, error?: CodexError): void {
    for (const span of this.#itemSpans.values()) span?.end();
    this.#itemSpans.clear();
    const usage = result?.usage?.turn;
    this.#span.end({
      ...this.#modelAttributes,
      ...(result && toAccessAttributes(result.access)),
      'gen_ai.conversation.id': result?.threadId,
      'gen_ai.usage.input_tokens': usage?.inputTokens,
      'gen_ai.usage.output_tokens': usage?.outputTokens,
      'gen_ai.usage.cache_read.input_tokens': usage?.cachedInputTokens,
      'error.type': error?.code,
      'hearsay.turn.id': result?.id,
      'hearsay.turn.status': result?.status,
      'hearsay.delivered': (error ?? result)?.delivered,
      'hearsay.exposed': result?.exposure.exposed,
      'hearsay.notice_codes': result?.notices.map(({ code }) => code),
    });
  }
}

/** It omits `read` and `deny`, which hold file names that a checkout's author chooses. */
function toAccessAttributes(access: Access): Attributes {
  return {
    'hearsay.access.under': access.under,
    'hearsay.access.write': [...access.write],
    'hearsay.access.network': [...access.network],
    'hearsay.access.mcp_servers': [...access.mcpServers],
    'hearsay.access.web_search': access.webSearch,
  };
}

/** The caller's own tools are traced where they run, so that their spans are active there. */
function getToolName(item: ThreadItem): string | undefined {
  if (item.type === 'commandExecution') return 'exec_command';
  if (item.type === 'fileChange') return 'apply_patch';
  if (item.type === 'webSearch') return 'web_search';
  return item.type === 'mcpToolCall' ? `${item.server}.${item.tool}` : undefined;
}
