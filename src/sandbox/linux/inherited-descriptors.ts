/**
 * A descriptor without close-on-exec, such as a shell's `200>lockfile`, passes through Node and
 * bubblewrap. Node sets the flag only on low numbers, and cannot close a descriptor in a child.
 */

import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { tryCall } from '../../util/try-call.ts';

const O_CLOEXEC = 0o2000000;

/** Reading every descriptor's flags for each sandbox would take quadratic time. */
let inheritable: number[] | undefined;

function isInheritable(descriptor: number): boolean {
  // It may have been closed after the listing.
  const info = tryCall(() => readFileSync(`/proc/self/fdinfo/${descriptor}`, 'utf8'));
  const [, flags = '0'] = info?.match(/^flags:\s+(\d+)/m) ?? [];
  return info !== undefined && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
}

/** Extends `stdio` so that the child has `substitute` at each number that it would inherit. */
export function replaceInherited<T>(stdio: T[], substitute: number): (T | number | 'ignore')[] {
  inheritable ??= readdirSync('/proc/self/fd').map(Number).filter(isInheritable);
  const numbers = inheritable;
  return Array.from(
    { length: Math.max(stdio.length - 1, ...numbers) + 1 },
    (_, index) => stdio[index] ?? (numbers.includes(index) ? substitute : 'ignore'),
  );
}

/** Throws if process `pid` has a descriptor, from `firstDescriptor` on, that is not `substitutePath`. */
export function assertNoneInherited(
  pid: number | undefined,
  firstDescriptor: number,
  substitutePath: string,
): void {
  const leaked = readdirSync(`/proc/${pid}/fd`).find(
    (name) =>
      Number(name) >= firstDescriptor && readlinkSync(`/proc/${pid}/fd/${name}`) !== substitutePath,
  );
  if (leaked === undefined) return;
  // A native module has opened it since the listing, so the next attempt lists them again.
  inheritable = undefined;
  throw new Error(`It inherited file descriptor ${leaked}.`);
}
