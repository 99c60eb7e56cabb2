import { printSamples } from './measure.ts';
import { PEER_CONFIG } from './peers.ts';
import { sampleClients } from './side-by-side.ts';

const STORED_THREAD_COUNT = 60;
const peer = { library: 'ai-sdk', transport: 'HTTP' };
const hearsay = { library: 'hearsay', transport: 'HTTP' };

const CLIENTS = {
  [`ai-sdk, Codex's defaults, after ${STORED_THREAD_COUNT} stored threads`]: {
    ...peer,
    isUsed: true,
  },
  "ai-sdk, Codex's defaults": peer,
  'ai-sdk, no shell snapshots': { ...peer, config: PEER_CONFIG },
  hearsay,
  'hearsay, no TLS roots to load': { ...hearsay, env: { SSL_CERT_FILE: '/dev/null' } },
};

/** Times the same asks with one cost removed at a time. */
export async function benchmarkCauses() {
  const samples = await sampleClients(CLIENTS, {
    async prepare(client, label) {
      const threadCount = CLIENTS[label].isUsed ? STORED_THREAD_COUNT : 0;
      for (let index = 0; index < threadCount; index++) await client.measureNewThread();
      await client.measureAsks({ count: 8 });
    },
    measure: (client) => client.measureAsks({ count: 64 }),
    rounds: { roundCount: 3, warmUpCount: 0 },
  });
  printSamples('64 asks over HTTP, by cause', samples);
}
