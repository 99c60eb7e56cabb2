#!/usr/bin/env node
// An older Node must be able to parse this file, so the program is imported only after the check.
import manifest from '../../package.json' with { type: 'json' };

const minimumVersion = Number(manifest.engines.node.replace('>=', ''));

if (Number.parseInt(process.versions.node, 10) >= minimumVersion) {
  await import('./execute.ts');
} else {
  console.error(
    `hearsay: Node.js ${minimumVersion} or later is required, but this is Node.js ${process.versions.node}.`,
  );
  process.exitCode = 3; // EXIT.setup
}
