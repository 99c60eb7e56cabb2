import { getRealPath, readSmallText } from '../../util/paths.ts';
import { hasSecretSetting } from '../scan/credential-files.ts';

/** The files, relative to a prefix, in which a package manager takes a registry's token. */
const SETTINGS_FILES = [
  ...['etc/npmrc', 'lib/node_modules/npm/npmrc', 'etc/pip.conf', 'pip.conf', '.condarc'],
  ...['conf/settings.xml', 'etc/maven/settings.xml', 'etc/uv/uv.toml'],
];
/** Container images keep `CARGO_HOME` under `/usr/local`, which every sandbox shows. */
const CARGO_FILES = ['credentials.toml', 'credentials', 'config.toml'];
/** The sample values in the `settings.xml` that Maven ships. */
const SAMPLE_VALUE =
  />(proxypass|repopwd|\/path\/to\/private\/key|optional; leave empty if not used\.)</g;

/** The real paths of the settings files under `prefixes` and `cargoHome` that hold a credential. */
export function findInstalledCredentials(
  prefixes: readonly string[],
  cargoHome: string | undefined,
): string[] {
  const files = [
    ...prefixes.flatMap((prefix) => SETTINGS_FILES.map((name) => `${prefix}/${name}`)),
    ...(cargoHome ? CARGO_FILES.map((name) => `${cargoHome}/${name}`) : []),
  ].flatMap((path) => getRealPath(path) ?? []);
  return [...new Set(files)].filter((file) =>
    hasSecretSetting(readSmallText(file).replace(SAMPLE_VALUE, '><')),
  );
}
