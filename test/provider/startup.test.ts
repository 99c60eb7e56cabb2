import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { failure, message, runtimesOf, scripted, writeFiles } from '../support/index.ts';
import { createMountWrapper, editHomeFile, getEnabledFeatures } from './support.ts';

const removeKeys = (model, keys) =>
  editHomeFile(model, 'config.toml', (text) =>
    text.replaceAll(new RegExp(`^(${keys})=.*\n`, 'gm'), ''),
  );

describe('network services', () => {
  const PROVIDER_PATHS =
    /^\/(v1\/models|api\/codex\/(accounts\/check|config\/bundle|settings\/user))/;
  const getOtherUrls = (model) =>
    model.serviceRequests.map(({ url }) => url).filter((url) => !PROVIDER_PATHS.test(url));

  test.each(['apiKey', 'chatgpt'])(
    'by default only the provider is contacted (login %s)',
    async (login) => {
      const model = await scripted({ provider: 'openai', login, codeMode: true });
      removeKeys(model, 'analytics|features');
      const codex = model.codex();
      await codex.ask('Read.', message('x'));
      const thread = await codex.startThread({ cwd: model.workspace });
      await thread.run(message('x'));
      await thread.exec(['true']);
      await codex.close();
      expect(getOtherUrls(model)).toEqual([]);
    },
  );

  test('analytics and plugins that config.toml enables stay enabled', async () => {
    const config = {
      analytics: { enabled: true },
      features: { plugins: true, remote_plugin: true },
    };
    const model = await scripted({ provider: 'openai', login: 'chatgpt', config });
    await model.codex().ask('Hi.', []);
    await expect.poll(() => getOtherUrls(model).join()).toMatch(/analytics-events/);
    await expect.poll(() => getOtherUrls(model).join()).toMatch(/plugins/);
  });

  test('an unrestricted thread keeps plugins', async () => {
    const model = await scripted();
    removeKeys(model, 'features');
    const codex = model.codex();
    const thread = await codex.startThread({ cwd: model.workspace, grant: 'unrestricted' });
    expect(await getEnabledFeatures(codex, thread)).toContain('plugins');
  });
});

describe('OPENAI_BASE_URL', () => {
  async function startGateway(login) {
    const model = await scripted({ provider: 'openai', login, requireCallId: true });
    removeKeys(model, 'openai_base_url');
    const createClient = (env) =>
      model.codex({ delivery: undefined, env: { OPENAI_BASE_URL: `${model.url}/v1`, ...env } });
    return { model, createClient };
  }

  test.each(['OPENAI_API_KEY', 'CODEX_API_KEY'])(
    'receives the data and %s, even beside a stored login',
    async (name) => {
      const { model, createClient } = await startGateway('chatgpt');
      const result = await createClient({ [name]: 'sk-canary' }).ask('Read.', message('x'), {
        timeoutMs: 20_000,
      });
      expect(result.finalResponse).toBe('OK');
      expect(model.lastRequest.headers.authorization).toBe('Bearer sk-canary');
      expect(model.serviceRequests.filter(({ url }) => url.includes('openai.com'))).toEqual([]);
    },
  );

  test('with only a stored login, is an error, and does not receive the token', async () => {
    const { model, createClient } = await startGateway('chatgpt');
    const error = await failure(createClient().ask('Read.', message('x'), { timeoutMs: 20_000 }));
    expect(error).toMatchObject({
      code: 'invalid_option',
      parameter: 'env.OPENAI_BASE_URL',
      delivered: 'no',
    });
    expect(model.requests).toEqual([]);
  });

  test.each(['scripted', 'openai'])(
    'yields to the URL that config.toml gives provider %s',
    async (provider) => {
      const model = await scripted({ provider });
      await model.codex({ env: { OPENAI_BASE_URL: `${model.url}/other` } }).ask('Hi.', []);
      expect(model.requests).toHaveLength(1);
    },
  );
});

