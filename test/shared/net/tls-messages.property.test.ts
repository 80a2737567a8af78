import { X509Certificate } from 'node:crypto';
import { connect as connectTcp, createServer } from 'node:net';
import { connect } from 'node:tls';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readCertificates } from '../../../shared/input/certificates.ts';
import { startDeadline } from '../../../shared/net/deadline.ts';
import { directRoute } from '../../../shared/net/dial.ts';
import { handshake } from '../../../shared/net/handshake.ts';
import { readServerMessages } from '../../../shared/net/tls-messages.ts';
import { record } from '../../../shared/net/tls-recording.ts';
import { createCa, issue, withNewKey } from '../../lab/pki.ts';
import { listen } from '../../lab/ports.ts';
import { startTlsServer } from '../../lab/workloads/tls-server.ts';

const SEEDED = { seed: 13, numRuns: 200 };
const VERSIONS = ['TLSv1.2', 'TLSv1.3'];
const subjectOf = ({ cert }) => readCertificates(cert)[0].subject;

function vector(size, ...parts) {
  const body = Buffer.concat(parts);
  const length = Buffer.alloc(size);
  length.writeUIntBE(body.length, 0, size);
  return Buffer.concat([length, body]);
}

/** A CertificateRequest of TLS 1.2, in records of the given size. */
function requestInClear(list, recordSize = 16_384) {
  const body = [vector(1, Buffer.from([1, 64])), vector(2, Buffer.from([4, 3])), list];
  const message = Buffer.concat([Buffer.from([13]), vector(3, ...body)]);
  const records = [];
  for (let at = 0; at < message.length; at += recordSize)
    records.push(Buffer.from([22, 3, 3]), vector(2, message.subarray(at, at + recordSize)));
  return Buffer.concat(records);
}
const der = (tag, body) => Buffer.concat([Buffer.from(body.length < 128 ? [tag] : [tag, 0x81]), vector(1, body)]);
const COMMON_NAME = der(6, Buffer.from([85, 4, 3]));
const nameOf = (text) => der(48, der(49, der(48, Buffer.concat([COMMON_NAME, der(12, Buffer.from(text))]))));
const listOf = (names) => vector(2, ...names.map((name) => vector(2, name)));

async function shake(port) {
  const deadline = startDeadline({ timeout: 60_000, remaining: 60_000, clock: Date.now });
  try {
    const route = directRoute({ host: '127.0.0.1', port }, undefined);
    return (await handshake(deadline, route, { name: 'localhost', ca: undefined })).answer;
  } finally {
    deadline.end();
  }
}

describe.each(VERSIONS)('a real server with %s', (maxVersion) => {
  test.each(['request', 'require'])('names its CAs as certificates name them, if it does %s one', async (mode) => {
    const first = await createCa({ commonName: 'kubernetes' });
    const odd = await createCa({ commonName: 'Zürich "CA" <1>; 東京' });
    const certificate = await issue(first, { names: ['localhost'] });
    const clientCas = [first, odd, await withNewKey(first)];
    const server = await startTlsServer({ certificate, maxVersion, clientCertificate: mode, clientCas });
    try {
      expect((await shake(server.port)).clientCas).toEqual(clientCas.map(subjectOf));
      expect(server.clientCertificates()).toEqual([]);
      server.serving.clientCas = [];
      expect((await shake(server.port)).clientCas).toEqual([]);
      server.serving.clientCertificate = 'ignore';
      expect((await shake(server.port)).clientCas).toBeUndefined();
    } finally {
      await server.stop();
    }
  });

  test('cut off or damaged anywhere, its handshake gives the whole list or none, and never throws', async () => {
    const clientCas = [await createCa({ commonName: 'old' }), await createCa({ commonName: 'new' })];
    const certificate = await issue(clientCas[0], { names: ['localhost'] });
    const server = await startTlsServer({ certificate, maxVersion, clientCas });
    const recording = record(connectTcp(server.port, server.host));
    const socket = connect({ socket: recording.stream, rejectUnauthorized: false });
    let secret: Buffer | undefined;
    socket.on('keylog', (line) => {
      const [label, , hex] = line.toString().trim().split(' ');
      if (label === 'SERVER_HANDSHAKE_TRAFFIC_SECRET') secret = Buffer.from(hex, 'hex');
    });
    await new Promise((resolve) => socket.once('secureConnect', resolve));
    const bytes = recording.stop();
    socket.destroy();
    await server.stop();

    const whole = readServerMessages(bytes, secret);
    expect(whole.clientCas).toEqual(['CN=old', 'CN=new']);
    expect(whole.certificates[0]).toEqual(new X509Certificate(certificate.cert).raw);
    const place = fc.nat(bytes.length - 1);
    fc.assert(
      fc.property(place, (end) => {
        expect([undefined, whole.clientCas]).toContainEqual(
          readServerMessages(bytes.subarray(0, end), secret).clientCas,
        );
      }),
      SEEDED,
    );
    fc.assert(
      fc.property(place, fc.integer({ min: 1, max: 255 }), (at, flip) => {
        const damaged = Buffer.from(bytes);
        damaged[at] ^= flip;
        const read = readServerMessages(damaged, secret).clientCas;
        // Only encryption shows that a letter of a name was changed.
        if (secret) expect([undefined, whole.clientCas]).toContainEqual(read);
        else if (Array.isArray(read)) expect(read).toHaveLength(2);
      }),
      SEEDED,
    );
  });
});

test('any list is read back, however records divide it', () => {
  const names = fc.array(fc.stringMatching(/^[a-z][\w@.-]{0,200}$/, { size: 'large' }), { maxLength: 8 });
  fc.assert(
    fc.property(names, fc.integer({ min: 1, max: 400 }), (commonNames, recordSize) => {
      const bytes = requestInClear(listOf(commonNames.map(nameOf)), recordSize);
      expect(readServerMessages(bytes, undefined).clientCas).toEqual(commonNames.map((name) => `CN=${name}`));
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

test('one name that is nonsense makes the list unreadable, and not shorter', () => {
  const nonsense = fc.uint8Array({ maxLength: 60 }).filter(([tag]) => tag !== 0x30);
  fc.assert(
    fc.property(nonsense, (name) => {
      const bytes = requestInClear(listOf([nameOf('good'), Buffer.from(name)]));
      expect(readServerMessages(bytes, undefined).clientCas).toBe('unreadable');
    }),
    SEEDED,
  );
  const endless = requestInClear(listOf(Array(513).fill(nameOf('one'))));
  expect(readServerMessages(endless, undefined).clientCas).toBe('unreadable');
});

test('random bytes never throw, with or without a secret', () => {
  const bytes = fc.uint8Array({ maxLength: 300, size: 'max' }).map((each) => Buffer.from(each));
  fc.assert(
    fc.property(bytes, fc.option(bytes, { nil: undefined }), (noise, secret) => {
      expect(readServerMessages(noise, secret).certificates).toEqual([]);
      expect(readServerMessages(requestInClear(noise), undefined).clientCas).toBeDefined();
    }),
    SEEDED,
  );
});

test('a server that answers with a nonsense request fails that one handshake', async () => {
  const nonsense = requestInClear(Buffer.from('not a list'));
  const listener = await listen(
    createServer((socket) =>
      socket
        .on('error', () => {})
        .resume()
        .end(nonsense),
    ),
  );
  await expect(shake(listener.port)).rejects.toMatchObject({ kind: 'broken' });
  await listener.close();
});
