// `npm run bench [-- PART...]` prints Markdown tables. VERBOSE=1 adds each sample.

import { cpus } from 'node:os';
import { benchmarkCauses } from './causes.ts';
import { benchmarkChanges } from './changes.ts';
import { printGoals } from './goals.ts';
import { benchmarkInterfaces, benchmarkStoredThreads } from './interfaces.ts';
import { benchmarkMarkdown } from './markdown.ts';
import { benchmarkProcesses } from './processes.ts';
import { benchmarkSideBySide } from './side-by-side.ts';
import { benchmarkToolPolicy } from './tool-policy.ts';
import { benchmarkWorkspaces } from './workspaces.ts';

const PARTS = {
  websocket: () => benchmarkSideBySide('WebSocket'),
  workspaces: benchmarkWorkspaces,
  processes: benchmarkProcesses,
  http: () => benchmarkSideBySide('HTTP'),
  causes: benchmarkCauses,
  interfaces: benchmarkInterfaces,
  stored: benchmarkStoredThreads,
  changes: benchmarkChanges,
  markdown: benchmarkMarkdown,
  tools: benchmarkToolPolicy,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const unknownName = names.find((name) => !Object.hasOwn(PARTS, name));
if (unknownName)
  throw new Error(`No part is named ${unknownName}. Parts: ${Object.keys(PARTS).join(', ')}.`);

console.log(
  `Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}. Medians (interquartile range).`,
);
for (const name of names) {
  const start = performance.now();
  // A part that fails does not discard the others' results.
  await PARTS[name]().catch((error) => {
    console.error(`Part ${name} failed:`, error);
    process.exitCode = 1;
  });
  console.error(`Part ${name} took ${Math.round((performance.now() - start) / 1000)} s.`);
}
printGoals();
