import { createPrivateKey, createPublicKey } from 'node:crypto';
import QuickLRU from 'quick-lru';
import type { Certificate } from '../model/certificate.ts';
import type { KeyFault } from '../model/observation.ts';
import { keyIdOf, sha256Of } from './x509.ts';

/** The id of the public key, by a digest of the private one. Neither gives the private key away. */
const keyIds = new QuickLRU<string, string>({ maxSize: 4096 });

/** What is wrong with a certificate's private key, if anything can be told. Nothing else of the key is returned. */
export function keyFaultOf(leaf: Certificate, key: Buffer): KeyFault | undefined {
  // Only the server has the passphrase.
  if (key.includes('ENCRYPTED')) return undefined;
  const digest = sha256Of(key);
  const keyId = keyIds.get(digest) ?? publicKeyId(key);
  if (!keyId) return 'unreadable';
  keyIds.set(digest, keyId);
  return keyId === leaf.keyId ? undefined : 'mismatch';
}

function publicKeyId(key: Buffer): string | undefined {
  try {
    return keyIdOf(createPublicKey(createPrivateKey(key)));
  } catch {
    return undefined;
  }
}
