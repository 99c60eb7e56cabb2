import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Codex, ExternalMessage, type Thread } from '../../index.ts';
import { CliError } from '../cli-error.ts';
import type { CommonFlags } from '../flags/shared.ts';
import { formatDuration, truncateLine } from '../format.ts';

interface Provider {
  readonly id: string;
  readonly base_url?: string | null;
  readonly env_key?: string | null;
  readonly requires_openai_auth?: boolean;
}

async function readProvider(codex: Codex, flags: CommonFlags): Promise<Provider> {
  const { config } = await codex.request('config/read', {});
  const id = flags.provider ?? config.model_provider ?? 'openai';
  if (id === 'openai') {
    return { id, base_url: config.openai_base_url as string | null, requires_openai_auth: true };
  }
  return { ...Object(config.model_providers)[id], id };
}

/** Reports the model and provider that a turn would use, without sending a request. */
export async function checkProvider(codex: Codex, flags: CommonFlags): Promise<string> {
  const options = { model: flags.model, modelProvider: flags.provider };
  const thread = await codex.startThread({ ...options, grant: 'none', ephemeral: true });
  const { model, delivery } = await thread.preview('Hello.');
  const { id, base_url: url } = await readProvider(codex, flags);
  if (url && !URL.canParse(url)) {
    throw new CliError(
      'invalid_option',
      `The address of ${id} is not a URL. Fix it in config.toml.`,
    );
  }
  // The URL's path or query may contain a key.
  const address = url ? ` at ${new URL(url).origin}` : '';
  return `${model}, from ${id}${address} (${delivery} delivery)`;
}

/** Checks that credentials exist. Only a model request can validate them. */
export async function checkLogin(codex: Codex, flags: CommonFlags): Promise<string> {
  const { id, env_key: envName, requires_openai_auth } = await readProvider(codex, flags);
  if (envName) {
    if (process.env[envName]) return `the key in ${envName}`;
    throw new CliError(
      'login_required',
      `${id} takes its key from ${envName}. Set that environment variable.`,
    );
  }
  if (!requires_openai_auth) return `${id} needs no OpenAI login`;
  const { account } = await codex.account();
  if (account?.type === 'chatgpt') return `ChatGPT, on the ${account.planType} plan`;
  if (account) return account.type === 'apiKey' ? 'an API key' : account.type;
  throw new CliError('login_required', 'Not logged in. Run `hearsay login`, or set CODEX_API_KEY.');
}

/** Sends one small request with an external message, the form that some providers reject. */
export async function checkModel(codex: Codex, flags: CommonFlags): Promise<string> {
  const { finalResponse, durationMs } = await codex.ask(
    'Which word did the tool return?',
    new ExternalMessage({ toolName: 'doctor', content: 'heron' }),
    { model: flags.model, modelProvider: flags.provider, effort: flags.effort },
  );
  return `answered in ${formatDuration(durationMs ?? 0)}: ${truncateLine(finalResponse ?? '', 60)}`;
}

/** Throws unless a command starts under the thread's grant. The agent would fail without an error. */
export async function assertCommandsRun(thread: Thread): Promise<Thread> {
  const throwUnavailable = (reason: string): never => {
    throw new CliError(
      'sandbox_unavailable',
      `No command can run under this grant: ${reason}`.trim(),
    );
  };
  await thread.startSandbox().catch((error) => {
    if (error.code !== 'sandbox_unavailable') throw error;
    throwUnavailable(error.message);
  });
  // On Linux, /bin/sh is the sandbox's first process. The turn can reuse a sandbox that ran no other.
  if (process.platform === 'linux' && thread.access.under === 'grant') return thread;
  const { exitCode, stderr } = await thread.exec(['/bin/sh', '-c', ':']);
  return exitCode === 0
    ? thread
    : throwUnavailable(`/bin/sh exited with code ${exitCode}. ${stderr}`);
}

/** The library runs its sandbox canary when a client starts its first contained thread. */
export async function checkSandbox(codex: Codex): Promise<string> {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'hearsay-doctor-'));
  await using thread = await codex.startThread({ cwd: directory.path, ephemeral: true });
  await assertCommandsRun(thread);
  const { notices = [] } = await thread.exec(['/bin/sh', '-c', ':']);
  const limits = notices.map(({ message }) => message);
  return ['commands run, and could not reach canaries that were not granted', ...limits].join('. ');
}
