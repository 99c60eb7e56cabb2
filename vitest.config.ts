import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

const source = (path: string) => join(import.meta.dirname, `src/${path}`);

export default defineConfig({
  resolve: {
    alias: {
      'codex-hearsay/testing': source('testing/index.ts'),
      'codex-hearsay/audit': source('audit/index.ts'),
      'codex-hearsay/markdown': source('markdown/index.ts'),
      'codex-hearsay': source('index.ts'),
    },
  },
  test: {
    include: ['test/**/*.test.ts'],
    setupFiles: ['test/support/setup.ts'],
    testTimeout: 90_000,
    hookTimeout: 90_000,
    maxWorkers: 2,
    expect: { poll: { timeout: 20_000, interval: 20 } },
  },
});
