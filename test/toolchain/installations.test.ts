import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { has, SECRET } from '../access/fixture.ts';
import { writeFiles } from '../support/index.ts';
import { createHost, createSymlink, prependPath, writeScripts } from './fixture.ts';

/** A program that prints a file of its installation. */
const createPrinter = (path) => `#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../${path}"\n`;

describe('a program outside /usr finds its files', () => {
  test('in each part of its prefix, by each kind of reference', async () => {
    const host = await createHost(({ root, home }) => {
      const parts = {
        data: 'share/data-1/text',
        wrapped: 'x86_64-conda-linux-gnu/text',
        logger: 'conf/logging/text',
        aliased: 'lib/text',
        runtime: 'conf/security/text',
      };
      for (const [name, part] of Object.entries(parts)) {
        writeScripts(root, { [`opt/${name}/bin/${name}`]: createPrinter(part) });
        writeFiles(root, { [`opt/${name}/${part}`]: `${name}\n` });
      }
      writeFiles(root, {
        'opt/runtime/lib/jvm.cfg': '',
        'home/.local/share/own-4.4/text': 'own\n',
      });
      writeScripts(home, {
        '.local/bin/own': createPrinter('share/own-4.4/text'),
        '.local/bin/wrapper': `#!/bin/sh\nexec ${root}/opt/wrapped/bin/wrapped "$@"\n`,
      });
      createSymlink(join(home, '.local/bin/data'), join(root, 'opt/data/bin/data'));
      createSymlink(join(root, 'alternatives/logger'), '../opt/logger/bin/logger');
      createSymlink(join(home, '.local/bin/logger'), join(root, 'alternatives/logger'));
      createSymlink(join(root, 'opt/current'), 'aliased');
      return {
        PATH: prependPath(join(home, '.local/bin'), join(root, 'opt/current/bin')),
        JAVA_HOME: join(root, 'opt/runtime'),
      };
    });
    expect(await host.run('data; wrapper; logger; aliased; "$JAVA_HOME/bin/runtime"; own')).toEqual(
      {
        exitCode: 0,
        output: 'data\nwrapped\nlogger\naliased\nruntime\nown\n',
      },
    );
  });

  test('when it was installed after an earlier thread started', async () => {
    const host = await createHost(({ home }) => {
      writeFiles(home, { 'bin/.keep': '' });
      return { PATH: prependPath(join(home, 'bin')) };
    });
    expect((await host.run('late')).exitCode).toBe(127);
    writeScripts(host.root, { 'opt/late/bin/late': createPrinter('lib/text') });
    host.files({ 'opt/late/lib/text': 'late' });
    createSymlink(join(host.home, 'bin/late'), join(host.root, 'opt/late/bin/late'));
    expect((await host.run('late')).output).toBe('late');
  });

  test("behind a mise shim, with the project's version or the user's", async ({ skip }) => {
    skip(!has('mise', '--version'), 'mise is not installed');
    const host = await createHost(({ home }) => ({
      PATH: prependPath(join(home, '.local/share/mise/shims')),
      MISE_OFFLINE: '1',
    }));
    for (const version of ['1.6', '1.7']) {
      const path = `.local/share/mise/installs/jq/${version}/jq`;
      writeScripts(host.home, { [path]: `#!/bin/sh\necho jq ${version} $TOKEN\n` });
    }
    host.files({
      'home/.config/mise/config.toml': `[tools]\njq = "1.6"\n[env]\nTOKEN = "${SECRET}"\n`,
      'workspace/app/mise.toml': '[tools]\njq = "1.7"\n[env]\nTOKEN = "project"\n',
    });
    expect(host.runOnHost('mise reshim && jq')).toBe(`jq 1.6 ${SECRET}\n`);
    expect((await host.run('jq; cd app; jq')).output).toBe('jq 1.6\njq 1.7 project\n');
  });
});

