import { isIP } from 'node:net';
import { type Certificate, nameMatches } from '../../model/certificate.ts';
import { LIMITS } from '../../model/limits.ts';

export interface Claim {
  /** Names given beside the certificate. With any, those in the certificate do not count. */
  explicit: readonly string[];
  /** Names taken from the certificate. */
  derived: readonly string[];
  /** The ones worth a handshake. The default is all that it claims. */
  wanted?: readonly string[];
}

const HOST_NAME = /^(\*\.)?[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?$/;

function isHostName(name: string): boolean {
  return HOST_NAME.test(name) && !isIP(name);
}

export function namesIn(certificate: Certificate | undefined): string[] {
  const { commonName, dnsNames = [] } = certificate ?? {};
  return [...(commonName && isHostName(commonName) && !commonName.includes('*') ? [commonName] : []), ...dnsNames];
}

/**
 * For each of an apiserver's certificates, in the order of its flags, the names for which it is served.
 * An exact name beats a wildcard, an explicit name beats a derived one, and then the earlier certificate
 * wins. A certificate that wins no name is not stale but unused.
 */
export function namesServed(claims: readonly Claim[], preferred: string): string[][] {
  const lower = (names: readonly string[]): string[] => names.map((name) => name.toLowerCase());
  const claimed = claims.map(({ explicit, derived }) => lower(explicit.length > 0 ? explicit : derived));
  const owner = (pattern: string): number => {
    const has = (index: number): boolean => claimed[index]?.includes(pattern) === true;
    const explicit = claims.findIndex((claim, index) => claim.explicit.length > 0 && has(index));
    return explicit >= 0 ? explicit : claims.findIndex((_, index) => has(index));
  };
  const winner = (name: string): number =>
    owner(name) >= 0 ? owner(name) : owner(`*${name.slice(name.indexOf('.'))}`);

  return claims.map(({ wanted }, index) => {
    const names = lower(wanted ?? claimed[index] ?? []).filter(isHostName);
    const concrete = names.map((name) =>
      name.startsWith('*.')
        ? nameMatches(name, preferred) && winner(preferred) === index
          ? preferred
          : `rotawatch${name.slice(1)}`
        : name,
    );
    return [...new Set(concrete)].filter((name) => winner(name) === index).slice(0, LIMITS.namesForCertificate);
  });
}
