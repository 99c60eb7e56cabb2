import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

/** Every file and symlink outside `.git`, with its exact name, content and executable bit. */
export function readTree(root) {
  const tree = {};
  const visit = (prefix) => {
    const toPath = (name) => Buffer.from(join(root, prefix, name), 'latin1');
    for (const name of readdirSync(toPath(''), 'latin1')) {
      const [path, stats] = [toPath(name), lstatSync(toPath(name))];
      if (name === '.git') continue;
      if (stats.isDirectory()) visit(`${prefix}${name}/`);
      else if (stats.isSymbolicLink()) tree[prefix + name] = `-> ${readlinkSync(path, 'latin1')}`;
      else
        tree[prefix + name] = `${stats.mode & 0o100 ? 'x' : '-'} ${readFileSync(path, 'latin1')}`;
    }
  };
  visit('');
  return tree;
}