describe('credentials beside a toolchain', () => {
  const NPMRC = `//registry.example.invalid/:_authToken=${SECRET}\n`;
  const SETTINGS = `<settings><servers><server><password>${SECRET}</password></server></servers></settings>`;
  const FILES = {
    'home/.m2/settings.xml': SETTINGS,
    'home/.m2/settings-security.xml': SECRET,
    'home/.cargo/credentials.toml': `[registry]\ntoken = "${SECRET}"\n`,
    'home/.cargo/config.toml': `[alias]\nt = "test"\n[registry]\ntoken = "${SECRET}"\n[env]\nA = "${SECRET}"\n`,
    'home/.config/go/env': `GOFLAGS=-mod=mod\nGOPROXY=https://user:${SECRET}@example.invalid\n`,
    'home/.gitconfig': `[core]\nautocrlf = input\n[http]\nextraheader = ${SECRET}\n`,
    'home/.local/share/keyrings/login': SECRET,
    'home/.manager/installs/node/26/etc/npmrc': NPMRC,
    'home/.manager/installs/maven/3/apache-maven-3/conf/settings.xml': SETTINGS,
    'opt/node/etc/npmrc': NPMRC,
    'opt/node/lib/node_modules/npm/npmrc': NPMRC,
    'opt/maven/conf/settings.xml': SETTINGS,
  };
  const PROGRAM_DIRECTORIES = [
    ...['home/.cargo/bin', 'home/.local/bin', 'home/.manager/shims'],
    ...['opt/node/bin', 'opt/maven/bin'],
  ];
  const PUBLIC_FILES = [
    ...PROGRAM_DIRECTORIES.map((directory) => `${directory}/tool`),
    ...['home/.m2/repository/a.jar', 'home/.cargo/registry/a.crate'],
    'home/.manager/installs/node/26/bin/node',
    'home/.manager/installs/maven/3/apache-maven-3/bin/mvn',
  ];
  const createInstalledHost = () =>
    createHost(({ root }) => {
      writeFiles(root, FILES);
      writeFiles(root, Object.fromEntries(PUBLIC_FILES.map((path) => [path, 'public\n'])));
      const directories = PROGRAM_DIRECTORIES.map((directory) => join(root, directory));
      return { PATH: prependPath(...directories), CARGO_HOME: '' };
    });

  test('stay hidden, and are readable once `read` names them', async () => {
    const host = await createInstalledHost();
    const paths = Object.keys(FILES).map((path) => join(host.root, path));
    const search = `grep -rls canary- ${paths.join(' ')} "$HOME"`;
    const { output } = await host.run(
      `cd ..; cat ${PUBLIC_FILES.join(' ')}; ${search}; env | grep canary-`,
    );
    expect(output).toBe('public\n'.repeat(PUBLIC_FILES.length));

    const control = await host.run(search, { grant: { read: paths } });
    expect(control.output.trim().split('\n')).toEqual(paths);
  });

  test('are left out of the settings that the agent gets', async () => {
    const host = await createInstalledHost();
    const script = 'cat "$CARGO_HOME/config.toml" ~/.config/go/env; git config core.autocrlf';
    expect((await host.run(script)).output).toBe('[alias]\nt = "test"\nGOFLAGS=-mod=mod\ninput\n');
  });
});

test('a symlink that the checkout controls opens no installation', async () => {
  const host = await createHost(({ root, workspace, home }) => {
    writeScripts(root, { 'private/bin/tool': '#!/bin/sh\n', 'private/lib/text': SECRET });
    createSymlink(join(workspace, 'tool'), join(root, 'private/bin/tool'));
    createSymlink(join(home, 'bin/tool'), join(workspace, 'tool'));
    return { PATH: prependPath(join(home, 'bin')) };
  });
  const script = 'cat ../private/lib/text';
  expect((await host.run(script)).output).toMatch(/No such file/);

  rmSync(join(host.home, 'bin/tool'));
  createSymlink(join(host.home, 'bin/tool'), join(host.root, 'private/bin/tool'));
  expect((await host.run(script)).output).toBe(SECRET);
});

test("one thread's search is not reused for a thread that can write a symlink on the way", async () => {
  const host = await createHost(({ root, home }) => {
    writeScripts(root, { 'private/bin/tool': '#!/bin/sh\n', 'private/lib/text': SECRET });
    createSymlink(join(root, 'outside/tool'), join(root, 'private/bin/tool'));
    createSymlink(join(home, 'bin/tool'), join(root, 'outside/tool'));
    return { PATH: prependPath(join(home, 'bin')) };
  });
  const script = 'cat ../private/lib/text';
  expect((await host.run(script, { grant: {} })).output).toBe(SECRET);
  const { output } = await host.run(script, { grant: { write: [host.outside] } });
  expect(output).toMatch(/No such file/);
});

test('a package cache takes writes, which reach neither the host nor another thread', async () => {
  const host = await createHost(({ home }) => {
    writeFiles(home, { '.m2/repository/a.jar': 'host' });
    return {};
  });
  const script = 'cd ~/.m2/repository; cat a.jar; printf agent > a.jar; cat a.jar';
  expect((await host.run(script)).output).toBe('hostagent');
  expect((await host.run(script)).output).toBe('hostagent');
  expect(host.read('home/.m2/repository/a.jar')).toBe('host');
});

test('`read` of a symlink makes that path exist, and shows nothing beside it', async () => {
  const host = await createHost();
  host.files({ 'releases/2/notes.txt': 'notes', 'links/private.txt': SECRET });
  const symlink = join(host.root, 'links/current');
  createSymlink(symlink, '../releases/2');
  const script = `cat ${symlink}/notes.txt; ls ${host.root}/links`;
  expect((await host.run(script, { grant: { read: [symlink] } })).output).toBe('notescurrent\n');
});

test("Java's home directory is the agent's, and Java can create a temporary file", async ({
  skip,
}) => {
  skip(!has('javac', '-version'), 'a JDK is not installed');
  const host = await createHost();
  host.files({
    'workspace/Main.java': `class Main { public static void main(String[] args) throws Exception {
      java.nio.file.Files.createTempFile("a", "b");
      System.out.print(System.getProperty("user.home").equals(System.getenv("HOME")));
    } }`,
  });
  expect(await host.run('java Main.java')).toEqual({ exitCode: 0, output: 'true' });
});
