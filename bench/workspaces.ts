import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatRatio, recordGoal } from './goals.ts';
import { getMedian, printSamples } from './measure.ts';
import { sampleClients } from './side-by-side.ts';

const MAX_SLOWDOWN = 1.5;
const PLAIN = 'A plain workspace';
const LARGE = '20,000 source files';

/** For each workspace: a file count, and the path and content of the file at an index. */
const WORKSPACES = {
  [PLAIN]: [0],
  '90 `.env` files': [90, (index) => [`packages/${index}/.env`, `KEY=canary-${index}\n`]],
  '400 `AGENTS.md` files': [400, (index) => [`packages/${index}/AGENTS.md`, 'Run the tests.\n']],
  '20 skills': [
    20,
    (index) => [
      `.agents/skills/skill-${index}/SKILL.md`,
      `---\nname: skill-${index}\ndescription: Formats a report.\n---\nFormat it.\n`,
    ],
  ],
  [LARGE]: [20_000, (index) => [`src/${index % 40}/${index % 1000}/${index}.ts`, '']],
};

function populateWorkspace(directory, [fileCount, describeFile]) {
  for (let index = 0; index < fileCount; index++) {
    const [path, content] = describeFile(index);
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
}

/** Times the ten-command job in workspaces with many paths to hide, protect or scan. */
export async function benchmarkWorkspaces() {
  const labels = Object.keys(WORKSPACES);
  const samples = await sampleClients(
    Object.fromEntries(labels.map((label) => [label, { library: 'hearsay' }])),
    {
      prepare: ({ model }, label) => populateWorkspace(model.workspace, WORKSPACES[label]),
      measure: (client) => client.measureJob(),
      rounds: { roundCount: 7, warmUpCount: 1 },
    },
  );
  printSamples('The ten-command job, by workspace', samples);
  for (const label of labels.filter((label) => label !== PLAIN && label !== LARGE)) {
    const ratio = getMedian(samples[label]) / getMedian(samples[PLAIN]);
    const goal = `Within ${MAX_SLOWDOWN}x of a plain workspace`;
    recordGoal(
      `The ten-command job with ${label}`,
      goal,
      formatRatio(ratio),
      ratio <= MAX_SLOWDOWN,
    );
  }
}
