import { randomBytes } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { Dialogue } from './dial.ts';
import { readBytes, startTlsRefused } from './starttls-bytes.ts';

const CAPABILITY = { longPassword: 1, protocol41: 512, ssl: 2048, secureConnection: 32_768, pluginAuth: 524_288 };
/** The first byte of a packet. */
const KIND = { ok: 0, quit: 1, greeting: 10, switchPlugin: 254, error: 255 };
const UTF8 = 33;
const LONGEST_PACKET = 1024;
const MOST_LOGIN_STEPS = 8;
/** With mysql_native_password, MariaDB counts an error if it treats the user as one with a password of the old kind. */
const FIRST_PLUGIN = 'caching_sha2_password';
/** How many zero bytes stand for no password. The other plugins take an empty packet. */
const NO_PASSWORD_LENGTHS = new Map([
  ['sha256_password', 1],
  ['client_ed25519', 64],
  // It counts a wrong signature as an unfinished login, and this ends the login before it asks for one.
  ['parsec', 1],
]);

/**
 * MySQL and MariaDB block a host after `max_connect_errors` connections that end before a login, and only a login that
 * succeeds clears that count. A login that is refused is not counted, so each connection ends with one.
 */
export const MYSQL_DIALOGUE: Dialogue = {
  async beforeTls(stream) {
    const { body: greeting } = await readPacket(stream);
    if (greeting[0] === KIND.error && greeting.length >= 3)
      throw startTlsRefused(`MySQL refused the connection with error ${greeting.readUInt16LE(1)}`);
    // After the server's version come a connection id, a salt and a filler: 13 bytes in all.
    const flagsAt = greeting.indexOf(0) + 14;
    if (greeting[0] !== KIND.greeting || flagsAt + 2 > greeting.length)
      throw startTlsRefused('it did not answer as MySQL does');
    if (greeting.readUInt16LE(flagsAt) & CAPABILITY.ssl) return writePacket(stream, 1, clientHeader(CAPABILITY.ssl));
    await logInAsNobody(stream, 1, clientHeader(0)).catch(() => {});
    throw startTlsRefused('MySQL has TLS turned off');
  },
  afterTls: (socket) => logInAsNobody(socket, 2, clientHeader(CAPABILITY.ssl)),
};

/** The name is new each time, since connection control delays a name that fails often, and holds a connection meanwhile. */
async function logInAsNobody(stream: Duplex, firstSequence: number, header: Buffer): Promise<void> {
  const user = `rotawatch-${randomBytes(6).toString('hex')}`;
  writePacket(stream, firstSequence, Buffer.concat([header, Buffer.from(`${user}\0\0${FIRST_PLUGIN}\0`)]));
  for (let step = 0; step < MOST_LOGIN_STEPS; step++) {
    const { sequence, body } = await readPacket(stream);
    if (body[0] === KIND.error) return;
    // An anonymous account with no password lets anyone in.
    if (body[0] === KIND.ok) return writePacket(stream, 0, Buffer.of(KIND.quit));
    const plugin = body[0] === KIND.switchPlugin ? body.toString('latin1', 1, body.indexOf(0)) : '';
    writePacket(stream, sequence + 1, Buffer.alloc(NO_PASSWORD_LENGTHS.get(plugin) ?? 0));
  }
}

/** By itself it asks for TLS. A login starts with it too. */
function clientHeader(tlsFlag: number): Buffer {
  const { longPassword, protocol41, secureConnection, pluginAuth } = CAPABILITY;
  const header = Buffer.alloc(32);
  header.writeUInt32LE(longPassword | protocol41 | secureConnection | pluginAuth | tlsFlag, 0);
  header.writeUInt32LE(2 ** 24, 4);
  header.writeUInt8(UTF8, 8);
  return header;
}

async function readPacket(stream: Duplex): Promise<{ sequence: number; body: Buffer }> {
  const header = await readBytes(stream, 4);
  const length = header.readUIntLE(0, 3);
  if (length >= LONGEST_PACKET) throw startTlsRefused('it did not answer as MySQL does');
  return { sequence: header.readUInt8(3), body: length > 0 ? await readBytes(stream, length) : Buffer.alloc(0) };
}

function writePacket(stream: Duplex, sequence: number, body: Buffer): void {
  stream.write(Buffer.concat([Buffer.of(body.length, 0, 0, sequence), body]));
}
