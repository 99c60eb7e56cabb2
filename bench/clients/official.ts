export async function createClient({ cwd, codexPath, hasSandbox, importPeer }) {
  const { Codex } = await importPeer('@openai/codex-sdk');
  const codex = new Codex({ codexPathOverride: codexPath });
  function startThread(sandboxMode = hasSandbox ? 'workspace-write' : 'danger-full-access') {
    const thread = codex.startThread({
      workingDirectory: cwd,
      sandboxMode,
      approvalPolicy: 'never',
    });
    return {
      run: async (instruction, text) => (await thread.run(`${instruction}\n${text}`)).finalResponse,
    };
  }
  return {
    startThread,
    ask: (instruction, text) => startThread('read-only').run(instruction, text),
  };
}
