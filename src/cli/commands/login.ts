import type { Codex } from '../../index.ts';
import { CliError, EXIT } from '../cli-error.ts';
import type { LoginFlags } from '../flags/login.ts';
import { readStdin } from '../input.ts';
import { type Invocation, withCodex } from '../invocation.ts';
import { printProgress, printWarning } from '../terminal.ts';

/** `hearsay login`: by browser, by device code, or with a key from standard input. */
export function login(invocation: Invocation<LoginFlags>): Promise<number> {
  return withStoredLogin(invocation, 'Logged in.', async (codex) => {
    if (invocation.flags.withApiKey)
      return codex.loginApiKey(await readKey(invocation.controller.signal));
    if (invocation.flags.device) {
      const { verificationUrl, userCode, wait } = await codex.loginDeviceCode();
      printProgress(`Open ${verificationUrl} on any device, and enter the code ${userCode}`);
      return wait();
    }
    const { authUrl, wait } = await codex.loginChatGpt();
    printProgress(
      `Open this page in a browser on this machine (if it has none, use --device):\n${authUrl}`,
    );
    return wait();
  });
}

/** `hearsay logout`. */
export function logout(invocation: Invocation): Promise<number> {
  return withStoredLogin(invocation, 'Logged out.', (codex) => codex.logout());
}

async function withStoredLogin(
  invocation: Invocation,
  done: string,
  change: (codex: Codex) => Promise<void>,
): Promise<number> {
  // A client with an in-memory API key does not change the stored login.
  const { CODEX_API_KEY, OPENAI_API_KEY: _, ...env } = process.env;
  await withCodex(invocation, change, { env });
  printProgress(done);
  if (CODEX_API_KEY)
    printWarning('CODEX_API_KEY is set, and is used in place of any stored login.');
  return EXIT.ok;
}

async function readKey(signal: AbortSignal): Promise<string> {
  const key = String((await readStdin({}, signal))?.content ?? '').trim();
  if (/^\S+$/.test(key)) return key;
  throw new CliError(
    'invalid_input',
    'Pipe in the key alone: printenv OPENAI_API_KEY | hearsay login --with-api-key',
  );
}
