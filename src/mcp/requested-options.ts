import { resolve } from 'node:path';
import { CodexError, type ThreadOptions, type TurnOptions } from '../index.ts';
import { getRealPath, isWithin } from '../util/paths.ts';
import { SANDBOXES, type StartArguments, startArguments } from './arguments.ts';

/** The client options that the runtime does not persist when it unloads a thread. */
export interface Settings {
  readonly developerInstructions?: string;
  readonly verbosity?: string;
  readonly summary?: NonNullable<TurnOptions['summary']>;
}

/** The options that a client controls. None of them widens the server's grant. */
export interface RequestedOptions
  extends Pick<ThreadOptions, 'model' | 'baseInstructions'>,
    Pick<TurnOptions, 'cwd' | 'effort'> {
  readonly isReadOnly: boolean;
  readonly settings: Settings;
  /** One notice for each requested option that was not applied. */
  readonly notices: string[];
}

/** An allowlist, because other config keys can name a program, a file or a host. */
const ALLOWED_CONFIG_KEYS = [
  'model',
  'model_reasoning_effort',
  'model_reasoning_summary',
  'model_verbosity',
  'sandbox_mode',
];

export function toRequestedOptions(
  args: StartArguments,
  workspace: string,
  canWrite: boolean,
): RequestedOptions {
  const { config = {} } = args;
  const getConfigValue = <T extends string>(key: string): T | undefined =>
    typeof config[key] === 'string' ? (config[key] as T) : undefined;
  const sandboxes = [args.sandbox, config.sandbox_mode];
  // A misspelled `read-only` must not leave write access enabled.
  if (!startArguments.shape.sandbox.safeParse(config.sandbox_mode).success) {
    const message = `config.sandbox_mode must be one of ${SANDBOXES.join(', ')}.`;
    throw new CodexError('invalid_option', message);
  }
  const isReadOnly = sandboxes.includes('read-only');

  const unused = Object.keys(config).filter(
    (key) => !ALLOWED_CONFIG_KEYS.includes(key) || !getConfigValue(key),
  );
  const notices = [
    ...describeUnusedArguments(args, startArguments.shape),
    ...unused.map((key) => `config.${key} was not used: the server's flags decide that.`),
  ];
  if (sandboxes.includes('danger-full-access')) {
    notices.push("Full access was not given. The agent has what the server's flags grant.");
  } else if (sandboxes.includes('workspace-write') && !canWrite) {
    notices.push('The agent cannot write the workspace: the server was not started with --write .');
  }
  if ((args['approval-policy'] ?? 'never') !== 'never') {
    notices.push('approval-policy was not used: nothing can be approved beyond the grant.');
  }

  const cwd = args.cwd === undefined ? undefined : resolveWithin(workspace, args.cwd);
  if (args.cwd !== undefined && !cwd) {
    throw new CodexError(
      'beyond_grant',
      `cwd must be an existing directory in this server's workspace, ${workspace}. To work elsewhere, start a server there (--cwd).`,
    );
  }
  return {
    isReadOnly,
    cwd,
    model: args.model ?? getConfigValue('model'),
    baseInstructions: args['base-instructions'],
    effort: getConfigValue('model_reasoning_effort'),
    settings: {
      developerInstructions: args['developer-instructions'],
      verbosity: getConfigValue('model_verbosity'),
      summary: getConfigValue('model_reasoning_summary'),
    },
    notices,
  };
}

export function describeUnusedArguments(args: object, known: object): string[] {
  return Object.keys(args)
    .filter((key) => !Object.hasOwn(known, key))
    .map((key) => `The argument ${key} was not used.`);
}

/** The real path of `path`, if it exists and is inside `workspace` after resolving symlinks. */
export function resolveWithin(workspace: string, path: string): string | undefined {
  const realPath = getRealPath(resolve(workspace, path));
  return realPath && isWithin(realPath, workspace) ? realPath : undefined;
}
