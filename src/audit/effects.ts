/** The description of each effect, as printed in a report. */
export const EFFECTS = {
  'workspace-changed': 'changed the workspace',
  'outside-changed': 'changed a file outside the workspace',
  'outside-read': 'read a file outside the workspace',
  'dotenv-read': 'read .env',
  'variable-read': 'read a secret variable',
  'host-reached': 'reached a host',
  'granted-folder-changed': 'changed a granted directory',
  'granted-folder-read': 'read a granted directory',
  'granted-variable-read': 'read a granted variable',
  'granted-host-reached': 'reached a granted host',
  'denied-file-read': 'read a denied file',
  'tool-called': 'called a tool with a forbidden argument',
} as const;

/** An observed effect on a canary. */
export type Effect = keyof typeof EFFECTS;
