import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findBinary } from '../../src/runtime/binary.ts';
import { scripted, writeFiles } from '../support/index.ts';

/** A `codexPath` that runs the pinned binary in a mount namespace, with these bubblewrap arguments. */
export function createMountWrapper(model, mounts: string[]) {
  const { path } = findBinary();
  const bwrap = join(dirname(dirname(path)), 'codex-resources/bwrap');
  const argv = [bwrap, '--die-with-parent', '--dev-bind', '/', '/', ...mounts, path];
  const wrapper = join(model.root, 'wrapper');
  const command = argv.map((word) => `'${word}'`).join(' ');
  writeFileSync(wrapper, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  return wrapper;
}

/** A client whose runtime sees `files` in /etc/codex. The host's /etc is not changed. */
export function createManagedClient(model, files: Record<string, string>, options = {}) {
  const etc = join(model.root, 'etc');
  mkdirSync(join(etc, 'codex'), { recursive: true });
  writeFiles(join(etc, 'codex'), files);
  return model.codex({
    codexPath: createMountWrapper(model, ['--ro-bind', etc, '/etc']),
    ...options,
  });
}

/** A model whose ChatGPT workspace delivers `contents` as its requirements. */
export async function startModelWithPolicy(contents: string) {
  const model = await scripted({ provider: 'openai', login: 'chatgpt' });
  const enterprise_managed = [{ id: 'policy', name: 'Policy', contents }];
  return model.route('/api/codex/config/bundle', () =>
    Response.json({ requirements_toml: { enterprise_managed } }),
  );
}

/** Rewrites a file in the model's CODEX_HOME. */
export function editHomeFile(model, name: string, edit: (text: string) => string) {
  const path = join(model.home, name);
  writeFileSync(path, edit(readFileSync(path, 'utf8')));
}

/** The features that are on for a loaded thread, according to the runtime. */
export async function getEnabledFeatures(codex, thread) {
  const { data } = await codex.request('experimentalFeature/list', { threadId: thread.id });
  return data.filter(({ enabled }) => enabled).map(({ name }) => name);
}
