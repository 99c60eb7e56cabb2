import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { encodePath } from '../util/paths.ts';
import { ignore } from '../util/promises.ts';
import { createTempDirectory, removeTempDirectory } from '../util/temp-directory.ts';
import { Directory } from './directory.ts';

/** An overlay of `upper` on `lower`. */
export interface OverlaySpec {
  readonly bubblewrapPath: string;
  readonly lower: string;
  readonly upper: string;
  /** A private directory on the file system of `upper`. */
  readonly tempDirectory: string;
  readonly isWritable: boolean;
}

/** A mounted overlay, and the path at which this process reaches it. */
export interface OverlayMount extends AsyncDisposable {
  readonly path: string;
}

/**
 * Mounts the overlay in the namespace of an idle shell, and reaches it through `/proc/PID/root`.
 * Node can neither read the attribute that marks an opaque directory nor create a whiteout, so the
 * kernel does both.
 */
export async function mountOverlay(spec: OverlaySpec): Promise<OverlayMount> {
  const { bubblewrapPath, lower, upper, tempDirectory, isWritable } = spec;
  await using stack = new AsyncDisposableStack();
  const createDirectory = (): string =>
    stack.adopt(createTempDirectory(tempDirectory), removeTempDirectory);
  const target = createDirectory();
  const layers = isWritable
    ? ['--overlay', upper, createDirectory(), target]
    : ['--overlay-src', upper, '--ro-overlay', target];
  const args = ['--unshare-user', '--dev-bind', '/', '/', '--overlay-src', lower, ...layers];
  const child = spawn(bubblewrapPath, [...args, '/bin/sh', '-c', 'echo $$; read _'], {
    cwd: '/',
    env: {},
  });
  const exited = Promise.all([text(child.stderr), once(child, 'close')]);
  stack.defer(async () => {
    child.stdin.on('error', ignore).end();
    await exited.catch(ignore);
  });

  const [pid] = await Promise.race([
    once(child.stdout, 'data'),
    exited.then(([stderr]) => Promise.reject(new Error(stderr.trim()))),
  ]);
  const resources = stack.move();
  return {
    path: `/proc/${Number(pid)}/root${target}`,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

/**
 * Returns a function that tells whether a directory of the layer is opaque: it replaces the host's,
 * and does not merge with it. That function puts a marker in a lower directory and looks for it
 * through the overlay, so call it once for each path. `stack` takes the mount.
 */
export function createOpacityProbe(
  spec: Omit<OverlaySpec, 'lower' | 'isWritable'>,
  stack: AsyncDisposableStack,
): (path: string) => Promise<boolean> {
  const marker = randomUUID();
  let lower: string | undefined;
  let mount: OverlayMount | undefined;
  return async (path) => {
    lower ??= stack.adopt(createTempDirectory(spec.tempDirectory), removeTempDirectory);
    mount ??= stack.use(await mountOverlay({ ...spec, lower, isWritable: false }));
    mkdirSync(encodePath(join(lower, path)));
    writeFileSync(encodePath(join(lower, path, marker)), '');
    using merged = new Directory(encodePath(join(mount.path, path)));
    return merged.getStats(marker) === undefined;
  };
}
