import type { Certificate, Chain } from '../model/certificate.ts';
import type { Observation } from '../model/observation.ts';
import type { Instant } from '../model/time.ts';

type Signers = Observation['signers'];

/** By name and by key, as clients do. Old and new CAs often share a name. */
export function isIssuedBy(signers: Signers, certificate: Certificate, issuer: Certificate): boolean {
  return certificate.issuer === issuer.subject && signers[certificate.sha256] === issuer.keyId;
}

export function isSelfSigned(signers: Signers, certificate: Certificate): boolean {
  return isIssuedBy(signers, certificate, certificate);
}

/** The certificates of a chain that some client's path could pass through. A root is none: clients use their own. */
export function intermediatesOf(signers: Signers, [leaf, ...rest]: Chain): Certificate[] {
  if (rest.length === 0) return [];
  const reached = new Map([[leaf.sha256, leaf]]);
  for (const certificate of reached.values()) {
    for (const issuer of rest)
      if (issuer.isCa && isIssuedBy(signers, certificate, issuer) && !isSelfSigned(signers, issuer))
        reached.set(issuer.sha256, issuer);
  }
  return [...reached.values()].slice(1);
}

export interface Path {
  /** From the leaf's issuer upwards. */
  issuers: Certificate[];
  /** It ends in a trusted certificate. With no issuers, the leaf itself is trusted. */
  anchored: boolean;
}

/**
 * The path that a client would use: of all that lead to a trusted certificate, the one that stays valid for longest.
 * If none does, the best of those that go as far as the chain does.
 */
export function bestPath(
  signers: Signers,
  [leaf, ...sent]: Chain,
  trusted: readonly Certificate[],
  now: Instant,
  mayIssue = ({ isCa }: Certificate): boolean => isCa,
): Path {
  const isTrusted = ({ sha256 }: Certificate): boolean => trusted.some((anchor) => anchor.sha256 === sha256);
  const candidates = [...trusted, ...sent.filter(mayIssue)];
  if (!candidates.some((issuer) => isIssuedBy(signers, leaf, issuer)))
    return { issuers: [], anchored: isTrusted(leaf) };
  const endOf = ({ notBefore, notAfter }: Certificate): Instant => (notBefore > now ? now - 1 : notAfter);
  const open = [{ top: leaf, issuers: [] as Certificate[], endsAt: Number.MAX_SAFE_INTEGER }];
  const visited = new Set<string>();
  let unanchored: Certificate[] | undefined;
  for (let path = open.shift(); path; path = open.shift()) {
    const { top, issuers, endsAt } = path;
    if (isTrusted(top)) return { issuers, anchored: true };
    if (visited.has(top.sha256)) continue;
    visited.add(top.sha256);
    const above = candidates.filter((issuer) => !visited.has(issuer.sha256) && isIssuedBy(signers, top, issuer));
    if (above.length === 0) unanchored ??= issuers;
    open.push(
      ...above.map((issuer) => ({
        top: issuer,
        issuers: [...issuers, issuer],
        endsAt: Math.min(endsAt, endOf(issuer)),
      })),
    );
    open.sort((a, b) => b.endsAt - a.endsAt || a.issuers.length - b.issuers.length);
  }
  return { issuers: unanchored ?? [], anchored: false };
}
