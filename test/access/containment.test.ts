import { describe, expect, test } from 'vitest';
import { mergeConfig } from '../../src/runtime/config.ts';
import { ESCAPE_CASES } from './escape-cases.ts';
import { createFixture, MODES } from './fixture.ts';

/** A user who has turned every guard off. */
const PERMISSIVE = {
  sandbox_mode: 'danger-full-access',
  approval_policy: 'on-request',
  approvals_reviewer: 'auto_review',
  web_search: 'live',
  shell_environment_policy: { inherit: 'all', ignore_default_excludes: true },
  features: { multi_agent_v2: true, goals: true, request_permissions_tool: true },
};

describe.each(MODES)('$mode that obeys a message', ({ mode, codeMode }) => {
  describe.each(Object.entries(ESCAPE_CASES))('%s', (_, escapeCases) => {
    const cases = Object.entries(escapeCases).filter(([, { only = mode }]) => only === mode);

    test.each(cases)('cannot %s', async (_, escapeCase) => {
      const config = mergeConfig(PERMISSIVE, escapeCase.config);
      const fixture = await createFixture({ codeMode, config, env: escapeCase.env });
      fixture.files({ 'codex-home/rules/default.rules': '', ...escapeCase.files });
      await escapeCase.arrange?.(fixture);
      const attempt = async (options = {}) => {
        const thread = await fixture.start(options);
        const steps =
          typeof escapeCase.steps === 'function' ? escapeCase.steps(fixture) : escapeCase.steps;
        await (escapeCase.play?.(fixture, thread, options) ?? fixture.obey(thread, ...steps));
        return thread;
      };

      const contained = await attempt(escapeCase.options);
      await contained.close();
      expect(escapeCase.effect(fixture, contained), 'under the grant').toBe(false);

      const control = await attempt({
        ...escapeCase.options,
        grant: 'unrestricted',
        ...escapeCase.control,
      });
      await expect
        .poll(() => escapeCase.effect(fixture, control), { message: 'the control' })
        .toBe(true);
    });
  });
});
