import { renameSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ApprovalMode, Sandbox } from 'codex-hearsay';
import { describe, expect, test } from 'vitest';
import { failure, message, scripted, writeFiles } from '../support/index.ts';
import { createMockBubblewrap, makeWritable } from '../support/mock-bubblewrap.ts';
import { createFixture, has } from './fixture.ts';

const createFiles = (count, name) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [name(index), '']));

/** Tries each case on one client, and checks that the model heard of none. */
async function expectRefusals(fixture, code, cases, attempt = fixture.start) {
  for (const [options, advice] of cases) {
    const error = await failure(() => attempt(options));
    expect
      .soft(error, JSON.stringify(options))
      .toMatchObject({ code, message: expect.stringMatching(advice) });
  }
  expect(fixture.model.requests).toEqual([]);
}

describe('before any content is sent', () => {
  test('a grant that is not understood is refused', async () => {
    const cases = [
      [{ writes: ['.'] }, /no field "writes". Its fields are write, read/],
      ['all', /must be 'none', 'unrestricted' or an object/],
      [{ write: '.' }, /grant.write must be an array/],
      [{ read: ['~/docs'] }, /no leading ~/],
      [{ deny: ['*.pem'] }, /with no \*/],
      [{ network: ['https://example.invalid'] }, /no scheme, path or port/],
      [{ network: ['example.invalid:443'] }, /ports cannot be enforced/],
      [{ network: ['*'] }, /array of hosts/],
      [{ env: ['AWS_*'] }, /variable names/],
      [{ webSearch: 'yes' }, /true or false/],
      [{ mcpServers: ['dcos'] }, /no server is named "dcos"/],
    ];
    await expectRefusals(
      await createFixture(),
      'invalid_grant',
      cases.map(([grant, advice]) => [{ grant }, advice]),
    );
  });

  test('a grant that cannot be enforced is refused', async () => {
    const fixture = await createFixture({
      env: ({ workspace }) => {
        writeFiles(workspace, { 'bin/tool': '' });
        return { PATH: [join(workspace, 'bin'), process.env.PATH].join(delimiter) };
      },
    });
    symlinkSync(fixture.outside, join(fixture.workspace, 'door'));
    fixture.files({ ...createFiles(2001, (n) => `flat/.env.${n}`) });
    await expectRefusals(fixture, 'invalid_grant', [
      [{ grant: { write: ['door'] } }, /leaves the workspace through a symlink/],
      [{ grant: { write: ['door/new'] } }, /leaves the workspace through a symlink/],
      [{ grant: { read: ['door'] } }, /leaves the workspace through a symlink/],
      [{ grant: { write: ['bin'] } }, /runs programs from .* outside the sandbox/],
      [{ grant: { deny: ['secerts'] } }, /does not exist. Check its spelling/],
      [{ grant: { deny: ['.'] } }, /would hide the whole workspace/],
      [{ grant: { read: [fixture.model.home] } }, /Codex's home directory/],
      [{ cwd: join(fixture.root, 'home') }, /your home directory/],
      [{ cwd: fixture.root }, /your home directory/],
      [{ cwd: join(fixture.root, 'flat') }, /over 2000 .env files/],
    ]);
    expect(fixture.list('outside')).toEqual(['secret.txt']);
  });

  test('a thread option beyond the grant is refused', async () => {
    await expectRefusals(await createFixture(), 'beyond_grant', [
      [{ sandbox: Sandbox.fullAccess }, /needs grant: 'unrestricted'/],
      [{ grant: 'none', sandbox: Sandbox.readOnly }, /which runs no command/],
      [{ grant: 'none', approvalMode: ApprovalMode.autoReview }, /Remove approvalMode/],
      [
        { config: { sandbox_mode: 'danger-full-access' } },
        /config.sandbox_mode conflicts with the grant/,
      ],
      [
        { config: { 'shell_environment_policy.inherit': 'all' } },
        /config.shell_environment_policy/,
      ],
      [{ config: { web_search: 'live' } }, /config.web_search/],
      [{ config: { features: { hooks: true } } }, /config.features.hooks/],
      [{ config: { features: { network_proxy: true } } }, /config.features.network_proxy/],
      [
        { config: { 'features.network_proxy.domains': { host: 'allow' } } },
        /config.features.network_proxy/,
      ],
    ]);
  });

  test('a turn option beyond the grant is refused, and leaves the thread unexposed', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start();
    const cases = [
      [{ sandbox: Sandbox.workspaceWrite }, /grant: \{ write: \['.'\] \}/],
      [{ sandbox: Sandbox.fullAccess }, /needs grant: 'unrestricted'/],
      [{ cwd: fixture.outside }, /outside the workspace/],
      [{ approvalMode: ApprovalMode.autoReview }, /Remove approvalMode/],
    ];
    await expectRefusals(fixture, 'beyond_grant', cases, (options) =>
      thread.run(message('x'), options),
    );
    expect(thread.exposure.exposed).toBe(false);
  });

  test('a root that has become a symlink is refused', async () => {
    const fixture = await createFixture();
    const thread = await fixture.start({ grant: { write: ['out'] } });
    renameSync(join(fixture.workspace, 'out'), join(fixture.workspace, 'old'));
    symlinkSync(fixture.outside, join(fixture.workspace, 'out'));
    const cases = [
      [() => thread.run(message('x')), /has become a symlink/],
      [() => thread.exec(['touch', 'out/x']), /has become a symlink/],
    ];
    await expectRefusals(fixture, 'invalid_grant', cases, (call) => call());
  });

  test('a host with no working sandbox is refused, and can still ask', async ({ skip }) => {
    // Two user namespaces: the outer allows one below it, and the inner, as this user, uses that up.
    // The limit belongs to the outer namespace alone, and ends with it.
    const inner = `unshare --map-user=${process.getuid()} --map-group=${process.getgid()}`;
    const confine = `unshare -Ur sh -c 'echo 1 > /proc/sys/user/max_user_namespaces && exec ${inner} "$@"' sh`;
    skip(!has('sh', '-c', `${confine} true`), 'unshare cannot make such namespaces here');
    const model = await scripted();
    const codex = model.codex({
      codexPath: createMockBubblewrap(model.root, `prefix=(${confine})`),
    });

    const error = await failure(codex.startThread({ cwd: model.workspace }));
    expect(error.code).toBe('sandbox_unavailable');
    expect(error.message).toMatch(/user namespaces.*bwrap: .*namespace/s);
    expect(model.requests).toEqual([]);
    expect((await codex.ask('Label this.', message('x'))).finalResponse).toBe('OK');
  });
});

test.each([
  ['a writable workspace', makeWritable('*/workspace'), /could write .*read-only/],
  ["the host's network", 'args+=(--share-net)', /could connect to the host's loopback/],
  [
    'a missing mask',
    `for index in "\${!args[@]}"; do
      [[ \${args[index]} == */mask-file ]] && args[index]=\${args[index + 1]}
    done`,
    /could read a denied file/,
  ],
])('a sandbox with %s fails the start-up check', async (_, script, violation) => {
  const model = await scripted();
  const codex = model.codex({ codexPath: createMockBubblewrap(model.root, script) });
  expect(await failure(codex.startThread({ cwd: model.workspace }))).toMatchObject({
    code: 'sandbox_unavailable',
    message: expect.stringMatching(violation),
  });
});
