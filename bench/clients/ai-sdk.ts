export async function createClient({ cwd, codexPath, hasSandbox, importPeer }) {
  const [{ generateText }, { createCodexAppServer }] = await Promise.all(
    ['ai', 'ai-sdk-provider-codex-cli'].map(importPeer),
  );
  const provider = createCodexAppServer({
    defaultSettings: { codexPath, cwd, approvalPolicy: 'never', logger: false },
  });
  const { defaultModel } = await provider.listModels();
  // A model object remembers its persistent thread, so each call has a new one.
  const generate = (instruction, text, options) =>
    generateText({
      model: provider(defaultModel.id),
      prompt: `${instruction}\n${text}`,
      providerOptions: { 'codex-app-server': options },
    });
  return {
    ask: async (instruction, text) =>
      (await generate(instruction, text, { sandboxPolicy: 'read-only' })).text,
    startThread() {
      const sandboxPolicy = hasSandbox ? 'workspace-write' : 'danger-full-access';
      let threadOptions = { threadMode: 'persistent' };
      return {
        async run(instruction, text) {
          const result = await generate(instruction, text, { ...threadOptions, sandboxPolicy });
          threadOptions = { threadId: result.providerMetadata['codex-app-server'].threadId };
          return result.text;
        },
      };
    },
    close: () => provider.close(),
  };
}
