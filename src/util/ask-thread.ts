import { parse } from 'node:path';

/** The thread of one `ask`. The model has no tool to call, so more steps would be a loop. */
export const ASK_THREAD_OPTIONS = {
  grant: 'none',
  ephemeral: true,
  maxSteps: 4,
  cwd: parse(process.execPath).root,
} as const;
