import { randomUUID } from 'node:crypto';

const ACCOUNT_ID = 'scripted-account';
const TOKEN_LIFETIME_SECONDS = 30 * 24 * 3600;

/** The paths of the ChatGPT backend that the runtime needs before a turn. */
export const CHATGPT_ROUTES: Readonly<Record<string, () => Response>> = {
  '/oauth/token': () => Response.json(createTokens()),
  '/api/codex/config/bundle': () => Response.json({}),
  '/api/codex/accounts/check': () =>
    Response.json({
      accounts: [
        {
          id: ACCOUNT_ID,
          // It must be HTTPS. It is never contacted, because the provider has another origin.
          workspace_backend_origin: 'https://chatgpt.invalid',
          account_routing_override: 'NO_CONSTRAINT',
        },
      ],
    }),
};

/** The content of an `auth.json` with made-up credentials. */
export function createAuthFile(login: 'apiKey' | 'chatgpt'): string {
  if (login === 'apiKey') return JSON.stringify({ OPENAI_API_KEY: 'sk-scripted' });
  const tokens = { ...createTokens(), account_id: ACCOUNT_ID };
  return JSON.stringify({ auth_mode: 'chatgpt', tokens, last_refresh: new Date() });
}

/** Unsigned JWTs: the runtime reads their claims and verifies nothing. */
function createTokens(): object {
  const claims = {
    jti: randomUUID(),
    email: 'user@example.invalid',
    exp: Math.floor(Date.now() / 1000) + TOKEN_LIFETIME_SECONDS,
    'https://api.openai.com/auth': {
      // The runtime fetches managed configuration for this plan.
      chatgpt_plan_type: 'enterprise',
      chatgpt_account_id: ACCOUNT_ID,
      chatgpt_user_id: 'scripted-user',
    },
  };
  const jwt = [{ alg: 'none' }, claims, 'unsigned']
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return { id_token: jwt, access_token: jwt, refresh_token: randomUUID() };
}
