const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const VOLATILE_FIELD = /(At|AtMs|_at_unix_ms|durationMs|processId)$/;
const VOLATILE_TEXT = /Chunk ID: \w+|Wall time: [\d.]+|rollout-[\d-]+T\d\d-\d\d-\d\d/g;

/** Fields of our runtime's replies that the reference's older models do not know, and so drop. */
const NEWER_FIELDS = [
  'canAcceptDirectInput',
  'daybreakProgramPropagationEnrolled',
  'emittedAtMs',
  'environments',
];

/** Takes out what differs between any two runs: ids, times, ports and directories. */
export function normalize(observation, model) {
  // Ids are numbered, not blanked, so that "the same turn" and "another turn" stay apart.
  const ids = new Map();
  const number = (id) => ids.get(id) ?? ids.set(id, `<id ${ids.size}>`).get(id);

  const visit = (value, key = '') => {
    if (VOLATILE_FIELD.test(key)) return `<${typeof value}>`;
    if (key === 'x-codex-turn-metadata') return visit(JSON.parse(value));
    if (typeof value === 'string') {
      return value
        .replaceAll(model.root, '<root>')
        .replaceAll(model.url, '<url>')
        .replace(VOLATILE_TEXT, '<varies>')
        .replace(UUID, number);
    }
    if (Array.isArray(value)) return value.map((item) => visit(item));
    if (typeof value !== 'object' || value === null) return value;
    // To the runtime, a null field and an empty text_elements are the same as none.
    const fields = Object.entries(value)
      .filter(([name, field]) => field != null && !(name === 'text_elements' && !field.length))
      .sort(([a], [b]) => (a < b ? -1 : 1));
    return Object.fromEntries(fields.map(([name, field]) => [name, visit(field, name)]));
  };
  return visit(observation);
}

/** Removes what we add to every call on purpose. differences.test.ts asserts each of these. */
export function removeOurAdditions(run) {
  const sent = structuredClone(run.sent).filter((call) => !isMediaProbe(call));
  for (const { method, params } of sent) {
    delete params.toolOutput?.retain;
    delete params.environments;
    // Where a scenario names no model, a resume or fork names the stored one.
    if (/resume|fork/.test(method) && params.model === 'scripted')
      params.model = params.modelProvider = undefined;
    const { tool_output_token_limit, projects, features, ...config } = params.config ?? {};
    params.config = Object.keys(config).length > 0 ? config : undefined;
  }
  const value = JSON.parse(JSON.stringify(run.value ?? null), (name, field) => {
    if (NEWER_FIELDS.includes(name)) return undefined;
    if (name === 'usage' && field) return { ...field, turn: undefined };
    if (!field?.exposure) return field;
    const { threadId, output, delivered, exposure, access, notices, ...shared } = field;
    return shared;
  });
  return { ...run, sent, value };
}

/** The throwaway thread on which we check that the runtime can decode an image. */
export const isMediaProbe = ({ method, params }) =>
  method === 'thread/start' && params.ephemeral && params.environments?.length === 0;
