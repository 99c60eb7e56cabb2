import { getProxyEnvironment } from './network.ts';
import type { ResolvedGrant } from './scan/resolve-grant.ts';

/** No terminal is attached, and the output is read by a model or a program. */
const PLAIN_OUTPUT = {
  LANG: 'C.UTF-8',
  NO_COLOR: '1',
  TERM: 'dumb',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
};
/** The runtime sets this for the `apply_patch` program. */
const PATCH_SETTINGS = { CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS: '1' };

/** The environment variables of every command under `grant`, the agent's and the caller's alike. */
export function getCommandEnvironment(grant: ResolvedGrant): Record<string, string> {
  const { baseEnv, grantedEnv, network } = grant;
  return {
    ...PLAIN_OUTPUT,
    ...PATCH_SETTINGS,
    ...baseEnv,
    ...getProxyEnvironment(network, baseEnv),
    ...grantedEnv,
  };
}
