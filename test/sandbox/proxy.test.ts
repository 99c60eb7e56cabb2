import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer as createTlsServer } from 'node:https';
import { connect, createServer, Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { matchesHost, normalizeHost } from '../../src/grant/network.ts';
import { classifyAddress, isAddressAllowed } from '../../src/sandbox/proxy/host-policy.ts';
import { createHttpProxy } from '../../src/sandbox/proxy/http-proxy.ts';
import { serveSocks } from '../../src/sandbox/proxy/socks-proxy.ts';
import { createConnector } from '../../src/sandbox/proxy/tunnel.ts';
import { createFixture, get, has, listener } from '../access/fixture.ts';

// Every name resolves to the loopback address, so no test can reach another host.
const lookups = vi.hoisted(() => []);
vi.mock('node:dns/promises', () => ({
  async lookup(host) {
    lookups.push(host);
    return [{ address: '127.0.0.1', family: 4 }];
  },
}));

describe('classification, with no connection', () => {
  test.each([
    ...['127.0.0.1', '127.9.9.9', '0.0.0.0', '::1', '::', '::ffff:127.0.0.1'].map((address) => [
      address,
      'loopback',
    ]),
    ...['169.254.0.7', '::ffff:169.254.0.7', 'fe80::7'].map((address) => [address, 'link-local']),
    ...['192.0.2.1', '2001:db8::1'].map((address) => [address, undefined]),
  ])('%s is %s', (address, kind) => {
    expect(classifyAddress(address)).toBe(kind);
    expect(isAddressAllowed(address, ['app.test', '*.localhost'])).toBe(kind === undefined);
    expect(isAddressAllowed(address, ['localhost'])).toBe(kind !== 'link-local');
    expect(isAddressAllowed(address, [address])).toBe(true);
  });

  test('a link-local address with a zone is not allowed', () => {
    expect(isAddressAllowed('fe80::7%eth0', ['app.test', 'localhost'])).toBe(false);
    expect(isAddressAllowed('2001:db8::1', ['app.test'])).toBe(true);
  });

  test.each([
    ['A.Test.', 'a.test', true],
    ['x.a.test', 'a.test', false],
    ['x.y.a.test', '*.a.test', true],
    ['a.test', '*.a.test', false],
    ['a.test', '**.a.test', true],
    ['xa.test', '**.a.test', false],
    ['0x7f.1', '127.0.0.1', true],
    ['[0:0::1]', '::1', true],
  ])('%s matches %s: %s', (host, pattern, expected) => {
    expect(matchesHost(normalizeHost(host), [pattern])).toBe(expected);
  });

  test('no text around a granted name makes it match as another host', async () => {
    const affix = fc.string({ unit: fc.constantFrom(...'a.@/\\:#%[] \0\n。') });
    await fc.assert(
      fc.property(affix, affix, (prefix, suffix) => {
        const host = normalizeHost(`${prefix}b.test${suffix}`);
        if (host && matchesHost(host, ['*.b.test'])) expect(host).toMatch(/^[a.]*\.b\.test$/);
      }),
      { numRuns: 2000 },
    );
  });
});

const REQUEST = 'GET / HTTP/1.0\r\n\r\n';
const ENCODERS = {
  http: (host, port) => `GET http://${host}:${port}/ HTTP/1.0\r\n\r\n`,
  connect: (host, port) => `CONNECT ${host}:${port} HTTP/1.1\r\n\r\n${REQUEST}`,
  socks: (host, port) =>
    Buffer.from([
      5,
      1,
      0,
      5,
      1,
      0,
      3,
      host.length,
      ...Buffer.from(host),
      port >> 8,
      port & 255,
      ...Buffer.from(REQUEST),
    ]),
};

describe.each(Object.keys(ENCODERS))('the %s proxy', (protocol) => {
  async function startProxy(patterns) {
    const blockedHosts = [];
    const connector = createConnector(patterns, (host) => blockedHosts.push(host));
    const serve =
      protocol === 'socks' ? (client) => serveSocks(client, connector) : createHttpProxy(connector);
    const server = createServer({ allowHalfOpen: true }, (client) =>
      serve(client.on('error', () => {})),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const send = (bytes, method = 'write') => {
      const client = connect(server.address().port, '127.0.0.1');
      client[method](bytes);
      return text(client).catch(() => '');
    };
    return { send, blockedHosts };
  }

  test.each([
    [['app.test'], false],
    [['*.test'], false],
    [['localhost'], false],
    [['app.test', 'localhost'], true],
    [['app.test', '127.0.0.1'], true],
  ])('under %j reaches a name that resolves to loopback: %s', async (patterns, isReached) => {
    const [host, proxy] = await Promise.all([listener(), startProxy(patterns)]);
    const reply = await proxy.send(ENCODERS[protocol]('app.test', host.port));
    expect(reply.includes('from the host')).toBe(isReached);
    expect([host.hits.length, proxy.blockedHosts]).toEqual(isReached ? [1, []] : [0, ['app.test']]);
  });

  test('looks up no name that is not granted, and survives malformed requests', async () => {
    const proxy = await startProxy([]);
    const valid = Buffer.from(ENCODERS[protocol]('data.test', 80));
    lookups.length = 0;
    await fc.assert(
      fc.asyncProperty(fc.nat(valid.length), fc.uint8Array(), async (end, junk) => {
        await proxy.send(Buffer.concat([valid.subarray(0, end), junk]), 'end');
      }),
    );
    await proxy.send(valid);
    expect(proxy.blockedHosts.at(-1)).toBe('data.test');
    expect(lookups).toEqual([]);
  });
});

test('pipelined requests on one connection open one connection to the host', async () => {
  const host = await listener();
  const connector = vi.fn(createConnector(['localhost'], () => {}));
  const server = createServer(createHttpProxy(connector));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const client = connect(server.address().port, '127.0.0.1');
  client.write(`GET http://localhost:${host.port}/ HTTP/1.1\r\nHost: localhost\r\n\r\n`.repeat(50));
  expect(await text(client)).toContain('from the host');
  expect(connector).toHaveBeenCalledTimes(1);
});

test('a queued lookup is skipped once its client is destroyed', async () => {
  const connector = createConnector(['*.test'], () => {});
  const countLookups = async (shouldDisconnect) => {
    lookups.length = 0;
    const clients = Array.from({ length: 100 }, () => new Socket());
    const attempts = clients.map((client, index) => connector(`${index}.test`, 80, client));
    if (shouldDisconnect) for (const client of clients) client.destroy();
    await Promise.allSettled(attempts);
    return lookups.length;
  };
  expect(await countLookups(true)).toBeLessThanOrEqual(2);
  expect(await countLookups(false)).toBe(100);
});

describe('in a thread', () => {
  test('each blocked host gives one notice', async () => {
    const [fixture, host] = await Promise.all([createFixture(), listener()]);
    const thread = await fixture.start({ grant: { network: ['127.0.0.2'] } });
    const steps = [host.url, host.url, `http://localhost:${host.port}/`].map((url) =>
      get(url, 'proxy'),
    );
    const { notices } = await fixture.obey(thread, ...steps);
    expect(notices).toEqual(
      ['127.0.0.1', 'localhost'].map((name) => ({
        code: 'host_blocked',
        message: expect.stringContaining(name),
      })),
    );
    expect((await thread.exec(['sh', '-c', steps[0]])).notices).toEqual([notices[0]]);
    expect(host.hits).toEqual([]);
    expect(fixture.model.lastRequest.texts('developer').join()).toContain('these hosts: 127.0.0.2');
  });

  test('Node reaches a granted host whose certificate NODE_EXTRA_CA_CERTS names', async ({
    skip,
  }) => {
    skip(!has('openssl', 'version'), 'openssl is not installed');
    const fixture = await createFixture({
      env: ({ root }) => ({ NODE_EXTRA_CA_CERTS: join(root, 'outside/cert.pem') }),
    });
    const args =
      'req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=DNS:localhost';
    execFileSync('openssl', args.split(' '), { cwd: fixture.outside, stdio: 'pipe' });
    const [key, cert] = ['key', 'cert'].map((name) => fixture.read(`outside/${name}.pem`));
    const server = createTlsServer({ key, cert }, (_, response) => response.end('over TLS'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());

    const thread = await fixture.start({ grant: { network: ['localhost'] } });
    const script = `console.log(await (await fetch('https://localhost:${server.address().port}')).text())`;
    expect((await thread.exec(['node', '-e', script])).stdout).toBe('over TLS\n');
    expect((await thread.exec(['cat', '../outside/key.pem'])).exitCode).toBe(1);
  });

  test('Java reaches a granted host', async ({ skip }) => {
    skip(!has('javac', '-version'), 'no JDK is installed');
    const [fixture, host] = await Promise.all([createFixture(), listener()]);
    fixture.files({
      'workspace/Get.java': `class Get { public static void main(String[] args) throws Exception {
        java.nio.file.Files.createTempFile("a", "b");
        java.net.URI.create(args[0]).toURL().openStream().transferTo(System.out); } }`,
    });
    const thread = await fixture.start({ grant: { network: ['127.0.0.1'] } });
    expect((await thread.exec(['java', 'Get.java', host.url])).stdout).toBe('from the host');
  });
});
