import { recordSpeedup } from './goals.ts';
import { formatSamples, printTable, sampleInterleaved } from './measure.ts';
import { PEER_CONFIG } from './peers.ts';
import { startClient } from './start-client.ts';

const LIBRARIES = ['python', 'ai-sdk', 'official'];
const UNSANDBOXED = LIBRARIES.map((library) => `${library}, no sandbox`);
const CLIENTS = {
  hearsay: { library: 'hearsay' },
  'hearsay, paired': { library: 'hearsay', delivery: 'paired' },
  ...Object.fromEntries(
    LIBRARIES.flatMap((library, index) => [
      [library, { library, config: PEER_CONFIG }],
      [UNSANDBOXED[index], { library, config: PEER_CONFIG, hasSandbox: false }],
    ]),
  ),
};
const ASK_CLIENTS = ['hearsay', ...LIBRARIES];

/** The official SDK starts a process for each turn, and is far enough behind for fewer samples. */
const OFFICIAL_ROUND_INTERVAL = 7;

const SANDBOXED_PEER = { peers: LIBRARIES, name: 'the fastest sandboxed peer' };
const UNSANDBOXED_PEER = { peers: UNSANDBOXED, name: 'the fastest peer with no sandbox' };
const ANY_PEER = { peers: LIBRARIES, name: 'the fastest peer' };

/** A goal is `[minimum speedup, baseline, client]`. */
const WORKLOADS = [
  {
    label: 'New thread, ten commands and a patch',
    measure: (client) => client.measureJob(),
    prepare: (client) => client.assertSandbox(),
    rounds: { roundCount: 9, warmUpCount: 1 },
    goals: [
      [2, SANDBOXED_PEER],
      [1, UNSANDBOXED_PEER],
    ],
  },
  {
    label: 'New thread and first turn',
    measure: (client) => client.measureNewThread(),
    rounds: { roundCount: 21 },
    goals: [
      [1.2, SANDBOXED_PEER],
      [1.2, SANDBOXED_PEER, 'hearsay, paired'],
    ],
  },
  {
    label: 'Next turn',
    measure: (client) => client.measureNextTurn(),
    rounds: { roundCount: 21 },
    goals: [[1, SANDBOXED_PEER]],
  },
  {
    label: 'One `ask`',
    clients: ASK_CLIENTS,
    measure: (client) => client.measureAsks(),
    rounds: { roundCount: 31, warmUpCount: 3 },
    goals: [[5, ANY_PEER]],
  },
  {
    label: '64 `ask` calls, 8 at once',
    clients: ASK_CLIENTS,
    measure: (client) => client.measureAsks({ count: 64 }),
    prepare: (client) => client.measureAsks({ count: 8 }),
    rounds: { roundCount: 5, warmUpCount: 0 },
    goals: [[3.5, ANY_PEER]],
  },
];

/** Starts each client anew, so that neither its home nor its runtime holds an earlier workload's threads. */
export async function sampleClients(specs, { measure, prepare, rounds }) {
  await using cleanup = new AsyncDisposableStack();
  const clients = {};
  await Promise.all(
    Object.entries(specs).map(async ([name, spec]) => {
      clients[name] = cleanup.use(await startClient(spec));
      await prepare?.(clients[name], name);
    }),
  );
  const isSkipped = (name, round) =>
    specs[name].library === 'official' && round !== -1 && round % OFFICIAL_ROUND_INTERVAL !== 0;
  return await sampleInterleaved(
    Object.keys(specs),
    (name, round) => (isSkipped(name, round) ? undefined : measure(clients[name])),
    rounds,
  );
}

/** Runs every client on the same binary and the same script. */
export async function benchmarkSideBySide(transport) {
  const results = [];
  for (const workload of WORKLOADS) {
    const { label, clients = Object.keys(CLIENTS), goals } = workload;
    console.error(`Timing over ${transport}: ${label}`);
    const specs = Object.fromEntries(
      clients.map((name) => [name, { ...CLIENTS[name], transport }]),
    );
    // HTTP is the secondary table, and has half the samples.
    const roundCount = Math.ceil(workload.rounds.roundCount / (transport === 'HTTP' ? 2 : 1));
    const samples = await sampleClients(specs, {
      ...workload,
      rounds: { ...workload.rounds, roundCount },
    });
    results.push(samples);
    for (const [minRatio, { peers, name }, client = 'hearsay'] of goals) {
      const work = `${label}${client.replace('hearsay', '')}${transport === 'HTTP' ? ' (HTTP)' : ''}`;
      recordSpeedup(
        work,
        samples[client],
        peers.map((peer) => samples[peer]),
        minRatio,
        name,
      );
    }
  }
  printTable(
    `Over ${transport}, ms`,
    ['Client', ...WORKLOADS.map(({ label }) => label)],
    Object.keys(CLIENTS).map((name) => [
      name,
      ...results.map((samples) => formatSamples(samples[name])),
    ]),
  );
}
