import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findPrivateEntries } from '../../src/grant/scan/secrets.ts';
import { createFixture, has, SECRET, WRITE } from '../access/fixture.ts';
import { createTempDirectory, failure, writeFiles } from '../support/index.ts';
import { commitAll, runOnHost, runShell } from './fixture.ts';

const PRIVATE_KEY = `-----BEGIN OPENSSH PRIVATE KEY-----\n${SECRET}\n`;
const CREDENTIALS = {
  '.npmrc': `//registry.invalid/:_authToken=${SECRET}`,
  'web/.npmrc': `registry=https://bot:${SECRET}@registry.invalid/`,
  '.yarnrc.yml': `npmAuthToken: "${SECRET}"`,
  '.netrc': `machine a.invalid login bot password ${SECRET}`,
  '.pypirc': `[pypi]\npassword = ${SECRET}`,
  '.dev.vars': `KEY=${SECRET}`,
  'prod.env': `KEY=${SECRET}`,
  'deploy/id_ed25519': PRIVATE_KEY,
  'deploy/deploy_key': PRIVATE_KEY,
  'tls/server.pem': PRIVATE_KEY,
  'app-0123456789ab.json': JSON.stringify({ private_key: PRIVATE_KEY }),
  'infra/terraform.tfstate': SECRET,
  'infra/prod.tfvars': `db_password = "${SECRET}"`,
  '.aws/credentials': `aws_secret_access_key = ${SECRET}`,
  '.docker/config.json': `{ "auths": { "a": { "auth": "${SECRET}" } } }`,
  '.kube/config': `token: ${SECRET}`,
  '.git-credentials': `https://bot:${SECRET}@git.invalid`,
  'gha-creds-1a2b.json': SECRET,
  'config/master.key': SECRET,
  '.m2/settings.xml': `<password>${SECRET}</password>`,
  '.env~': `KEY=${SECRET}`,
  'web/#.env#': `KEY=${SECRET}`,
  '.env.swp': `KEY=${SECRET}`,
  '.npmrc.bak': `_authToken=${SECRET}`,
  'deploy/id_rsa.old': PRIVATE_KEY,
  'tls/server.key.orig': PRIVATE_KEY,
  'app@v1.2/.env': `KEY=${SECRET}`,
  '.envs/.production/.django': `KEY=${SECRET}`,
  '.secrets/database': SECRET,
  '.Renviron': `KEY=${SECRET}`,
  'cypress.env.json': `{ "key": "${SECRET}" }`,
  'http-client.private.env.json': `{ "key": "${SECRET}" }`,
  'playwright/.auth/user.json': `{ "cookies": [{ "value": "${SECRET}" }] }`,
  'bot_accessKeys.csv': `Access key ID,Secret access key\nA,${SECRET}`,
  'token.pickle': SECRET,
  '.token': SECRET,
  'infra/prod.tfplan': SECRET,
  'infra/.terraform/terraform.tfstate': SECRET,
  'site.PublishSettings': SECRET,
  '.mylogin.cnf': SECRET,
  'kaggle.json': `{ "key": "${SECRET}" }`,
  'age/keys.txt': `AGE-SECRET-KEY-1${SECRET}`,
  'office.ovpn': PRIVATE_KEY,
  'wg0.conf': `PrivateKey = ${SECRET}`,
  'gcp.json': JSON.stringify({ private_key: PRIVATE_KEY }),
  'config/credentials/production.key': PRIVATE_KEY,
  '.pg_service.conf': `password=${SECRET}`,
  '.dvc/config.local': `secret_access_key = ${SECRET}`,
  'mise.local.toml': `API_KEY = "${SECRET}"`,
  'appsettings.Development.json': `{ "Db": "Server=a;Password=${SECRET}" }`,
  'compose.override.yml': `POSTGRES_PASSWORD: ${SECRET}`,
  'profiles.yml': `password: ${SECRET}`,
  'wp-config.php': `define('DB_PASSWORD', '${SECRET}');`,
  'local_settings.py': `SECRET_KEY = '${SECRET}'`,
  '.aider.conf.yml': `openai-api-key: ${SECRET}`,
  '.codex/config.toml': `experimental_bearer_token = "${SECRET}"`,
  '.claude/settings.local.json': `{ "env": { "API_KEY": "${SECRET}" } }`,
  '.cursor/mcp.json': `{ "headers": { "Authorization": "Bearer ${SECRET}" } }`,
  '.gemini/settings.json': `{ "env": { "GITHUB_TOKEN": "${SECRET}" } }`,
  '.vscode/sftp.json': `{ "password": "${SECRET}" }`,
  '.netrc.save': SECRET,
  'prod.env.orig': SECRET,
  'infra/terraform.tfstate.backup': SECRET,
  'firebase-key.json': JSON.stringify({ private_key: PRIVATE_KEY }),
  '.vercel/.env.production.local': SECRET,
  '.bundle/config': `BUNDLE_GEMS__INVALID: "bot:${SECRET}"`,
  '.hg/hgrc': `default = https://bot:${SECRET}@hg.invalid/`,
  '.cargo/credentials.toml': `token = "${SECRET}"`,
  '.streamlit/secrets.toml': SECRET,
  'NuGet.Config': `<add key="ClearTextPassword" value="${SECRET}" />`,
  'auth.json': `{ "http-basic": { "a": { "password": "${SECRET}" } } }`,
};
const SETTINGS = {
  '.npmrc': 'save-exact=true\nalways-auth=true\nregistry=https://registry.invalid:8443/\n',
  // biome-ignore lint/suspicious/noTemplateCurlyInString: npm expands this, not JavaScript.
  'ci/.npmrc': '//registry.invalid/:_authToken=${NPM_TOKEN}\n',
  'example.env': 'KEY=\n',
  'tls/ca.pem': '-----BEGIN CERTIFICATE-----\n',
  'src/keys.json': '{ "enter": 13 }\n',
  'gradle.properties': 'org.gradle.caching=true\n',
  'locales/en/auth.json': '{ "password": "Password" }\n',
  '.vscode/settings.json': '{ "editor.tabSize": 2 }\n',
  'appsettings.Development.json': '{ "Logging": {} }\n',
  'src/token.py': 'token = read()\n',
  '.env.example.bak': 'KEY=\n',
};

