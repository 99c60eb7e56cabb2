// The property test runs this file on the host to build a checkout, and in the sandbox to edit it.
import * as fs from 'node:fs';
import { readTree } from './read-tree.ts';

const toPath = (root, names) => Buffer.from([root, ...names].join('/'), 'latin1');
const getStats = (path) => fs.lstatSync(path, { throwIfNoEntry: false });

/** Makes room for a new entry, replacing each file or symlink above it with a directory. */
function clearPath(root, names) {
  for (let depth = 1; depth < names.length; depth++) {
    const parent = toPath(root, names.slice(0, depth));
    if (getStats(parent)?.isDirectory()) continue;
    if (getStats(parent)) fs.unlinkSync(parent);
    fs.mkdirSync(parent);
  }
  removeTree(toPath(root, names));
  return toPath(root, names);
}

function removeTree(path) {
  const stats = getStats(path);
  if (!stats) return;
  if (!stats.isDirectory()) return fs.unlinkSync(path);
  for (const name of fs.readdirSync(path, 'buffer'))
    removeTree(Buffer.concat([path, Buffer.from('/'), name]));
  fs.rmdirSync(path);
}

/** The names along each path below `root`. */
function listPaths(root, parent = []) {
  return fs
    .readdirSync(toPath(root, parent), 'latin1')
    .sort()
    .flatMap((name) => {
      const names = [...parent, name];
      return [
        names,
        ...(getStats(toPath(root, names)).isDirectory() ? listPaths(root, names) : []),
      ];
    });
}

/**
 * All strings are Latin-1, so each character is one byte. `index` chooses an existing entry. No
 * symlink is a loop, which `git apply` cannot replace with a directory.
 */
export function applyEdits(root, edits) {
  for (const { kind, names, content, index } of edits) {
    const paths = listPaths(root);
    const existingNames = paths[index % paths.length];
    const existing = existingNames && toPath(root, existingNames);
    const isFile = existing && getStats(existing).isFile();
    if (kind === 'write') fs.writeFileSync(clearPath(root, names), content, 'latin1');
    if (kind === 'symlink') fs.symlinkSync(toPath('missing', names), clearPath(root, names));
    if (kind === 'append' && isFile) fs.appendFileSync(existing, content, 'latin1');
    if (kind === 'chmod' && isFile) fs.chmodSync(existing, getStats(existing).mode ^ 0o111);
    if (kind === 'touch' && isFile) fs.utimesSync(existing, 0, 0);
    if (!existing) continue;
    if (kind === 'delete') removeTree(existing);
    if (kind === 'toFile') fs.writeFileSync(clearPath(root, existingNames), content, 'latin1');
    if (kind === 'toSymlink') fs.symlinkSync('.', clearPath(root, existingNames));
    if (kind === 'toDirectory') {
      fs.mkdirSync(clearPath(root, existingNames));
      fs.writeFileSync(toPath(root, [...existingNames, names[0]]), content, 'latin1');
    }
    if (kind === 'rename' && isFile && existingNames[0] !== names[0]) {
      fs.renameSync(existing, clearPath(root, names));
    }
  }
}

if (import.meta.main) {
  applyEdits('.', JSON.parse(fs.readFileSync(0, 'utf8')));
  console.log(JSON.stringify(readTree('.')));
}
