import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { toEnforcingProfile } from '../../src/grant/profile.ts';
import { planMounts } from '../../src/sandbox/linux/mount-plan.ts';
import { getAncestors, getOutermostPaths, isWithinAny } from '../../src/util/paths.ts';
import { createFixture, SECRET, WRITE } from '../access/fixture.ts';
import { createTempDirectory, failure } from '../support/index.ts';
import { createMockBubblewrap } from '../support/mock-bubblewrap.ts';

const runShell = async (thread, command) => (await thread.exec(['sh', '-c', command])).stdout;

const EMPTY_GRANT = { cache: [], moduleDirectories: [], network: [], temp: '/private-temp' };

test('a mount plan opens exactly what is granted, and pins every directory above a rule', async () => {
  const root = createTempDirectory();
  // One name is the start of the other, so that paths often nest or nearly do.
  const path = fc
    .array(fc.constantFrom('a', 'ab'), { minLength: 1, maxLength: 4 })
    .map((names) => join(root, ...names));
  const paths = fc.array(path, { maxLength: 4 });
  const grants = fc.record({
    read: paths,
    write: paths.map(getOutermostPaths),
    readOnly: paths,
    deny: paths,
  });

  const property = fc.property(grants, path, (grant, file) => {
    for (const directory of Object.values(grant).flat()) mkdirSync(directory, { recursive: true });
    const plan = planMounts({ ...EMPTY_GRANT, ...grant }, [], true);
    const getMode = (target) => {
      const mount = [target, ...getAncestors(target)].map((at) => plan.get(at)).find(Boolean);
      if (mount.type === 'pin' || mount.isWritable) return 'write';
      return mount.type === 'bind' || mount.type === 'protected' ? 'read' : 'none';
    };
    const { read, write, deny } = grant;
    const readOnly = grant.readOnly.filter((at) => isWithinAny(at, write) && !write.includes(at));
    const isReadable = isWithinAny(file, [...read, ...write]) && !isWithinAny(file, deny);
    const isWritable = isWithinAny(file, write) && !isWithinAny(file, readOnly);
    expect(getMode(file)).toBe(isReadable ? (isWritable ? 'write' : 'read') : 'none');

    const ancestors = [...deny, ...readOnly].flatMap(getAncestors);
    expect(ancestors.filter((at) => getMode(at) === 'write' && !plan.has(at))).toEqual([]);
  });
  await fc.assert(property, { numRuns: 1000 });
});

test("the macOS profile closes the system's temporary directories and the host's loopback", () => {
  const grant = { ...EMPTY_GRANT, read: ['/private/tmp/work'], write: [], readOnly: [], deny: [] };
  expect(toEnforcingProfile(grant, 'darwin')).toMatchObject({
    filesystem: {
      '/private/tmp': { '.': 'deny' },
      '/private/var/tmp': { '.': 'deny' },
      '/private/tmp/work': { '.': 'read' },
    },
    network: { allow_local_binding: false },
  });
});

test.each([
  ['in one batch', ''],
  ['by bubblewrap, if the batch fails', '[[ $3 == */unshare ]] && exit 1'],
])('many protected files are mounted %s', async (_, script) => {
  const fixture = await createFixture();
  const directories = Array.from({ length: 90 }, (_, index) => `workspace/p/é \\#${index}`);
  for (const directory of directories) {
    fixture.files({ [`${directory}/.env`]: SECRET, [`${directory}/AGENTS.md`]: 'x' });
  }
  const codex = fixture.model.codex({ codexPath: createMockBubblewrap(fixture.root, script) });
  const thread = await codex.startThread({ cwd: fixture.workspace, grant: WRITE });
  const command = `for d in p/*; do
    umount "$d/.env"; mv "$d" "$d.moved"; cat "$d"*/.env; echo y > "$d/AGENTS.md"; cp "$d/AGENTS.md" "$d/copy"
  done; grep CapEff /proc/self/status; ls /dev/.fstab`;
  expect(await runShell(thread, command)).toBe(
    `CapEff:\t${'0'.repeat(16)}\n${script ? '' : '/dev/.fstab\n'}`,
  );
  expect(directories.map((directory) => fixture.read(`${directory}/copy`)).join('')).toBe(
    'x'.repeat(90),
  );
});

describe('grant.cache', () => {
  async function createCache() {
    const fixture = await createFixture({
      env: ({ root }) => ({ TOOL_CACHE: join(root, 'home/.cache/tool') }),
    });
    fixture.files({ 'home/.cache/tool/entry': 'warm', 'home/.cache/tool/.netrc': SECRET });
    return { ...fixture, cache: [join(fixture.root, 'home/.cache/tool')] };
  }

  test("is readable and writable for the thread's life, and the host's copy never changes", async () => {
    const { cache, ...fixture } = await createCache();
    const thread = await fixture.start({ grant: { ...WRITE, cache } });
    await fixture.obey(thread, 'cd ~/.cache/tool; cat .netrc; echo er >> entry; echo new > added');
    expect(await runShell(thread, 'cd "$TOOL_CACHE" && cat entry added && rm entry')).toBe(
      'warmer\nnew\n',
    );
    expect(fixture.saw(SECRET)).toBe(false);
    expect(fixture.list('home/.cache/tool')).toEqual(['.netrc', 'entry']);
    expect(await runShell(await fixture.start({ grant: { cache } }), 'cat ~/.cache/tool/*')).toBe(
      'warm',
    );
    expect(await runShell(await fixture.start(), `cat ${cache}/entry`)).toBe('');
  });

  test.each([
    ['.', /would discard the writes/],
    ['../home', /would discard the writes/],
    ['notes.txt', /is a file/],
    ['missing', /does not exist/],
  ])('refuses %s', async (path, expected) => {
    const fixture = await createFixture();
    expect(await failure(fixture.start({ grant: { cache: [path] } }))).toMatchObject({
      code: 'invalid_grant',
      parameter: 'grant.cache',
      message: expect.stringMatching(expected),
    });
  });
});

test("a workspace or a write root that holds every thread's private directories is refused", async () => {
  const fixture = await createFixture();
  const error = await failure(fixture.start({ grant: { write: [tmpdir()] } }));
  expect(error).toMatchObject({
    parameter: 'grant.write',
    message: expect.stringContaining('TMPDIR'),
  });
  expect((await failure(fixture.start({ cwd: tmpdir() }))).parameter).toBe('cwd');
});
