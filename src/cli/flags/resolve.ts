import { parse as parseToml } from 'smol-toml';
import { type CodexConfig, checkGrant, type Grant } from '../../index.ts';
import { isRecord } from '../../util/objects.ts';
import { getRealPath } from '../../util/paths.ts';
import { tryCall } from '../../util/try-call.ts';
import { CliError } from '../cli-error.ts';
import { readJsonFile, readStrictText } from '../input.ts';
import type { CommonFlags, GrantFlags } from './shared.ts';

/** The flags that stand for other flags or operands. No command sees them in this form. */
export interface IndirectFlags {
  grant?: string;
  instructionFile?: string;
  config?: string[];
}

/** Expands --grant into grant flags, --instruction-file into an operand, and parses --config. */
export async function resolveFlags(
  args: string[],
  { grant, instructionFile, config, ...flags }: IndirectFlags & GrantFlags,
): Promise<{ args: string[]; flags: GrantFlags & CommonFlags }> {
  const grantFlags = grant === undefined ? flags : await addGrantFile(grant, flags);
  return {
    args: instructionFile === undefined ? args : [await readInstruction(instructionFile), ...args],
    flags: {
      ...grantFlags,
      settingsFiles: [grant, instructionFile].flatMap((path) => (path && getRealPath(path)) || []),
      config: config && Object.fromEntries(config.map(parseConfigFlag)),
    },
  };
}

async function readInstruction(path: string): Promise<string> {
  // Normalized, so that a checkout with CRLF endings resumes the same batch.
  const text = (await readStrictText(path, 'invalid_input')).replace(/\r\n?/g, '\n').trim();
  if (text) return text;
  throw new CliError('invalid_input', `--instruction-file ${path} is empty.`);
}

/** Returns `flags` with the fields of the grant file added, as if they preceded the flags. */
async function addGrantFile(path: string, flags: GrantFlags): Promise<GrantFlags> {
  const value = await readJsonFile(path, '--grant', 'invalid_grant');
  const reject = (problem: string): never => {
    throw new CliError('invalid_grant', `--grant ${path}: ${problem}`);
  };
  if (!isRecord(value)) reject('expected an object, such as {"write": ["src"]}.');
  let grant: Grant = {};
  try {
    grant = checkGrant(value as Grant);
  } catch (error) {
    reject((error as Error).message);
  }

  const merged: Record<string, unknown> = { ...flags };
  for (const [field, fileValue] of Object.entries(grant)) {
    const name = field === 'mcpServers' ? 'mcpServer' : field;
    const values =
      field === 'env' && !Array.isArray(fileValue)
        ? Object.entries(fileValue).map((entry) => entry.join('='))
        : fileValue;
    if (Array.isArray(values)) merged[name] = values.concat(merged[name] ?? []);
    else if (Array.isArray(merged[name]))
      reject(`${field} is an object, so no flag can add to it.`);
    else merged[name] ??= values;
  }
  return merged;
}

/** As in the Codex CLI, the value is TOML, or else a literal string. */
function parseConfigFlag(flag: string): [string, CodexConfig[string]] {
  const [, key, text = ''] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(flag) ?? [];
  if (key === undefined) {
    throw new CliError('invalid_option', '--config takes key=value, such as model_verbosity=low.');
  }
  const value = tryCall(() => parseToml(`value = ${text}`).value) ?? text.trim();
  return [key, value instanceof Date ? text : (value as CodexConfig[string])];
}
