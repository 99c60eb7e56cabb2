import { expect, test } from 'vitest';
import { DISABLED_FEATURES, NEUTRAL_FEATURES, SANDBOX_FEATURES } from '../../src/grant/features.ts';
import { scripted, scriptedThread } from '../support/index.ts';
import { getEnabledFeatures } from './support.ts';

async function listFeatures(codex) {
  const { data } = await codex.request('experimentalFeature/list', {});
  return data.filter(({ stage }) => stage !== 'removed').map(({ name }) => name);
}

test('every feature of the runtime is classified exactly once', async () => {
  const classified = [...DISABLED_FEATURES, ...SANDBOX_FEATURES, ...NEUTRAL_FEATURES];
  const names = await listFeatures((await scripted()).codex());
  expect(classified.filter((name) => names.includes(name)).sort()).toEqual(names.sort());
});

test("disabled features stay off although the user's configuration enables them and their legacy keys", async () => {
  const aliases = [
    'codex_hooks',
    'collab',
    'connectors',
    'imagegenext',
    'memory_tool',
    'request_permissions',
    'telepathy',
  ];
  const names = [...DISABLED_FEATURES, ...aliases].filter((name) => name !== 'plugins');
  const features = Object.fromEntries(names.map((name) => [name, true]));
  const { codex, thread } = await scriptedThread({
    model: { config: { features } },
    grant: 'none',
  });
  const enabled = await getEnabledFeatures(codex, thread);
  expect(enabled).toContain('fast_mode');
  expect(enabled.filter((name) => DISABLED_FEATURES.includes(name))).toEqual([]);
});
