import { type KeyObject, X509Certificate } from 'node:crypto';
import QuickLRU from 'quick-lru';
import type { Certificate } from '../model/certificate.ts';
import { UNKNOWN_KEY_TYPE } from './x509.ts';

/** Checking a signature means parsing both certificates, and the answer never changes. */
const checked = new QuickLRU<string, boolean>({ maxSize: 16_384 });

/** Whether the issuer has the name that the certificate gives, and its key made the signature. */
export function isSignedBy(certificate: Certificate, issuer: Certificate): boolean {
  if (certificate.issuer !== issuer.subject || issuer.keyType === UNKNOWN_KEY_TYPE) return false;
  const key = certificate.sha256 + issuer.keyId;
  const signed = checked.get(key) ?? new X509Certificate(certificate.pem).verify(keyOf(issuer));
  checked.set(key, signed);
  return signed;
}

/** Whether a chain passes through CAs to one of these. Dates and usages play no part. */
export function leadsTo([leaf, ...sent]: readonly Certificate[], cas: readonly Certificate[]): boolean {
  const reached = new Set(leaf ? [leaf] : []);
  for (const certificate of reached)
    for (const issuer of sent) if (issuer.isCa && isSignedBy(certificate, issuer)) reached.add(issuer);
  return [...reached].some((certificate) => cas.some((ca) => isSignedBy(certificate, ca)));
}

const keys = new QuickLRU<string, KeyObject>({ maxSize: 64 });

function keyOf({ keyId, pem }: Certificate): KeyObject {
  const key = keys.get(keyId) ?? new X509Certificate(pem).publicKey;
  keys.set(keyId, key);
  return key;
}
