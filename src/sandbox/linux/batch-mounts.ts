/**
 * Bubblewrap parses the whole mount table for each bind mount, so its time grows with their square.
 * With many protected files, util-linux's `mount --all` makes those mounts instead, inside the
 * finished sandbox and before any command runs. It also makes device nodes read-only, which
 * bubblewrap can do only by disabling them.
 */
import { existsSync } from 'node:fs';
import { isDirectory } from '../../util/paths.ts';
import type { Mount, MountPlan } from './mount-plan.ts';

/** Below this, three more processes cost more than they save. */
const MIN_BATCH_SIZE = 40;
const PROGRAMS = {
  unshare: '/usr/bin/unshare',
  mount: '/usr/bin/mount',
  setpriv: '/usr/bin/setpriv',
};

/** Where the sandbox has the inputs of `mount`. */
export const BATCH_PATHS = { table: '/dev/.fstab', mask: '/dev/.mask' };

/** The capabilities apply only to the sandbox's own namespaces, and {@link BATCH_COMMAND} drops them. */
export const BATCH_ARGS = ['--cap-add', 'CAP_SYS_ADMIN', '--cap-add', 'CAP_SETPCAP'];

/** Makes the mounts, then runs the command that follows it. */
export const BATCH_COMMAND = [
  ...[PROGRAMS.unshare, '--mount', '/bin/sh', '-c'],
  `${PROGRAMS.mount} --no-mtab --no-canonicalize --all --fstab ${BATCH_PATHS.table} &&
  exec ${PROGRAMS.setpriv} --bounding-set=-all --inh-caps=-all --ambient-caps=-all "$@"`,
  'sh',
];

/** The mounts of `plan` to make in one batch. Empty if there are few, or util-linux is missing. */
export function selectBatch(plan: MountPlan): MountPlan {
  // Only bubblewrap also makes the mounts below a directory read-only.
  const batch = [...plan].filter(
    ([path, { type }]) =>
      type === 'pin' ||
      type === 'device' ||
      ((type === 'mask' || type === 'protected') && !isDirectory(path)),
  );
  const isUseful =
    batch.length >= MIN_BATCH_SIZE || batch.some(([, { type }]) => type === 'device');
  return new Map(isUseful && Object.values(PROGRAMS).every(existsSync) ? batch : []);
}

/** `batch` in the format of fstab(5), outer mounts first. */
export function formatMountTable(batch: MountPlan): string {
  const formatRow = ([path, { type }]: [string, Mount]): string => {
    const target = path.replace(/[\s\\]/g, (character) =>
      [...Buffer.from(character)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join(''),
    );
    if (type === 'device') return `none ${target} none remount,bind,ro,nosuid,noexec\n`;
    if (type === 'pin') return `${target} ${target} none rbind\n`;
    // A bind mount inherits the flags of its source, and the mask is read-only.
    if (type === 'mask') return `${BATCH_PATHS.mask} ${target} none bind\n`;
    return `${target} ${target} none bind,ro,nosuid,nodev\n`;
  };
  return [...batch]
    .sort(([first], [second]) => first.length - second.length)
    .map(formatRow)
    .join('');
}
