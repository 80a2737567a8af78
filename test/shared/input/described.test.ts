import { X509Certificate } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { fromDer } from '../../../shared/input/certificates.ts';
import { describedIn } from '../../../shared/input/described.ts';
import { describeCertificate } from '../../../shared/input/x509.ts';
import { shortFingerprint } from '../../../shared/model/certificate.ts';
import { issue } from '../../lab/pki.ts';

/** A certificate that this process has not read. Its cached subject differs from its own, which shows what was used. */
async function cached(changes: object = {}) {
  const { cert } = await issue(undefined, { commonName: 'parsed' });
  const { pem: _, ...facts } = describeCertificate(cert);
  const kept = { ...facts, subject: 'CN=cached', signer: facts.keyId, ...changes };
  const described = describedIn({ replies: {}, certificates: { [shortFingerprint(facts)]: kept } });
  return { cert, facts, der: new X509Certificate(cert).raw, described };
}

test('a cached certificate is not parsed again, and what one cluster cached reaches no other', async () => {
  const { cert, facts, der, described } = await cached();
  expect(fromDer(der, described)).toEqual({ ...facts, subject: 'CN=cached', pem: cert });
  expect(fromDer(der).subject).toBe('CN=parsed');
});

test.each([
  ['an earlier release cached without its signature algorithm', { signatureAlgorithm: undefined }],
  ['shares only its short fingerprint with a cached one', { sha256: '0'.repeat(64) }],
])('a certificate that %s is parsed', async (_, changes) => {
  const { der, described } = await cached(changes);
  expect(fromDer(der, described)).toMatchObject({ subject: 'CN=parsed', signatureAlgorithm: 'SHA256-ECDSA' });
});
