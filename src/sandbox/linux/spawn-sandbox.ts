/** Assembles the Linux sandbox: its mounts, its proxy, and the checks that they still hold. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { getErrorMessage } from '../../errors.ts';
import { findBinary } from '../../runtime/binary.ts';
import { getOutermostPaths, isWithinAny } from '../../util/paths.ts';
import { readVersion } from '../../util/trace-path.ts';
import { attachProxy, LISTEN_SCRIPT } from '../proxy/attach-proxy.ts';
import type { SandboxProcess, SandboxSpec, SpawnSandbox } from '../sandbox-process.ts';
import { selectBatch } from './batch-mounts.ts';
import { spawnBubblewrap } from './bubblewrap.ts';
import { redirectWrites } from './copy-on-write.ts';
import { HostSnapshot, HostSockets, identifyInode } from './host-sockets.ts';
import { scheduleMaskCheck } from './mask-timer.ts';
import { isVisible, planMounts } from './mount-plan.ts';

const BUNDLED_BUBBLEWRAP = 'codex-resources/bwrap';
/** Ubuntu's AppArmor policy can allow user namespaces to this path alone. */
const SYSTEM_BUBBLEWRAP = '/usr/bin/bwrap';
const LOST_MASK_REASON = 'The host replaced a hidden file or created a socket file in the sandbox.';

/** The ways to start a sandbox, best first. A container that masks /proc forbids a new procfs. */
export function listLinuxSandboxes(runtimeRoot: string): SpawnSandbox[] {
  const ownPath = join(runtimeRoot, BUNDLED_BUBBLEWRAP);
  const bundledPath = existsSync(ownPath) ? ownPath : join(findBinary().root, BUNDLED_BUBBLEWRAP);
  const paths = [bundledPath, SYSTEM_BUBBLEWRAP].filter((path) => existsSync(path));
  return paths.flatMap((bubblewrapPath) =>
    [true, false].map((hasProc) =>
      Object.assign((spec: SandboxSpec) => spawnLinuxSandbox(spec, bubblewrapPath, hasProc), {
        bubblewrapPath,
      }),
    ),
  );
}

function spawnLinuxSandbox(
  spec: SandboxSpec,
  bubblewrapPath: string,
  hasProc: boolean,
): SandboxProcess {
  const { toolMounts } = spec.grant;
  const omitsOverlays = spec.omitted?.includes('overlays');
  const hasProxy = spec.grant.network.length > 0;
  const grant = {
    ...spec.grant,
    read: [...spec.grant.read, ...(hasProxy ? [process.execPath] : [])],
    deny: [...spec.grant.deny, spec.stateDirectory],
    moduleDirectories: omitsOverlays ? [] : spec.grant.moduleDirectories,
    toolMounts: omitsOverlays ? toolMounts && { ...toolMounts, layers: [] } : toolMounts,
  };
  // With the whole disk visible there are too many socket files to track, so none can be used.
  const allowsUnixSockets = ![...grant.read, ...grant.write].includes('/');
  const hostSockets = new HostSockets(
    grant.sockets,
    getOutermostPaths([grant.workspace, ...grant.write]),
  );
  const listSockets = (host: HostSnapshot): string[] =>
    allowsUnixSockets ? hostSockets.list(host) : [];

  // The kernel detaches a mount when the host unlinks its mount point, or renames a file over it.
  const haveDeniedChanged = trackPaths(grant.deny);
  const haveOthersChanged = trackPaths([...grant.read, ...grant.write, ...grant.readOnly]);
  // An overlay caches lookups in its lower layer, so it would miss a package that the host installs.
  const haveModulesChanged = trackPaths(grant.moduleDirectories, (path) =>
    isWithinAny(path, grant.write) ? undefined : readVersion(path),
  );
  const plan = planMounts(grant, listSockets(new HostSnapshot()), hasProc);
  redirectWrites(plan, grant);
  const batch = spec.omitted?.includes('batch') ? new Map() : selectBatch(plan);
  const haveMasksChanged = trackPaths(
    [...plan].flatMap(([path, { type }]) =>
      type === 'mask' && !grant.deny.includes(path) ? path : [],
    ),
  );
  const setupScript = hasProxy ? LISTEN_SCRIPT : undefined;
  const options = { bubblewrapPath, plan, batch, allowsUnixSockets, setupScript };
  const sandbox = spawnBubblewrap(spec, options);
  if (hasProxy) attachProxy(sandbox.child, grant.network, spec.onBlockedHost);

  const hasLostMask = (host: HostSnapshot): boolean =>
    haveDeniedChanged(host) ||
    haveMasksChanged(host) ||
    listSockets(host).some((path) => isVisible(plan, path));
  return {
    ...sandbox,
    watchMasks: (onLoss) =>
      scheduleMaskCheck((host) => {
        try {
          if (hasLostMask(host)) onLoss(LOST_MASK_REASON);
        } catch (error) {
          onLoss(`Its masks could not be checked: ${getErrorMessage(error)}`);
        }
      }),
    hasStaleMount() {
      const host = new HostSnapshot();
      return hasLostMask(host) || haveOthersChanged(host) || haveModulesChanged(host);
    },
  };
}

/** Returns a function that says whether `identify` has changed for any of `paths`. */
function trackPaths(
  paths: readonly string[],
  identify = (path: string, host: HostSnapshot) => identifyInode(host.getStats(path)),
): (host: HostSnapshot) => boolean {
  const initial = new HostSnapshot();
  const identities = paths.map((path) => identify(path, initial));
  return (host) => paths.some((path, index) => identify(path, host) !== identities[index]);
}
