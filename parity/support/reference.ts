// The Python SDK under our names, so that a scenario is written once. It only renames and unwraps.

const build = (name, args = [], kwargs = {}) => ({ $class: name, args, kwargs });
const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function toKeywords({ schema, sandbox, approvalMode, ...rest } = {}) {
  return {
    ...Object.fromEntries(Object.entries(rest).map(([key, value]) => [snakeCase(key), value])),
    output_schema: schema,
    sandbox: sandbox && build('Sandbox', [sandbox]),
    approval_mode: approvalMode && build('ApprovalMode', [approvalMode.replace('-', '_')]),
  };
}

function toInput(input) {
  if (typeof input === 'string') return input;
  if (Array.isArray(input)) return input.map(toInput);
  const { type, repairs, ...fields } = input;
  const name = type[0].toUpperCase() + type.slice(1);
  return build(type === 'externalMessage' ? name : `${name}Input`, [], toKeywords(fields));
}

export async function openReference(call, codexPath, { config = {} }) {
  const { handle } = await call('sdk', 'Codex', [
    build('CodexConfig', [], {
      codex_bin: codexPath,
      // The name is in each request, by whose size the scripted model counts tokens.
      client_name: 'codex-hearsay',
      cwd: '/',
      config_overrides: Object.entries(config).map(([key, v]) => `${key}=${JSON.stringify(v)}`),
    }),
  ]);
  const send = (member, args, options) => call(handle, member, args, toKeywords(options));
  const open = async (...request) => wrapThread(call, await send(...request));
  return {
    startThread: (options) => open('thread_start', [], options),
    // Both SDKs throw away the history in these replies. We never ask for it.
    resumeThread: (id, options) => open('thread_resume', [id], { ...options, includeTurns: false }),
    forkThread: (id, options) => open('thread_fork', [id], { ...options, includeTurns: false }),
    archiveThread: (id) => send('thread_archive', [id]),
    unarchiveThread: (id) => send('thread_unarchive', [id]),
    async *listThreads(options) {
      yield* (await send('thread_list', [], options)).data;
    },
    metadata: () => send('metadata'),
    models: async (options) => (await send('models', [], options)).data,
    account: (options) => send('account', [], options),
    loginApiKey: (key) => send('login_api_key', [key]),
    logout: () => send('logout'),
    close: () => send('close'),
  };
}

function wrapThread(call, { handle, id }) {
  const send = (member, args, options) => call(handle, member, args, toKeywords(options));
  return {
    id,
    run: (input, options) => send('run', [toInput(input)], options),
    // The reference has no such option: it always joins.
    turn: async (input, { whenBusy, ...options } = {}) =>
      wrapTurn(call, await send('turn', [toInput(input)], options)),
    read: async (options) => (await send('read', [], options)).thread,
    setName: (name) => send('set_name', [name]),
    compact: () => send('compact'),
  };
}

function wrapTurn(call, { handle, id }) {
  return {
    id,
    run: () => call(handle, 'run'),
    steer: (input) => call(handle, 'steer', [toInput(input)]),
    interrupt: () => call(handle, 'interrupt'),
    async *stream() {
      const events = await call(handle, 'stream');
      try {
        for (;;) {
          const { method, payload } = await call(events.handle, '__next__');
          yield { method, params: payload };
        }
      } catch (error) {
        if (error.name !== 'StopIteration') throw error;
      } finally {
        await call(events.handle, 'close');
      }
    },
  };
}
