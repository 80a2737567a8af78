import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { fromDer, readCertificates } from '../../../shared/input/certificates.ts';
import { formatInstant } from '../../../shared/model/time.ts';
import { chain, createCa, issue } from '../../lab/pki.ts';
import { program } from '../../lab/programs.ts';
import { describeRecorded, RECORDED, SAVED_AS, scratch } from './files.ts';
import { outcome } from './fuzz.ts';

const { folder, write } = scratch();
const root = await createCa({ commonName: 'root' });
const middle = await createCa({ commonName: 'middle', issuer: root });
const leaf = await issue(middle, { names: ['API.example.com', '*.apps.example.com', '192.0.2.1'] });
const clean = chain(leaf);
const hashes = (input) => readCertificates(input).map(({ sha256 }) => sha256);
const der = ({ cert }) => Buffer.from(cert.replace(/-----.*-----/g, ''), 'base64');

let binary: string;
beforeAll(async () => {
  binary = await program('openssl');
});
const openssl = (args: string[], input?) => execFileSync(binary, args, { input, cwd: folder, stdio: 'pipe' });

function byOpenssl(pem: string | Buffer) {
  const args = 'x509 -noout -serial -dates -dateopt iso_8601 -fingerprint -sha256'.split(' ');
  const [serial, notBefore, notAfter, sha256] = String(openssl(args, pem))
    .trim()
    .split('\n')
    .map((line) => line.split('=')[1]);
  const instant = (text) =>
    Date.parse(
      text
        .replace(/^ */, '')
        .replace(/^\d+/, (year) => year.padStart(4, '0'))
        .replace(' ', 'T'),
    );
  return {
    serial,
    notBefore: instant(notBefore),
    notAfter: instant(notAfter),
    sha256: sha256.replaceAll(':', '').toLowerCase(),
  };
}

describe('gives the same chain as a clean file', () => {
  const pkcs7 = (form) =>
    openssl([
      'crl2pkcs7',
      '-nocrl',
      '-certfile',
      write('p7.pem', root.cert + leaf.cert + middle.cert),
      '-outform',
      form,
    ]);
  test.each<[string, () => string | Buffer]>([
    ...SAVED_AS.map(([name, save]): [string, () => Buffer] => [name, () => save(clean)]),
    ['comments', () => `# Starts at -----BEGIN CERTIFICATE-----\n${clean}\n# end\n`],
    ['an old certificate commented out', () => root.cert.replace(/^(?=.)/gm, '# ') + clean],
    ['Bag Attributes', () => `Bag Attributes\n    localKeyID: 01 00\nsubject=CN = x\n${clean}`],
    ['openssl x509 -text', () => openssl(['x509', '-text'], leaf.cert) + chain(middle)],
    ['a rule of dashes after it', () => `${clean}--------\n`],
    ['indentation', () => clean.replace(/^/gm, ' \t ')],
    ['files joined without a newline', () => [leaf, middle, root].map(({ cert }) => cert.trim()).join('')],
    ['files joined with a mark each', () => [leaf, middle, root].map(({ cert }) => `\ufeff${cert}`).join('')],
    ['line ends turned into spaces', () => clean.replaceAll('\n', ' ')],
    ['line ends left escaped', () => clean.replaceAll('\n', '\\n')],
    ['the private key first', () => leaf.key + clean],
    ['the chain reversed', () => root.cert + middle.cert + leaf.cert],
    ['a certificate twice', () => middle.cert + clean + leaf.cert],
    ['DER', () => Buffer.concat([root, leaf, middle].map(der))],
    ['a trusted certificate', () => leaf.cert + middle.cert + openssl(['x509', '-addtrust', 'serverAuth'], root.cert)],
    ['PKCS#7 in PEM', () => pkcs7('PEM')],
    ['PKCS#7 in DER', () => pkcs7('DER')],
  ])('%s', (_, input) => expect(hashes(input())).toEqual([leaf.sha256, middle.sha256, root.sha256]));
});

