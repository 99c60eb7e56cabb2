import { readdirSync, readFileSync } from 'node:fs';

/** Live processes whose command line, or else environment, holds `text`. Linux only. */
export function processesWith(text: string, file: 'cmdline' | 'environ' = 'cmdline') {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .filter((pid) => {
      try {
        return readFileSync(`/proc/${pid}/${file}`, 'utf8').replaceAll('\0', ' ').includes(text);
      } catch {
        return false;
      }
    })
    .map(Number);
}

/** The app-server processes that use this model's throwaway home, which only the test can have started. */
export function runtimesOf(model) {
  const servers = processesWith('codex app-server');
  return processesWith(`CODEX_HOME=${model.home}`, 'environ').filter((pid) =>
    servers.includes(pid),
  );
}
