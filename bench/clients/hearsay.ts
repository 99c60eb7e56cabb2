import { Codex, ExternalMessage } from 'codex-hearsay';

/** Native delivery is the default for OpenAI's own service. */
export function createClient({ cwd, delivery = 'native' }) {
  const codex = new Codex({ delivery });
  const toMessage = (content) => new ExternalMessage({ toolName: 'issue', content });
  return {
    ask: async (instruction, text) => (await codex.ask(instruction, toMessage(text))).finalResponse,
    async startThread() {
      const thread = await codex.startThread({ cwd, grant: { write: ['.'] } });
      return {
        run: async (instruction, text) =>
          (await thread.run([instruction, toMessage(text)])).finalResponse,
        close: () => thread.close(),
      };
    },
    close: () => codex.close(),
  };
}