describe('agrees with openssl x509', () => {
  const ec = '-newkey ec -pkeyopt ec_paramgen_curve:P-256';
  test.each([
    ['RSA', '-newkey rsa:1024'],
    ['RSA-PSS', '-newkey rsa-pss -pkeyopt rsa_keygen_bits:1024'],
    ['Ed25519', '-newkey ed25519'],
    ['a zero serial', `${ec} -set_serial 0`],
    ['a negative serial', `${ec} -set_serial -5`],
    ['a serial of 20 bytes', `${ec} -set_serial 0x7f${'ab'.repeat(19)}`],
    ['a serial that starts with a zero byte', `${ec} -set_serial 0x00ff01`],
    ['a serial that starts with a zero digit', `${ec} -set_serial 0x0a01`],
    ['an empty subject', `${ec} -subj /`],
    ['the years 1 and 9999', `${ec} -not_before 00010101000000Z -not_after 99991231235959Z`],
  ])('%s', (_, options) => {
    const pem = openssl(`req -x509 -nodes -keyout key.pem -subj /CN=x ${options}`.split(' '));
    expect(readCertificates(pem)[0]).toMatchObject(byOpenssl(pem));
    const key = openssl(['pkey', '-pubin', '-outform', 'der'], openssl(['x509', '-pubkey', '-noout'], pem));
    expect(readCertificates(pem)[0].keyId).toBe(String(openssl(['dgst', '-sha256', '-r'], key)).slice(0, 64));
  });
});

test('describes the subject and the names', async () => {
  expect(fromDer(der(leaf))).toMatchObject({
    pem: leaf.cert,
    issuer: 'CN=middle',
    dnsNames: ['api.example.com', '*.apps.example.com'],
    isCa: false,
  });
  const odd = await issue(root, { commonName: 'é, O=x\nCN=y', organizations: ['a'], names: ['a, DNS:b'] });
  expect(fromDer(der(odd))).toMatchObject({
    subject: 'O=a, CN=é\\, O=x\\0ACN=y',
    commonName: 'é, O=x\nCN=y',
    dnsNames: ['a, dns:b'],
  });
});

test('of two leaves the first in the file is the leaf', async () => {
  const other = await issue(undefined, { names: ['other'] });
  expect(hashes(root.cert + other.cert + leaf.cert)[0]).toBe(other.sha256);
});

test.each<[string, string | Buffer, RegExp]>([
  ['a last block that is cut off', clean.slice(0, -40), /line \d+ is cut off/],
  ['a cut in the last BEGIN line', `${leaf.cert}-----BEGIN CERT`, /cut off/],
  ['a cut in the middle', leaf.cert.slice(0, 200) + middle.cert, /line 1 is cut off/],
  ['a first block without its start', clean.slice(50), /cut off/],
  ['DER that is cut off', der(leaf).subarray(0, 200), /cut off/],
  ['damaged base64', clean.replace('MII', 'M*I'), /not base64/],
  ['a private key', leaf.key, /^it holds a private key and no certificate$/],
  [
    'a private key under a wrong label',
    leaf.key.replaceAll('PRIVATE KEY', 'CERTIFICATE'),
    /^it is damaged, or is not an X.509 certificate$/,
  ],
  ['base64 of PEM', Buffer.from(clean).toString('base64'), /once too often/],
  ['a password', 'hunter2', /^it holds no certificate in PEM, DER or PKCS#7$/],
  ['nothing', '', /empty/],
])('refuses %s', (_, input, cause) => expect(outcome(() => readCertificates(input))).toMatch(cause));

describeRecorded('recorded certificates', () => {
  test('are read as the reference reads them, with the indented blocks that it skips', () => {
    const certs = join(RECORDED, 'certs');
    const expected = JSON.parse(readFileSync(join(certs, 'expected.json'), 'utf8'));
    for (const name of readdirSync(certs).filter((file) => file.endsWith('.pem'))) {
      const text = readFileSync(join(certs, name), 'utf8');
      const read = readCertificates(text);
      expect(read).toHaveLength(text.split('-----END CERTIFICATE').length - 1);
      expect(read[0]).toMatchObject(byOpenssl(text.replace(/^[ \t]+/gm, '')));
      expect(
        read.map(({ sha256, serial, notBefore, notAfter }) => ({
          sha256,
          serial,
          notBefore: formatInstant(notBefore),
          notAfter: formatInstant(notAfter),
        })),
      ).toEqual(expect.arrayContaining(expected[name]));
    }
  });
});
