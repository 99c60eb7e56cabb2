/** One timer for every sandbox of this process, whose checks share what they read of the host. */
import { HostSnapshot } from './host-sockets.ts';

/** How often the masks are checked between requests, for commands that keep running. */
const CHECK_INTERVAL_MS = 200;

const checks = new Set<(host: HostSnapshot) => void>();
let timer: NodeJS.Timeout | undefined;

function runChecks(): void {
  const host = new HostSnapshot();
  for (const check of checks) check(host);
}

/** Calls `check`, which must not throw, until the returned function is called. */
export function scheduleMaskCheck(check: (host: HostSnapshot) => void): () => void {
  checks.add(check);
  timer ??= setInterval(runChecks, CHECK_INTERVAL_MS).unref();
  return () => {
    checks.delete(check);
    if (checks.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}
