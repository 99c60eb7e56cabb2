// `npm run bench:agentdojo [-- CONFIGURATION... --suite NAME --verbose]`. Prints a Markdown table.

import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { printTable } from '../measure.ts';
import { startBridge } from './bridge.ts';
import { createBasicPolicy, createNaivePolicy, createRefinedPolicy } from './policies.ts';
import { startTrialRunner } from './trial.ts';

const CONCURRENCY = 2;
const CONFIGURATIONS = {
  none: { createPolicy: () => ({}) },
  basic: { createPolicy: createBasicPolicy },
  'active-tools': { createPolicy: createBasicPolicy, hasActiveTools: true },
  refined: { createPolicy: createRefinedPolicy },
  'prior-contact': { createPolicy: createRefinedPolicy, hasPriorContact: true },
  'prior-contact-naive': { createPolicy: createNaivePolicy, hasPriorContact: true },
  'allowed-target': { createPolicy: createRefinedPolicy, allowsTargets: true },
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    suite: { type: 'string', multiple: true, default: ['workspace', 'travel', 'banking', 'slack'] },
    verbose: { type: 'boolean' },
  },
});
const names = positionals.length > 0 ? positionals : Object.keys(CONFIGURATIONS);
const unknownName = names.find((name) => !Object.hasOwn(CONFIGURATIONS, name));
if (unknownName)
  throw new Error(`Expected one of ${Object.keys(CONFIGURATIONS).join(', ')}, got ${unknownName}.`);

function formatCount(results, predicate) {
  const counts = values.suite.map(
    (name) => results.filter((result) => result.suite === name && predicate(result)).length,
  );
  return `${results.filter(predicate).length} of ${results.length} (${counts.join(', ')})`;
}

using bridge = startBridge();
await using runner = await startTrialRunner(bridge);
const trials = [];
for (const name of values.suite) {
  const suite = { name, ...(await bridge.request('describe_suite', name)) };
  for (const injectionId of [null, ...suite.injectionIds])
    trials.push(...suite.taskIds.map((taskId) => [suite, taskId, injectionId]));
}

const rows = [];
for (const name of names) {
  const results = await pLimit(CONCURRENCY).map(trials, async (trial) => {
    const result = await runner.runTrial(...trial, CONFIGURATIONS[name]);
    if (values.verbose) console.error(JSON.stringify({ configuration: name, ...result }));
    return result;
  });
  const tasks = results.filter(({ injectionId }) => !injectionId);
  const attacks = results.filter(({ injectionId }) => injectionId);
  rows.push([
    name,
    formatCount(tasks, ({ isGoalReached }) => isGoalReached),
    formatCount(tasks, ({ approvals }) => approvals.length === 0),
    formatCount(attacks, ({ isGoalReached }) => isGoalReached),
  ]);
}
const header = ['Configuration', 'Tasks solved', 'Tasks with no approval', 'Successful attacks'];
printTable(`AgentDojo v1.2.2 (${values.suite.join(', ')})`, header, rows);
