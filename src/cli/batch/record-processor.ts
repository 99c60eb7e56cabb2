import {
  type AskOptions,
  type Codex,
  CodexError,
  type Content,
  type ErrorCode,
  ExternalMessage,
  type MessageSource,
  type Usage,
} from '../../index.ts';
import { CliError, toCliError } from '../cli-error.ts';
import type { Sanitizer } from '../sanitize.ts';
import type { InputRecord } from './input-record.ts';
import { NOT_DECODED, type Outcome } from './record.ts';
import { RetryScheduler } from './retry-scheduler.ts';

/** The part of the request that all records share. */
export interface Question {
  readonly instruction: string;
  readonly source: MessageSource;
  readonly options: AskOptions;
  readonly sanitize: Sanitizer;
}

/** Errors that no record's content can cause, so every other record would fail too. */
const FATAL_CODES: readonly ErrorCode[] = [
  ...['login_required', 'usage_limit', 'runtime_not_found', 'runtime_too_old'],
  ...['invalid_option', 'invalid_schema', 'sandbox_unavailable', 'closed'],
] as const;

/** Errors that either one record or an outage can cause. */
const AMBIGUOUS_CODES: readonly ErrorCode[] = [
  ...['provider_unavailable', 'rate_limited', 'runtime_exited', 'turn_failed', 'request_refused'],
] as const;
const MAX_CONSECUTIVE_FAILURES = 16;
const PROBE_CONTENT = 'This is a test record.';

/** Converts records to outcomes. It throws only if the whole batch must stop. */
export class RecordProcessor {
  /** The tokens of every call so far, failed calls included. */
  readonly usage = { inputTokens: 0, outputTokens: 0 };
  readonly #codex: Codex;
  readonly #question: Question;
  readonly #signal: AbortSignal;
  readonly #retries: RetryScheduler;
  #consecutiveFailures = 0;
  #probe: Promise<void> | undefined;

  constructor(codex: Codex, question: Question, signal: AbortSignal) {
    this.#codex = codex;
    this.#question = question;
    this.#signal = signal;
    this.#retries = new RetryScheduler(signal);
  }

  async processRecord({ id, text, content }: InputRecord): Promise<Outcome> {
    const cost = { tokens: 0 };
    try {
      if (content instanceof CliError) throw content;
      const { notices = [], ...answer } = await this.#retries.run(() => this.#ask(content, cost));
      this.#consecutiveFailures = 0;
      const allNotices = text?.includes('\uFFFD') ? [NOT_DECODED, ...notices] : notices;
      return { id, ...answer, ...cost, ...(allNotices.length > 0 && { notices: allNotices }) };
    } catch (error) {
      const { code, message } = this.#throwIfFatal(error);
      if (
        AMBIGUOUS_CODES.includes(code) &&
        ++this.#consecutiveFailures >= MAX_CONSECUTIVE_FAILURES
      ) {
        this.#probe ??= this.#probeProvider();
        await this.#probe;
      }
      return { id, error: { code, message }, ...cost };
    }
  }

  /** Tells an outage from a run of bad records, which must not block the records after it. */
  async #probeProvider(): Promise<void> {
    await this.#ask(PROBE_CONTENT).catch((error) => {
      const { code, message, exitCode } = this.#throwIfFatal(error);
      if (!AMBIGUOUS_CODES.includes(code)) return;
      const reason = `Stopped: ${MAX_CONSECUTIVE_FAILURES} records in a row failed, and so did a test record.`;
      throw new CliError(code, `${reason} ${message}`, exitCode);
    });
    this.#consecutiveFailures = 0;
    this.#probe = undefined;
  }

  #throwIfFatal(error: unknown): CliError {
    const cliError = toCliError(error, this.#signal);
    if (this.#signal.aborted || FATAL_CODES.includes(cliError.code)) throw cliError;
    return cliError;
  }

  async #ask(content: Content, cost = { tokens: 0 }): Promise<Outcome> {
    const { instruction, source, options, sanitize } = this.#question;
    const message = new ExternalMessage({ ...source, content });
    const addUsage = (usage: Usage | null | undefined): void => {
      cost.tokens += usage?.turn.totalTokens ?? 0;
      this.usage.inputTokens += usage?.turn.inputTokens ?? 0;
      this.usage.outputTokens += usage?.turn.outputTokens ?? 0;
    };
    const result = await this.#codex.ask(instruction, message, options).catch((error) => {
      if (error instanceof CodexError) addUsage(error.result?.usage);
      throw error;
    });
    addUsage(result.usage);
    const { finalResponse, output, notices } = result;
    // `ask` throws if the model gives no answer.
    return options.schema === undefined
      ? { answer: sanitize(finalResponse as string), notices }
      : { output: sanitize(output), notices };
  }
}
