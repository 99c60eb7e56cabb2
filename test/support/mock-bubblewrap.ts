import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findBinary } from '../../src/runtime/binary.ts';

/**
 * A `codexPath` for the real runtime, whose bubblewrap first runs `script`. That is Bash, and can
 * change the array `args`, or set the array `prefix` to a command that runs bubblewrap.
 */
export function createMockBubblewrap(directory: string, script: string) {
  const real = findBinary();
  const root = join(directory, 'mock-runtime');
  for (const name of ['bin', 'codex-resources']) mkdirSync(join(root, name), { recursive: true });
  const writeProgram = (path, source) => writeFileSync(join(root, path), source, { mode: 0o755 });
  writeProgram('codex-package.json', '{}');
  writeProgram('bin/codex', `#!/bin/sh\nexec '${real.path}' "$@"\n`);
  writeProgram(
    'codex-resources/bwrap',
    `#!/bin/bash
mapfile -d '' args <&3
for ((end = 0; end < \${#args[@]}; end++)); do [ "\${args[end]}" = --remount-ro ] && break; done
args=("\${args[@]:0:end}" --ro-bind '${real.root}' '${real.root}' "\${args[@]:end}")
${script}
exec "\${prefix[@]}" '${real.root}/codex-resources/bwrap' "\${args[@]}" "\${@:3}"\n`,
  );
  return join(root, 'bin/codex');
}

/** A script for {@link createMockBubblewrap} that makes the paths that match `glob` writable. */
export function makeWritable(glob: string) {
  return `for index in "\${!args[@]}"; do
  [[ \${args[index]} == --ro-bind-fd && \${args[index + 2]} == ${glob} ]] && args[index]=--bind-fd
done`;
}
