/** The credential files that common tools leave in a checkout. */
import { basename, dirname } from 'node:path';

const ENV_FILE = /^(\.env([._-].+|rc(\..+)?)?|.+\.env|\.dev\.vars(\..+)?|\.flaskenv|\.renviron)$/i;
/** What an editor, a merge tool or a user adds to the name of a copy. */
const BACKUP_AFFIX = /^#|([~#]|\.(bak|backup|old|orig|save))$/gi;
/** Translations, where `auth.json` has a `password` key. */
const LOCALE_DIRECTORY = /\/(locales?|i18n|lang|translations)(\/[\w-]+)?$/;
/** Templates, and source files such as `.env.d.ts` that only describe environment variables. */
const TEMPLATE = /(^|[._-])(example|sample|template|dist)(\.env|\.tfvars)?$|\.(d\.ts|pub)$/i;

/** Files that exist to hold a secret. */
const SECRET_FILE = new RegExp(
  `^(${[
    '[._]netrc|\\.git-credentials|\\.pgpass|\\.vault-token|\\.vault[_-]pass(word)?(\\.txt)?',
    '\\.htpasswd|\\.s3cfg|\\.boto|\\.dockercfg|\\.secrets|\\.?secrets\\.toml|local\\.settings\\.json',
    'gha-creds-.*\\.json|client_secret.*\\.json|credentials\\.tfrc\\.json|master\\.key',
    '(cypress|.*\\.private)\\.env\\.json|kaggle\\.json|token\\.pickle|\\.token|\\.mylogin\\.cnf',
    '.*(accesskeys|_credentials)\\.csv|(.*\\.)?tfplan|.*\\.publishsettings',
    '.*\\.tfstate(\\.\\d+)?(\\.backup)?|.*\\.(p12|pfx|jks|keystore|ppk|kdbx)',
  ].join('|')})$`,
  'i',
);

/** By the name of a tool's directory, the files in it that may hold a secret. */
const TOOL_FILES = new Map([
  ['.aws', /^(credentials|config)$/],
  ['.ssh', /./],
  ['.kube', /^config$/],
  ['.docker', /^config\.json$/],
  ['.bundle', /^config$/],
  ['.cargo', /^(credentials|config)(\.toml)?$/],
  ['.gem', /^credentials$/],
  ['.azure', /\.json$/],
  ['gh', /^hosts\.yml$/],
]);

/** The same for directories that are granted for other reasons than their credentials. */
const PROJECT_TOOL_FILE =
  /\/(\.(claude|codex|cursor|gemini|vscode|zed)\/(settings|config|launch|sftp)\.(json|toml)|\.dvc\/config(\.local)?|\.hg\/hgrc)$/;
/** Directories that hold only secrets: environment files by stage, and a browser's saved sessions. */
const SECRET_DIRECTORY = /\/\.(envs(\/[^/]+)?|secrets|auth)$/;

/** Files that hold settings, and sometimes a token beside them. */
const SETTINGS_FILE = new RegExp(
  `^(${[
    '\\.npmrc|\\.yarnrc(\\.yml)?|\\.?bunfig\\.toml|\\.pypirc|pip\\.(conf|ini)|\\.condarc|uv\\.toml',
    'nuget\\.config|settings\\.xml|(gradle|local|key|keystore|sentry)\\.properties|\\.sentryclirc',
    '\\.terraformrc|.*\\.tfvars(\\.json)?|(.*\\.)?kubeconfig(\\.ya?ml)?|\\.my\\.cnf|rclone\\.conf',
    '\\.?(auth|credentials|token|secrets|mcp)\\.(json|ya?ml)|application_default_credentials\\.json',
    'settings\\.local\\.json|\\.databrickscfg|\\.gitconfig|\\.pg_service\\.conf|wg\\d+\\.conf',
    '\\.?mise\\.local\\.toml|appsettings\\..+\\.json|(docker-)?compose\\.override\\.ya?ml|profiles\\.yml',
    'wp-config\\.php|local_settings\\.py|\\.aider\\.conf\\.yml|opencode\\.jsonc?',
  ].join('|')})$`,
  'i',
);

