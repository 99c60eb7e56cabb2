import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { has } from '../access/fixture.ts';
import { writeFiles } from '../support/index.ts';
import { createHost, createSymlink, PACKAGE_ROOT, prependPath, writeScripts } from './fixture.ts';

/** Downloaded packages, kept between runs. */
const DOWNLOADS = join(PACKAGE_ROOT, '.cache/toolchain-tests');
const CALLER_HOME = process.env.HOME;

const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>calc</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope>
  </dependency></dependencies>
</project>`;

/** `install` runs on the host, with the network. `command` is the agent's, with none. */
const PROJECTS = [
  {
    name: 'npm with Vitest',
    versionCommand: ['npm', '--version'],
    files: {
      'package.json': '{ "type": "module", "scripts": { "test": "vitest run" } }',
      'add.js': 'export const add = (a, b) => a + b;',
      'add.test.js': `import { expect, test } from 'vitest';
        import { add } from './add.js';
        test('adds', () => expect(add(2, 3)).toBe(5));`,
    },
    env: { CI: undefined, npm_config_cache: join(DOWNLOADS, 'npm') },
    install: 'npm install --save-dev --prefer-offline --no-audit vitest',
    command: 'npm test',
    expected: /Tests +1 passed/,
  },
  {
    name: 'pnpm',
    versionCommand: [join(PACKAGE_ROOT, 'node_modules/.bin/pnpm'), '--version'],
    files: {
      'package.json': '{ "scripts": { "test": "node --test --test-reporter=tap" } }',
      'add.test.js': `require('node:test')('adds', (t) => t.assert.ok(require('is-number')(2 + 3)));`,
    },
    env: { PATH: prependPath(join(PACKAGE_ROOT, 'node_modules/.bin')) },
    install: 'pnpm add is-number',
    command: 'pnpm test',
    expected: /# pass 1/,
  },
  {
    name: 'uv with pytest',
    versionCommand: ['uv', '--version'],
    files: {
      'pyproject.toml': `[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.10"
        [dependency-groups]\ndev = ["pytest"]`,
      'test_add.py': 'def test_add():\n    assert 2 + 3 == 5\n',
    },
    env: { UV_CACHE_DIR: join(DOWNLOADS, 'uv'), PIP_FIND_LINKS: undefined },
    install: 'uv sync',
    command: 'uv run pytest',
    expected: /1 passed/,
  },
  {
    name: 'Go',
    versionCommand: ['go', 'version'],
    files: {
      'go.mod': 'module example.invalid/calc\n',
      'calc_test.go': `package calc
        import ("testing"; "golang.org/x/mod/semver")
        func TestCompare(t *testing.T) { if semver.Compare("v1.2.0", "v1.10.0") >= 0 { t.Fail() } }`,
    },
    env: { GOMODCACHE: join(DOWNLOADS, 'go'), GOFLAGS: '-modcacherw' },
    install: 'go mod tidy',
    command: 'go test -vet=off',
    expected: /^ok\s+example.invalid\/calc/m,
  },
  {
    name: 'cargo',
    versionCommand: ['cargo', '--version'],
    files: {
      'Cargo.toml': `[package]\nname = "calc"\nedition = "2024"\n[dependencies]\nitoa = "1"\n[workspace]`,
      'src/lib.rs': '#[test]\nfn adds() { assert_eq!(itoa::Buffer::new().format(2 + 3), "5"); }',
    },
    env: {
      CARGO_HOME: join(DOWNLOADS, 'cargo'),
      RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(CALLER_HOME, '.rustup'),
    },
    install: 'cargo fetch',
    command: 'cargo test --lib',
    expected: /1 passed/,
  },
  {
    name: 'CMake',
    versionCommand: ['cmake', '--version'],
    files: {
      'CMakeLists.txt': `cmake_minimum_required(VERSION 3.20)\nproject(calc C)\nenable_testing()
        add_executable(add add.c)\nadd_test(NAME add COMMAND add)`,
      'add.c': '#include <assert.h>\nint main(void) { assert(2 + 3 == 5); }\n',
    },
    command: 'cmake -B build && cmake --build build && ctest --test-dir build',
    expected: /100% tests passed/,
  },
];

describe("the agent runs a project's tests under { write: ['.'] }", { timeout: 300_000 }, () => {
  test.for(PROJECTS)('$name', async (project, { skip }) => {
    skip(!has(...project.versionCommand), `${project.versionCommand[0]} is not installed`);
    const host = await createHost(() => project.env);
    writeFiles(host.workspace, project.files);
    if (project.install) host.runOnHost(project.install);
    expect(await host.run(project.command)).toEqual({
      exitCode: 0,
      output: expect.stringMatching(project.expected),
    });
  });

  test('Maven, with artifacts from a mirror that the hidden settings name', async ({ skip }) => {
    skip(!has('mvn', '--version'), 'mvn is not installed');
    const host = await createHost(({ home }) => ({ MAVEN_OPTS: `-Duser.home=${home}` }));
    mkdirSync(join(DOWNLOADS, 'maven'), { recursive: true });
    createSymlink(join(host.home, '.m2/repository'), join(DOWNLOADS, 'maven'));
    host.files({
      'home/.m2/settings.xml': `<settings><mirrors><mirror>
        <id>company</id><mirrorOf>*</mirrorOf><url>https://repo.maven.apache.org/maven2</url>
      </mirror></mirrors></settings>`,
      'workspace/pom.xml': POM,
      'workspace/src/test/java/AddTest.java':
        'public class AddTest { @org.junit.Test public void adds() { assert 2 + 3 == 5; } }',
    });
    host.runOnHost('mvn -q test && rm -r target');
    expect(await host.run('mvn -o test')).toEqual({
      exitCode: 0,
      output: expect.stringMatching(/Tests run: 1, Failures: 0.*BUILD SUCCESS/s),
    });
  });
});

test('Maven starts when its global settings hold a password, which stays hidden', async ({
  skip,
}) => {
  skip(!has('mvn', '--version'), 'mvn is not installed');
  const host = await createHost(({ root }) => ({ PATH: prependPath(join(root, 'sdk/shims')) }));
  const installed = join(host.root, 'sdk/installs/maven/3');
  const original = host.runOnHost('mvn --version').match(/Maven home: (.+)/)[1];
  writeScripts(host.root, { 'sdk/shims/mvn': `#!/bin/sh\nexec ${installed}/bin/mvn "$@"\n` });
  mkdirSync(installed, { recursive: true });
  host.runOnHost(`cp -RL ${original}/. ${installed}`);
  host.files({
    'sdk/installs/maven/3/conf/settings.xml':
      '<settings><servers><server><id>a</id><password>canary</password></server></servers></settings>',
    'workspace/pom.xml': POM,
  });
  const { output } = await host.run(`mvn -o validate; cat ${installed}/conf/settings.xml`);
  expect(output).toMatch(/BUILD SUCCESS.*Permission denied/s);
});

test("Go compiles nothing again once `cache` names the host's build cache", async ({ skip }) => {
  skip(!has('go', 'version'), 'go is not installed');
  const host = await createHost(() => ({ GOCACHE: '' }));
  host.files({
    'workspace/go.mod': 'module example.invalid/calc\n',
    'workspace/calc.go': 'package calc\nconst Sum = 2 + 3\n',
  });
  host.runOnHost('go build');
  const cache = [host.runOnHost('go env GOCACHE').trim()];
  const script = 'go build -v';
  expect(await host.run(script)).toEqual({ exitCode: 0, output: 'example.invalid/calc\n' });
  expect(await host.run(script, { grant: { cache } })).toEqual({ exitCode: 0, output: '' });
});
