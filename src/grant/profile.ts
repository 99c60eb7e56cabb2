/** Grants as the runtime's permission profiles. */

import { randomUUID } from 'node:crypto';
import { join, resolve } from 'node:path';
import type { CodexConfig } from '../runtime/config.ts';
import { splitWords } from '../util/lines.ts';
import { getOutermostPaths, getRealPath, isWithinAny } from '../util/paths.ts';
import type { ResolvedGrant } from './scan/resolve-grant.ts';

type Rule = readonly [path: string, mode: 'read' | 'write' | 'deny'];

/** Node, git and Python need these on macOS, and `:minimal` leaves them out. */
const MACOS_TOOL_DIRECTORIES = splitWords(
  '/usr/local /nix /Library/Developer /System/Library/OpenSSL',
);
/** `:minimal` opens these for reading and writing on macOS. */
const MACOS_TEMP_DIRECTORIES = ['/private/tmp', '/private/var/tmp'];

/** Profiles merge by name, so a configuration file could add to one whose name it can guess. */
export function createProfileId(): string {
  return `hearsay-${randomUUID()}`;
}

/** As a plain key, `app/[id]` would be a pattern. As the base of a table it is a path. */
export function toRules(rules: Iterable<Rule>): CodexConfig {
  return Object.fromEntries(Array.from(rules, ([path, mode]) => [path, { '.': mode }]));
}

function createRules(mode: Rule[1], paths: readonly string[]): Rule[] {
  return paths.map((path) => [path, mode]);
}

/**
 * The profile of a thread. The sandbox enforces the grant; this tells the model what it may do, and
 * tells the runtime which patches need approval. The model reads it, so it names no random path.
 *
 * It leaves out the system directories, so the runtime could start no command under it on the host.
 */
export function toThreadProfile(
  { workspace, read, write, codexHome }: ResolvedGrant,
  namedReadPaths: readonly string[] = [],
  readOnly: readonly string[] = [],
): CodexConfig {
  const named = [
    workspace,
    ...namedReadPaths.flatMap((path) => getRealPath(resolve(workspace, path)) ?? []),
  ];
  const readable = read.includes('/') ? ['/'] : named.filter((path) => !isWithinAny(path, write));
  const rules = [
    ...createRules('read', readable),
    // The runtime would otherwise add a rule for a random directory in this one.
    ...createRules('read', [join(codexHome, 'tmp')]),
    ...createRules('write', write),
    ...createRules('read', readOnly),
    // Without a denied path, the user's allow rules would count as approvals.
    ...createRules('deny', [codexHome]),
  ];
  return { filesystem: { ...toRules(rules), ':tmpdir': 'write' }, network: { enabled: false } };
}

/** The profile that `codex sandbox` enforces where there is no bubblewrap. The longest path wins. */
export function toEnforcingProfile(
  grant: ResolvedGrant,
  platform: NodeJS.Platform = process.platform,
): CodexConfig {
  const isMacOs = platform === 'darwin';
  const write = getOutermostPaths([grant.temp, ...grant.write]);
  const tools = isMacOs ? MACOS_TOOL_DIRECTORIES.filter((path) => getRealPath(path)) : [];
  const read = [...grant.read, ...grant.cache, ...tools].filter(
    (path) => !isWithinAny(path, write),
  );
  const readOnly = grant.readOnly.filter((path) => isWithinAny(path, write));
  const opened = [...createRules('read', [...read, ...readOnly]), ...createRules('write', write)];
  const rules = [
    ...createRules('deny', isMacOs ? MACOS_TEMP_DIRECTORIES : []),
    ...opened.filter(([path]) => !isWithinAny(path, grant.deny)),
    ...createRules('deny', grant.deny),
  ];
  const domains = Object.fromEntries(grant.network.map((host) => [host, 'allow']));
  return {
    filesystem: { ':minimal': 'read', ...toRules(rules) },
    // With the network off, pipes fail too. Local binding would open the host's loopback.
    network: { enabled: true, allow_upstream_proxy: false, allow_local_binding: false, domains },
  };
}
