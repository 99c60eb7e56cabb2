// Builds dist/: protocol types from the pinned runtime, declarations by tsc, JavaScript by esbuild.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { generateProtocol } from './protocol.ts';

process.chdir(join(import.meta.dirname, '..'));

generateProtocol('src/protocol/generated');
rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: ['ignore', 2, 2] });

// Node loads a few bundles far faster than a hundred modules.
await build({
  entryPoints: [
    'src/index.ts',
    'src/testing/index.ts',
    'src/audit/index.ts',
    'src/markdown/index.ts',
    'src/cli/main.ts',
    'src/grant/scan/watchdog-main.ts',
  ],
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  sourcemap: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node26',
  logLevel: 'warning',
});