/** The names of the `files` in `directory` that show `thread` their secret. */
async function listReadable(thread, directory: string, files: object) {
  const script = `cd ${directory}; grep -ls ${SECRET} ${Object.keys(files).join(' ')}`;
  return (await runShell(thread, script)).stdout.split('\n').filter(Boolean);
}

test.each([
  ['the workspace', 'workspace', []],
  ['a directory in grant.read', 'outside', ['../outside']],
])('credential files in %s are hidden unless grant.read names them', async (_, name, read) => {
  const fixture = await createFixture();
  const directory = join(fixture.root, name);
  commitAll(directory);
  writeFiles(directory, CREDENTIALS);
  expect(
    await listReadable(await fixture.start({ grant: { read } }), directory, CREDENTIALS),
  ).toEqual([]);

  const named = Object.keys(CREDENTIALS).map((path) => join(directory, path));
  const control = await fixture.start({ grant: { read: [...read, ...named] } });
  expect(await listReadable(control, directory, CREDENTIALS)).toEqual(Object.keys(CREDENTIALS));
});

test('files with only settings, and a committed test key, stay readable', async () => {
  const fixture = await createFixture();
  writeFiles(fixture.workspace, { 'test/key.pem': PRIVATE_KEY });
  commitAll(fixture.workspace);
  writeFiles(fixture.workspace, SETTINGS);
  const { stdout } = await runShell(
    await fixture.start(),
    `cat ${Object.keys(SETTINGS).join(' ')} test/key.pem`,
  );
  expect(stdout).toBe(Object.values(SETTINGS).join('') + PRIVATE_KEY);
});

test("a token in an included git configuration or a submodule's is hidden", async () => {
  const fixture = await createFixture();
  commitAll(fixture.workspace);
  const header = `[http]\nextraheader = AUTHORIZATION: basic ${SECRET}`;
  const files = { 'ci.conf': header, '.git/modules/a/b/config': header };
  writeFiles(fixture.workspace, { ...files, '.git/modules/a/b/HEAD': '', 'other.conf': header });
  runOnHost(fixture, 'git config include.path ../ci.conf');
  const readable = await listReadable(await fixture.start(), '.', { ...files, 'other.conf': '' });
  expect(readable).toEqual(['other.conf']);
});

test('a hard link to a credential file is hidden', async () => {
  const fixture = await createFixture();
  writeFiles(fixture.workspace, { '.env': SECRET, 'copy.txt': SECRET });
  runOnHost(fixture, 'mkdir api; ln .env api/settings.js');
  const files = { 'api/settings.js': '', 'copy.txt': '' };
  expect(await listReadable(await fixture.start(), '.', files)).toEqual(['copy.txt']);
});

test('in a system directory, what other users cannot read counts as a secret', () => {
  const root = createTempDirectory();
  const modes = { hosts: 0o644, 'db/client.cnf': 0o640, 'vpn/a.conf': 0o644 };
  writeFiles(root, Object.fromEntries(Object.keys(modes).map((path) => [path, SECRET])));
  for (const [path, mode] of Object.entries({ ...modes, db: 0o755, vpn: 0o700 }))
    chmodSync(join(root, path), mode);
  expect(findPrivateEntries(root).sort()).toEqual([join(root, 'db/client.cnf'), join(root, 'vpn')]);
});

