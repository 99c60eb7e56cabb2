/** The SOCKS side of the proxy: the `CONNECT` command of RFC 1928, without authentication. */
import type { Socket } from 'node:net';
import { BlockedHostError } from './host-policy.ts';
import { type Connect, joinSockets } from './tunnel.ts';

const VERSION = 5;
const NO_AUTHENTICATION = 0;
const CONNECT_COMMAND = 1;
const ADDRESS_TYPES = { ipv4: 1, name: 3, ipv6: 4 };
const REPLY_CODES = { succeeded: 0, failed: 1, notAllowed: 2 };

const encodeReply = (code: number): Buffer =>
  Buffer.from([VERSION, code, 0, ADDRESS_TYPES.ipv4, 0, 0, 0, 0, 0, 0]);

/** Serves one connection from the sandbox. */
export async function serveSocks(client: Socket, connect: Connect): Promise<void> {
  try {
    const [version, methodCount = 0] = await readBytes(client, 2);
    if (version !== VERSION) throw new Error('The proxy supports only SOCKS 5.');
    await readBytes(client, methodCount);
    client.write(Buffer.from([VERSION, NO_AUTHENTICATION]));

    const [, command, , addressType] = await readBytes(client, 4);
    const host = await readHost(client, addressType);
    const port = (await readBytes(client, 2)).readUInt16BE();
    if (command !== CONNECT_COMMAND) throw new Error('The proxy supports only CONNECT.');
    const upstream = await connect(host, port, client);
    client.write(encodeReply(REPLY_CODES.succeeded));
    joinSockets(client, upstream);
  } catch (error) {
    const code = error instanceof BlockedHostError ? REPLY_CODES.notAllowed : REPLY_CODES.failed;
    client.resume().end(encodeReply(code));
  }
}

async function readHost(client: Socket, addressType: number | undefined): Promise<string> {
  if (addressType === ADDRESS_TYPES.ipv4) return (await readBytes(client, 4)).join('.');
  if (addressType === ADDRESS_TYPES.ipv6) {
    return (await readBytes(client, 16)).toString('hex').replace(/.{4}(?!$)/g, '$&:');
  }
  if (addressType !== ADDRESS_TYPES.name) throw new Error('Unknown SOCKS address type.');
  const [length = 0] = await readBytes(client, 1);
  return (await readBytes(client, length)).toString('latin1');
}

function readBytes(client: Socket, count: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const tryRead = (): void => {
      const bytes: Buffer | null = count === 0 ? Buffer.alloc(0) : client.read(count);
      if (!bytes && client.readable) return;
      client.off('readable', tryRead).off('end', tryRead).off('close', tryRead);
      if (bytes?.length === count) resolve(bytes);
      else reject(new Error('The SOCKS request is truncated.'));
    };
    client.on('readable', tryRead).on('end', tryRead).on('close', tryRead);
    tryRead();
  });
}
