/** Locates this package's own code. It loads some of it on first use, outside the sandbox. */

import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import manifest from '../../../../package.json' with { type: 'json' };
import {
  getAncestors,
  getPathAndAncestors,
  getRealPath,
  isWithinAny,
  readSmallText,
} from '../../../util/paths.ts';
import { tryParseJson } from '../../../util/try-call.ts';

interface Manifest {
  name?: string;
  dependencies?: Record<string, string>;
}

/** This package's directory. In an application's bundle there is none. */
export function findPackageRoot(): string | undefined {
  return getAncestors(fileURLToPath(import.meta.url)).find(
    (directory) => readManifest(directory).name === manifest.name,
  );
}

/** If this package is installed in `write`, every path at which Node looks for it or a dependency. */
export function findOwnCode(write: readonly string[]): string[] {
  const root = findPackageRoot();
  if (!root || basename(dirname(root)) !== 'node_modules' || !isWithinAny(root, write)) return [];
  const paths = [root];
  const packages = new Set([root]);
  for (const directory of packages) {
    for (const name of Object.keys(readManifest(directory).dependencies ?? {})) {
      for (const parent of getPathAndAncestors(directory)) {
        const path = join(parent, 'node_modules', name);
        paths.push(path);
        const realPath = getRealPath(path);
        if (!realPath) continue;
        packages.add(realPath);
        break;
      }
    }
  }
  return paths;
}

function readManifest(directory: string): Manifest {
  return Object(tryParseJson(readSmallText(join(directory, 'package.json'))));
}