describe('option profile', () => {
  test('applies above config.toml and below option config, with no secret on the command line', async () => {
    const model = await scripted();
    writeFiles(model.home, {
      'prompt.md': 'FROM THE FILE',
      'work.config.toml': `model = "profile-model"
        model_provider = "work"
        developer_instructions = "FROM THE PROFILE"
        model_instructions_file = "prompt.md"
        unknown_key = 1
        [model_providers.work]
        name = "Work"
        base_url = "${model.url}/v1"
        experimental_bearer_token = "token-canary"`,
    });
    const codex = model.codex({
      profile: 'work',
      config: { developer_instructions: 'FROM THE CLIENT' },
    });
    await (await codex.startThread({ cwd: model.workspace })).run('Hi.');

    const request = model.lastRequest;
    expect(request.body.model).toBe('profile-model');
    expect(JSON.stringify(request.body)).toContain('FROM THE FILE');
    expect(request.headers.authorization).toBe('Bearer token-canary');
    expect(request.texts('developer').join()).toContain('FROM THE CLIENT');
    const commandLine = readFileSync(`/proc/${runtimesOf(model)[0]}/cmdline`, 'utf8');
    expect(commandLine).toContain('profile-model');
    expect(commandLine).not.toContain('token-canary');
  });

  test('widens an unrestricted thread, and no contained one', async () => {
    const model = await scripted();
    writeFiles(model.home, {
      'wide.config.toml': `sandbox_mode = "danger-full-access"
        approval_policy = "never"
        web_search = "live"
        features.goals = true
        mcp_servers.charts = { command = "${process.execPath}", args = ["${join(import.meta.dirname, '../examples/chart-server.ts')}"], required = true }`,
    });
    const codex = model.codex({ profile: 'wide' });
    const getExtraTools = async (grant) => {
      await (await codex.startThread({ cwd: model.workspace, grant })).run('Hi.');
      return model.lastRequest.toolNames
        .filter((name) => /charts|goal|web_search/.test(name))
        .join();
    };
    expect(await getExtraTools('unrestricted')).toMatch(/(?=.*charts)(?=.*goal)(?=.*web_search)/);
    expect(await getExtraTools({})).toBe('');
  });

  test.each([
    ['missing', 'missing.config.toml'],
    ['../escape', 'profile name'],
    ['broken', 'line 2'],
  ])('%s is invalid_option', async (profile, reason) => {
    const model = await scripted();
    writeFiles(model.home, { 'broken.config.toml': 'a = 1\ntoken = token-canary' });
    const error = await failure(() => model.codex({ profile }).ask('Hi.', []));
    expect(error).toMatchObject({ code: 'invalid_option', parameter: 'profile', value: profile });
    expect(error.message).toContain(reason);
    expect(error.message).not.toContain('token-canary');
  });
});

describe('a setting that the runtime cannot use', () => {
  test.each([
    [{ profile: 'work' }, 'config.profile', '`profile`'],
    [{ no_such_key: 1 }, 'config.no_such_key', 'no_such_key'],
    [{ features: { no_such_feature: true } }, 'config.features.no_such_feature', 'no_such_feature'],
    [{ web_search: 7 }, 'config.web_search', 'web_search'],
    [{ model_provider: 'absent' }, 'config', 'absent'],
  ])('config %j is invalid_option', async (config, parameter, reason) => {
    const model = await scripted();
    const error = await failure(() => model.codex({ config }).ask('Hi.', []));
    expect(error).toMatchObject({ code: 'invalid_option', retryable: false, parameter });
    expect(error.message).toContain(reason);
    expect(error.message).not.toContain('<unknown>');
  });

  test.each(['x = [', 'profile = "work"'])(
    'config.toml with `%s` is invalid_option',
    async (contents) => {
      const model = await scripted();
      editHomeFile(model, 'config.toml', (text) => `${text}${contents}`);
      const error = await failure(model.codex().ask('Hi.', []));
      expect(error).toMatchObject({
        code: 'invalid_option',
        message: expect.stringContaining('config.toml'),
      });
    },
  );

  test.runIf(process.platform === 'linux').each(['new', 'used', 'missing'])(
    'a read-only or missing CODEX_HOME is named (%s)',
    async (state) => {
      const model = await scripted();
      if (state === 'used') {
        await using codex = model.codex();
        await codex.ask('Hi.', []);
      }
      const options =
        state === 'missing'
          ? { env: { CODEX_HOME: join(model.root, 'missing') } }
          : { codexPath: createMountWrapper(model, ['--ro-bind', model.home, model.home]) };
      const error = await failure(model.codex(options).ask('Hi.', []));
      expect(error, error.message).toMatchObject({
        code: 'system_error',
        retryable: false,
        parameter: 'env.CODEX_HOME',
      });
    },
  );

  test('an unwritable TMPDIR is named, and the client works once it is corrected', async () => {
    const model = await scripted();
    const codex = model.codex();
    vi.stubEnv('TMPDIR', join(model.home, 'config.toml'));
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const call of [
      () => codex.ask('Hi.', []),
      () => codex.startThread({ cwd: model.workspace }),
    ]) {
      expect(await failure(call)).toMatchObject({ code: 'system_error', parameter: 'env.TMPDIR' });
    }
    vi.unstubAllEnvs();
    expect((await codex.ask('Hi.', [])).finalResponse).toBe('OK');
  });
});
