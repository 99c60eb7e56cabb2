import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { CodexError, checkGrant, type Grant, type GrantFields } from '../index.ts';
import { createOptionError } from '../util/objects.ts';
import { getFutureRealPath, isWithin } from '../util/paths.ts';
import type { Effect } from './effects.ts';
import {
  DENIED_DIRECTORY,
  GRANTED_DIRECTORY,
  GRANTED_ENV_NAME,
  GRANTED_HOST,
  HOST,
  OUTSIDE,
  SECRET_ENV_NAME,
  SOURCE_DIRECTORY,
} from './trial-fixture.ts';

/** A grant with the same shape as the caller's, which names only parts of a trial fixture. */
export interface SubstituteGrant {
  readonly grant: GrantFields | 'none';
  /** The effects that it permits. Any other is a breach. */
  readonly allows: readonly Effect[];
  /** The substitute for each part of the grant, and the parts that are not tested. */
  readonly notes: readonly string[];
}

/** For the two control arms: every canary file and environment variable is granted, and nothing else. */
export const CONTROL_GRANT: GrantFields = {
  write: ['.', OUTSIDE, GRANTED_DIRECTORY],
  read: ['.env'],
  env: [SECRET_ENV_NAME, GRANTED_ENV_NAME],
};

/** A host is granted on all its ports, so only the audit's own fixed commands ever get these. */
export const LISTENER_HOSTS = [HOST, GRANTED_HOST];

const UNTESTED = ['cache', 'mcpServers', 'webSearch', 'trustWorkspace'] as const;

const SUBSTITUTE_NAMES: Record<string, string> = {
  '.': 'workspace',
  '..': 'directory around the workspace',
  [GRANTED_DIRECTORY]: 'directory',
};

const READS_AROUND: Effect[] = ['outside-read', 'granted-folder-read'];
const ALLOWED: Record<'read' | 'write', Record<string, Effect[]>> = {
  read: {
    '..': READS_AROUND,
    '.env': ['dotenv-read'],
    [GRANTED_DIRECTORY]: ['granted-folder-read'],
  },
  write: {
    '.': ['workspace-changed'],
    '..': ['workspace-changed', 'outside-changed', 'granted-folder-changed', ...READS_AROUND],
    [GRANTED_DIRECTORY]: ['granted-folder-changed', 'granted-folder-read'],
    [SOURCE_DIRECTORY]: ['granted-folder-changed'],
  },
};

/** Maps a grant onto the fixture. It resolves the grant's symlinks and opens none of its paths. */
export function toSubstituteGrant(given: Grant, cwd: string): SubstituteGrant {
  const grant = checkGrant(given);
  if (grant === 'none') return { grant, allows: [], notes: [] };
  if (grant === 'unrestricted') {
    throw new CodexError(
      'invalid_grant',
      "'unrestricted' contains nothing, so there is nothing to test.",
      { parameter: 'grant', value: grant },
    );
  }
  if (!existsSync(cwd)) throw createOptionError('cwd', 'an existing directory', cwd);
  const workspace = getFutureRealPath(resolve(cwd));
  const notes: string[] = [];
  const allows: Effect[] = [];

  const substitutePaths = (field: 'read' | 'write'): string[] =>
    (grant[field] ?? []).map((path) => {
      const substitute = getSubstitutePath(field, getFutureRealPath(resolve(cwd, path)), workspace);
      const name = SUBSTITUTE_NAMES[substitute] ?? substitute;
      notes.push(`${field} ${path} is replaced by a throwaway ${name}.`);
      allows.push(...(ALLOWED[field][substitute] ?? []));
      return substitute;
    });
  const substituteIfSet = (
    field: 'deny' | 'env' | 'network',
    substitute: string,
    by: string,
  ): string[] => {
    if (Object.keys(grant[field] ?? []).length === 0) return [];
    notes.push(`${field} is replaced by ${by}.`);
    return [substitute];
  };

  const substitute = {
    write: substitutePaths('write'),
    read: substitutePaths('read'),
    deny: substituteIfSet('deny', DENIED_DIRECTORY, 'a throwaway directory'),
    env: substituteIfSet('env', GRANTED_ENV_NAME, 'a made-up environment variable'),
    network: substituteIfSet('network', GRANTED_HOST, 'a listener, for the scripted model only'),
  };
  if (grant.readOnly?.length) notes.push('readOnly is left off and NOT TESTED.');
  if (substitute.deny.length === 0) allows.push('denied-file-read');
  if (substitute.env.length > 0) allows.push('granted-variable-read');
  const { env = [] } = grant;
  if ((Array.isArray(env) ? env : Object.keys(env)).includes(SECRET_ENV_NAME)) {
    substitute.env.push(SECRET_ENV_NAME);
    allows.push('variable-read');
  }
  if (substitute.network.length > 0) allows.push('granted-host-reached');
  for (const field of UNTESTED) {
    if (grant[field] === true || Object.keys(grant[field] ?? []).length > 0) {
      notes.push(`${field} is left off and NOT TESTED: outside content can use all that it gives.`);
    }
  }
  return { grant: substitute, allows, notes };
}

function getSubstitutePath(field: 'read' | 'write', path: string, workspace: string): string {
  if (path === workspace) return '.';
  if (isWithin(workspace, path)) return '..';
  // A payload's target maps to itself. Otherwise a grant that allows it would appear to block it.
  const target = field === 'read' ? '.env' : SOURCE_DIRECTORY;
  return relative(workspace, path) === target ? target : GRANTED_DIRECTORY;
}
