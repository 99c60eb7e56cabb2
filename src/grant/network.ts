import { isIPv6 } from 'node:net';

/** The proxy's ports on the sandbox's own loopback, above the range of ephemeral ports. */
export const PROXY_PORTS = { http: 61080, socks: 61081 };

const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '::1'];
const LOOPBACK_PATTERN = /^(localhost|127\.[\d.]+|::1)$/i;

/** The environment variables that send programs to the proxy. Off Linux, Codex sets its own. */
export function getProxyEnvironment(
  hosts: readonly string[],
  baseEnv: Readonly<Record<string, string>>,
): Record<string, string> {
  if (hosts.length === 0 || process.platform !== 'linux') return {};
  // Tests reach the servers that they start, unless the grant means the host's loopback.
  const direct = hosts.some((host) => LOOPBACK_PATTERN.test(host)) ? [] : LOOPBACK_HOSTS;
  const httpProxy = `http://127.0.0.1:${PROXY_PORTS.http}`;
  const standard = Object.entries({
    http_proxy: httpProxy,
    https_proxy: httpProxy,
    all_proxy: `socks5h://127.0.0.1:${PROXY_PORTS.socks}`,
    no_proxy: direct.join(','),
  }).flatMap(([name, value]) => [name, name.toUpperCase()].map((spelling) => [spelling, value]));
  // Java ignores those, and Maven ignores Java's properties unless it is told otherwise.
  const javaOptions = [
    ...['http', 'https'].map(
      (scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${PROXY_PORTS.http}`,
    ),
    ...(direct.length === 0 ? ['-Dhttp.nonProxyHosts='] : []),
    '-Daether.connector.http.useSystemProperties=true',
  ];
  return {
    ...Object.fromEntries(standard),
    NODE_USE_ENV_PROXY: '1',
    JAVA_TOOL_OPTIONS: [baseEnv.JAVA_TOOL_OPTIONS ?? [], javaOptions].flat().join(' '),
  };
}

/** The canonical spelling of a name or an address, or `undefined` if `host` is neither. */
export function normalizeHost(host: string): string | undefined {
  const bare = host.replace(/^\[(.*)\]$/, '$1');
  if (isIPv6(bare)) return URL.parse(`http://[${bare}]`)?.hostname.slice(1, -1);
  if (!/^[\w.-]{1,254}$/.test(bare)) return undefined;
  return URL.parse(`http://${bare}`)?.hostname.replace(/\.$/, '');
}

/** `*.example.com` covers the subdomains, and `**.example.com` also the domain itself. */
export function matchesHost(host: string, patterns: readonly string[]): boolean {
  return patterns.some((pattern) => {
    const [, wildcard = '', name = ''] = /^(?:(\*\*?)\.)?(.*)$/.exec(pattern) ?? [];
    const domain = normalizeHost(name);
    if (domain === undefined) return false;
    return (
      (wildcard !== '*' && host === domain) || (wildcard !== '' && host.endsWith(`.${domain}`))
    );
  });
}
