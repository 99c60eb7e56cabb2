import { CodexError, hasCode } from '../errors.ts';
import type { GetAccountResponse } from '../protocol/index.ts';
import { type CallOptions, withTimeout } from '../util/timeout.ts';
import { type Connection, NO_THREAD } from './connection.ts';
import { waitForNotification } from './wait-for-notification.ts';

const LOGIN_TIMEOUT_MS = 15 * 60_000;

/** Failures of the ChatGPT account check, as `WorkspaceRoutingError` in the runtime words them. */
const ACCOUNT_REJECTED =
  /unauthorized \(401\)|authentication failed|(log|sign) in again|Sign in to/;
const ACCOUNT_UNAVAILABLE =
  /discovery (failed|timed out)|request (failed|timed out)|changed during/;

/** A pending interactive login. */
export interface Login {
  /** The attempt's id. */
  readonly loginId: string;
  /** Resolves once the user has logged in. It times out after 15 minutes by default. */
  wait(options?: CallOptions): Promise<void>;
  /** Ends the attempt. */
  cancel(): Promise<void>;
}

/** A login through a browser on this machine. */
export interface BrowserLogin extends Login {
  /** The page to open. */
  readonly authUrl: string;
}

/** A login through a code typed on any device. */
export interface DeviceCodeLogin extends Login {
  /** The page to open. */
  readonly verificationUrl: string;
  /** The code to type there. */
  readonly userCode: string;
}

/** The login of one runtime process. */
export class LoginState {
  readonly #connection: Connection;
  /** Where the API key that the runtime holds in memory came from. */
  readonly #keySource: string | undefined;
  readonly #onAccountChange: () => void;
  #isConfirmed: boolean;

  constructor(connection: Connection, keySource: string | undefined, onAccountChange: () => void) {
    this.#onAccountChange = onAccountChange;
    this.#connection = connection;
    this.#keySource = keySource;
    this.#isConfirmed = keySource !== undefined;
  }

  /** With a ChatGPT login, this makes a network request. */
  async readAccount(refreshToken?: boolean): Promise<GetAccountResponse> {
    try {
      return await this.#connection.request('account/read', { refreshToken });
    } catch (cause) {
      if (!hasCode(cause, 'request_refused')) throw cause;
      if (ACCOUNT_REJECTED.test(cause.message)) {
        throw new CodexError(
          'login_required',
          `ChatGPT rejected the stored login. Run \`hearsay login\`. ${cause.message}`,
          { cause },
        );
      }
      if (!ACCOUNT_UNAVAILABLE.test(cause.message)) throw cause;
      throw new CodexError(
        'provider_unavailable',
        `The ChatGPT account check failed. Check your network, or try later. ${cause.message}`,
        { cause },
      );
    }
  }

  /** Without a login, a turn would fail only after many seconds of retries. */
  async require(): Promise<void> {
    this.#isConfirmed ||= (await this.readAccount()).account !== null;
    if (this.#isConfirmed) return;
    throw new CodexError(
      'login_required',
      'Codex is not logged in. Run `hearsay login`, set CODEX_API_KEY, or pass the apiKey option.',
    );
  }

  async storeApiKey(apiKey: string): Promise<void> {
    this.#assertStoredLogin();
    await this.#connection.request('account/login/start', { type: 'apiKey', apiKey });
    this.#onAccountChange();
  }

  async logout(): Promise<void> {
    this.#assertStoredLogin();
    this.#isConfirmed = false;
    await this.#connection.request('account/logout', undefined);
    this.#onAccountChange();
  }

  async start<T extends Login>(type: 'chatgpt' | 'chatgptDeviceCode'): Promise<T> {
    this.#assertStoredLogin();
    const connection = this.#connection;
    const started = connection.request('account/login/start', { type }) as Promise<{
      loginId: string;
    }>;
    const completed = waitForNotification(
      connection,
      NO_THREAD,
      'account/login/completed',
      async ({ loginId }) => loginId === (await started).loginId,
    );
    const unlisten = completed[Symbol.dispose];
    Promise.all([started, completed.promise]).then(this.#onAccountChange).then(unlisten, unlisten);

    const reply = await started;
    const login: Login = {
      ...reply,
      async wait({ signal, timeoutMs = LOGIN_TIMEOUT_MS } = {}) {
        const { success, error } = await withTimeout(
          { signal, timeoutMs },
          () => completed.promise,
        );
        if (!success) throw new CodexError('login_required', `The login did not finish: ${error}`);
      },
      async cancel() {
        await connection.request('account/login/cancel', { loginId: reply.loginId });
      },
    };
    return login as T;
  }

  /** A runtime that holds a key in memory stores nothing, so a login or logout there would not last. */
  #assertStoredLogin(): void {
    if (!this.#keySource) return;
    throw new CodexError(
      'invalid_option',
      `This client uses the key from ${this.#keySource} and does not change the stored login. To change that login, use a client without the key.`,
    );
  }
}
