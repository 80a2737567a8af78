import QuickLRU from 'quick-lru';
import { sha256Of } from '../input/x509.ts';
import { type Instant, MINUTE } from '../model/time.ts';
import type { Credential } from './access.ts';

/** A credential that a plugin or an identity provider gave, and will give again. */
export interface IssuedCredential {
  token?: string | undefined;
  client?: Credential['client'];
  expiresAt?: Instant | undefined;
}

export type Issuer = (signal: AbortSignal) => Promise<IssuedCredential>;

const kept = new QuickLRU<string, IssuedCredential>({ maxSize: 5000 });

/**
 * Asks once for all the requests of a check, and keeps the answer for later checks until just before it expires.
 * One with no expiry serves a single check. `identity` must tell both the user and the cluster from any other.
 */
export function untilExpiry(identity: unknown, issue: Issuer): Issuer {
  const key = sha256Of(JSON.stringify(identity));
  let current: Promise<IssuedCredential> | undefined;
  let renewAt = Number.POSITIVE_INFINITY;

  async function obtain(signal: AbortSignal): Promise<IssuedCredential> {
    const earlier = kept.get(key);
    const issued = earlier?.expiresAt && earlier.expiresAt > Date.now() + MINUTE ? earlier : await issue(signal);
    kept.delete(key);
    if (issued.expiresAt) kept.set(key, issued);
    renewAt = issued.expiresAt ?? Number.POSITIVE_INFINITY;
    return issued;
  }

  return (signal) => {
    if (!current || Date.now() >= renewAt) {
      renewAt = Number.POSITIVE_INFINITY;
      current = obtain(signal).catch((error) => {
        current = undefined;
        throw error;
      });
    }
    return current;
  };
}

/** The dates that a JSON Web Token states. Other tokens have none. */
export function tokenDates(token: string): { notBefore?: number; notAfter?: number } {
  try {
    const { iat, nbf, exp } = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    const instant = (seconds: unknown): number | undefined =>
      typeof seconds === 'number' && seconds > 0 && seconds < 1e12 ? seconds * 1000 : undefined;
    return { notBefore: instant(iat ?? nbf), notAfter: instant(exp) };
  } catch {
    return {};
  }
}