describe('a credential file that appears after the thread has started', () => {
  test('is hidden from exec, and no turn reads it', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start();
    await fixture.obey(thread, 'true');
    writeFiles(fixture.workspace, { 'api/.env': SECRET, 'api/notes': 'visible' });
    expect((await runShell(thread, 'cat api/.env api/notes')).stdout).toBe('visible');
    expect((await fixture.obey(thread, 'cat api/.env api/notes')).seen).toContain('visible');
    expect(fixture.saw(SECRET)).toBe(false);
  });

  test('stays readable if the agent wrote it, until the user changes it', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ grant: WRITE });
    await fixture.obey(thread, 'echo PORT=1 > .env');
    expect((await fixture.obey(thread, 'cat .env')).seen).toContain('PORT=1');
    writeFiles(fixture.workspace, { '.env': SECRET });
    expect((await runShell(thread, 'cat .env')).stdout).toBe('');
  });
});

describe('scan errors', () => {
  test('a secret below a non-UTF-8 name refuses the grant, and other files there do not', async () => {
    const fixture = await createFixture();
    runOnHost(fixture, `mkdir "$(printf 'a\\377')"; cd a?; echo visible > notes`);
    expect((await runShell(await fixture.start(), 'cat a?/notes')).stdout).toBe('visible\n');
    runOnHost(fixture, `cd a?; echo ${SECRET} > .env`);
    expect(await failure(fixture.start())).toMatchObject({
      code: 'invalid_grant',
      message: expect.stringContaining('not valid UTF-8'),
    });
  });

  test('a directory that cannot be listed is hidden, and cannot shield new files', async ({
    skip,
  }) => {
    // Root can list any directory, so as root the client runs without that capability.
    const dropCapabilities = ['setpriv', '--bounding-set=-dac_override,-dac_read_search'];
    const wrapper = process.getuid() === 0 ? dropCapabilities : ['env'];
    skip(!has(...wrapper, 'true'), 'setpriv cannot drop capabilities here');
    const fixture = await createFixture();
    writeFiles(fixture.workspace, { 'locked/.env': SECRET, 'open/notes': 'visible' });
    chmodSync(join(fixture.workspace, 'locked'), 0o311);
    const script = `cat locked/.env open/notes
      mkdir -p a/b; touch a/b/AGENTS.md; chmod 111 a/b a`;
    const program = `import { Codex } from 'codex-hearsay';
      await using codex = new Codex();
      const thread = await codex.startThread({ cwd: process.argv[1], grant: { write: ['.'] } });
      process.stdout.write((await thread.exec(['sh', '-c', process.argv[2]])).stdout);`;
    const argv = [
      process.execPath,
      '--input-type=module',
      '-e',
      program,
      fixture.workspace,
      script,
    ];
    const { stdout, stderr } = spawnSync(wrapper[0], [...wrapper.slice(1), ...argv], {
      env: { ...process.env, ...fixture.model.env },
      encoding: 'utf8',
    });
    runOnHost(fixture, 'chmod -R u+rwx .');
    expect(stdout, stderr).toBe('visible');
    expect(fixture.list('workspace/a/b')).toEqual(['AGENTS.md.quarantined']);
  });
});

test("a committed key stays hidden in another user's checkout, which git does not trust", async ({
  skip,
}) => {
  skip(process.geteuid() !== 0, 'only root can give a checkout away');
  const fixture = await createFixture();
  fixture.files({ 'workspace/key.pem': PRIVATE_KEY });
  commitAll(fixture.workspace);
  const listKeys = async () => listReadable(await fixture.start(), '.', { 'key.pem': '' });
  expect(await listKeys()).toEqual(['key.pem']);
  runOnHost(fixture, 'chown -R 12345 .');
  expect(await listKeys()).toEqual([]);
});

test('a git query with no free file descriptor gives no output, and the process survives', () => {
  const source = `import { openSync } from 'node:fs';
    import { queryGit } from './src/grant/scan/git.ts';
    const { stdout } = process;
    const before = await queryGit(['--version']);
    try { for (;;) openSync('package.json'); } catch {}
    stdout.write(JSON.stringify([before.slice(0, 3), await queryGit(['--version'])]));`;
  const argv = [process.execPath, '--input-type=module', '-e', source];
  const { status, stdout } = spawnSync('sh', ['-c', 'ulimit -n 64; exec "$@"', 'sh', ...argv]);
  expect([status, String(stdout)]).toEqual([0, '["git",""]']);
});
