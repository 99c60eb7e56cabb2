import { join, relative } from 'node:path';
import { isAutoLoadedPath } from '../grant/scan/auto-loaded.ts';
import { splitWords } from '../util/lines.ts';
import { decodePath, isWithin } from '../util/paths.ts';
import { readSymlink, tracePath } from '../util/trace-path.ts';
import type { Checkout } from './git.ts';
import type { Change, ChangedFile } from './types.ts';

const CI_CONFIGURATION = splitWords(
  `.github .gitlab .gitlab-ci.yml .gitea .forgejo .circleci .buildkite .ci .travis.yml .drone.yml
  .cirrus.yml .cirrus.star .semaphore .teamcity .tekton .woodpecker .woodpecker.yml .builds
  .build.yml appveyor.yml .appveyor.yml azure-pipelines.yml .azure-pipelines
  bitbucket-pipelines.yml cloudbuild.yml buildspec.yml jenkinsfile action.yml codeowners
  .mergify.yml renovate.json renovate.json5 .renovaterc .renovaterc.json .renovaterc.json5`,
);
const GIT_CONFIGURATION = ['.git', '.gitmodules', '.gitattributes', '.lfsconfig', '.githooks'];

/** In lower case, with `.yml` also for `.yaml`. Each counts at any depth, with all that is in it. */
const NAMES = new Set([...CI_CONFIGURATION, ...GIT_CONFIGURATION, '.envrc']);

/** Whether `path`, relative to the repository's root, configures automation or instructs an agent. */
function hasProtectedName(path: string): boolean {
  // Windows drops trailing dots and spaces, macOS some invisible characters, and both ignore case.
  const names = path
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .toUpperCase()
    .toLowerCase()
    .split(/[/\\]/)
    .map((name) => name.replace(/(?<![. ])[. ]+$/, ''));
  // With a `HEAD`, git takes a directory for a bare repository, and runs what its `config` names.
  if (path.split('/').at(-1) === 'HEAD') return true;
  return (
    isAutoLoadedPath(names.join('/')) ||
    names.some((name) => NAMES.has(name.replace(/\.yaml$/, '.yml')))
  );
}

/**
 * The public form of `changes`. `isSensitive` tells which absolute paths this checkout makes
 * special, such as a secret or the directory that `core.hooksPath` names.
 */
export function describeChanges(
  changes: readonly Change[],
  { workspace, root }: Checkout,
  isSensitive: (path: string) => boolean,
): ChangedFile[] {
  const states = new Map(changes.map(({ path, after }) => [join(workspace, path), after]));
  const readChangedSymlink = (path: string): string | undefined => {
    if (!states.has(path)) return readSymlink(path);
    const state = states.get(path);
    return state?.mode === '120000' ? decodePath(state.content) : undefined;
  };
  const isProtectedPath = (path: string): boolean =>
    hasProtectedName(relative(root, path)) || isSensitive(path);

  const isUnsafeSymlink = (path: string): boolean => {
    const { symlinks, realPath } = tracePath(path, readChangedSymlink);
    // An absolute target leaves the workspace in every other clone.
    const isAbsolute = symlinks.some(([, target]) => target.startsWith('/'));
    return isAbsolute || !isWithin(realPath, workspace) || isProtectedPath(realPath);
  };

  return changes.map(({ path, before, after }) => {
    const absolutePath = join(workspace, path);
    return {
      path,
      status: !before ? 'added' : after ? 'modified' : 'deleted',
      isProtected:
        isProtectedPath(absolutePath) ||
        (after?.mode === '120000' && isUnsafeSymlink(absolutePath)),
    };
  });
}