/** Files that may be a private key or a cloud service account's key. */
const KEY_FILE =
  /\.(pem|key|p8|asc|ovpn)$|keys?\.txt$|^id_[^.]*$|^[^.]*(key|_rsa|_dsa|_ecdsa|_ed25519)[^.]*$|(key|credential|secret|account|adminsdk|gcp|gcloud|google|firebase).*\.json$|(^|[._-])(sa|[0-9a-f]{12})\.json$/i;

const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY|AGE-SECRET-KEY-1|^[0-9a-f]{32,128}\s*$(?![\s\S])/;
/** A value that is no reference such as `${NPM_TOKEN}`, `%TOKEN%` or `<token>`, and no flag. */
const LITERAL = `(?!(true|false|null|bearer +\\$)\\b|bearer +\\$)[^\\s"'$%<{\\[,]`;
const SECRET_SETTING = new RegExp(
  [
    `(token|passw(or)?d|passphrase|secret|_auth|"auth|authident|authorization|(api|access|secret|private)[_-]?key|key-data)["']?[ \\t]*[=:>][ \\t]*["']?${LITERAL}`,
    `password', *'${LITERAL}`,
    `password"[ \\t]+value="${LITERAL}`,
    `://[^\\s/@:]*:${LITERAL}[^\\s/@]{0,500}@`,
    '^BUNDLE_(?=\\w*__)\\w{1,200}: "?[^\\s:"]+:[^/\\s]',
    '^[ \\t]*"?[^\\s"]*:_authToken"? +"?\\w',
    '"(github|gitlab)-(oauth|token)"',
  ].join('|'),
  'im',
);

/** Whether the file with this name holds environment variables. */
export function isEnvFile(name: string): boolean {
  return ENV_FILE.test(name);
}

/** Whether `path` is a directory, such as `.aws`, that is granted for the credentials in it. */
export function isToolDirectory(path: string): boolean {
  const name = basename(path);
  return (name.startsWith('.') && TOOL_FILES.has(name)) || SECRET_DIRECTORY.test(path);
}

/** Whether the file may hold a credential, going by its name and its directory's. */
export function isCredentialCandidate(directory: string, fileName: string): boolean {
  const name = fileName.replace(BACKUP_AFFIX, '');
  const matches =
    isSecretFile(directory, name) || isSettingsFile(directory, name) || KEY_FILE.test(name);
  return matches && !TEMPLATE.test(name);
}

/** Whether the candidate at `path` holds one. `readText` gives `undefined` if it cannot be read. */
export function holdsCredential(path: string, readText: () => string | undefined): boolean {
  const name = basename(path).replace(BACKUP_AFFIX, '');
  if (isSecretFile(dirname(path), name)) return true;
  const text = readText();
  const isSettings = isSettingsFile(dirname(path), name);
  if (text === undefined) return isSettings || /\.(pem|key)$/i.test(name);
  return PRIVATE_KEY.test(text) || (isSettings && SECRET_SETTING.test(text));
}

/** Whether the text of a settings file holds a token or a password. */
export function hasSecretSetting(text: string): boolean {
  return SECRET_SETTING.test(text);
}

const isSecretFile = (directory: string, name: string): boolean =>
  ENV_FILE.test(name) || SECRET_FILE.test(name) || SECRET_DIRECTORY.test(directory);

const isSettingsFile = (directory: string, name: string): boolean =>
  SETTINGS_FILE.test(name)
    ? !LOCALE_DIRECTORY.test(directory)
    : isToolFile(directory, name) || PROJECT_TOOL_FILE.test(`${directory}/${name}`);

const isToolFile = (directory: string, name: string): boolean =>
  TOOL_FILES.get(directory.slice(directory.lastIndexOf('/') + 1))?.test(name) ?? false;
