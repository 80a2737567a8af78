import type { Certificate, Chain } from '../../model/certificate.ts';
import { type ServerGroup, storedChains } from '../../model/entry.ts';
import { hasSecretBundle, trustReading } from '../../model/issuer-bundle.ts';
import type { Observation } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import { type Instant, MINUTE } from '../../model/time.ts';
import { bestPath, isSelfSigned } from '../paths.ts';
import { type CaAtIssuer, caAtIssuerFinder, isReplacedInTime, succeeds } from './ca-successors.ts';
import { isRoot } from './issuer-bundles.ts';

/** A CA on the path of one chain. */
export interface CaNeed {
  certificate: Certificate;
  /** For a CA that clients trust: where they have it. Absent for one that comes with the leaf. */
  bundle?: string;
  /** The CA that replaces it is there, or is on its way, and nobody has to act for the leaf to get it. */
  succeeded: boolean;
  /** For a CA above a leaf that cert-manager keeps: what is known of the CA that its issuer has now. */
  atIssuer?: CaAtIssuer;
  of: ServerGroup;
  leaf: Certificate;
  /** The Secret or the replica that has the chain. */
  heldIn: { kind: 'stored' | 'replicas'; place: string; probe: ProbeId };
  /** It outlasts this leaf, and the next leaf brings its own. */
  comesAnewWithLeaf: boolean;
}

/** A CA that is made together with its leaf ends with it, and then the leaf's finding says all. */
export const SAME_END = MINUTE;

/** Those of groups whose clients name their CAs come first. */
export function caNeedsOf(observation: Observation, groups: readonly ServerGroup[], now: Instant): CaNeed[] {
  const { signers, server } = observation;
  const caAtIssuer = caAtIssuerFinder(groups);

  const needsOf = (of: ServerGroup, chain: Chain, heldIn: CaNeed['heldIn']): CaNeed[] => {
    const own = trustReading(of.trust)?.value;
    // Where its clients' CAs are not known, those of the kubeconfig are the best guess.
    const bundle = own ?? server?.trust;
    const trusted = bundle?.certificates ?? [];
    const [leaf] = chain;
    const { issuers, anchored } = bestPath(signers, chain, trusted, now);
    return (anchored ? issuers : surelyNeeded(observation, issuers)).flatMap((certificate) => {
      const isAnchor = anchored && certificate === issuers.at(-1);
      // Whoever writes a ca.crt brings a new one with the next leaf. Only cert-manager goes on issuing under a root that is about to end.
      const staysAtIssuer = isRoot(certificate) && of.renewer.kind === 'cert-manager';
      const comesWithLeaf = !isAnchor || (hasSecretBundle(of) && !staysAtIssuer);
      const isOnlyGuessed = heldIn.kind === 'stored' && !own && of.served.length === 0;
      if (!comesWithLeaf && isOnlyGuessed) return [];
      const outlastsLeaf = certificate.notAfter > leaf.notAfter - SAME_END && certificate.notBefore <= now;
      const inBundle = isAnchor && trusted.some((other) => succeeds(other, certificate));
      // Whoever adds a new root does not thereby replace the CA below it, as an issuer replaces a leaf.
      const awaitsReissue = inBundle && of.usage === 'signing' ? ({ state: 'renewed' } as const) : undefined;
      const atIssuer = caAtIssuer(of, certificate, inBundle) ?? awaitsReissue;
      return {
        certificate,
        bundle: isAnchor ? bundle?.location : undefined,
        succeeded: atIssuer ? isReplacedInTime(of, certificate, atIssuer, now) : inBundle,
        atIssuer,
        of,
        leaf,
        heldIn,
        comesAnewWithLeaf: comesWithLeaf && outlastsLeaf,
      };
    });
  };

  const needs = groups
    .toSorted((a, b) => Number(hasSecretBundle(a)) - Number(hasSecretBundle(b)))
    .flatMap((of) => [
      ...storedChains(of).flatMap(({ location: place, chain: { value, probe } }) =>
        value ? needsOf(of, value, { kind: 'stored', place, probe }) : [],
      ),
      ...of.served.flatMap(({ name: place, answers: { value = [], probe } }) =>
        value.flatMap(({ chain }) => needsOf(of, chain, { kind: 'replicas', place, probe })),
      ),
    ]);
  // Where an entry's clients name a CA, neither a ca.crt nor a chain whose clients are not known says more of it.
  const keyOf = ({ certificate, of }: CaNeed): string => `${certificate.sha256}|${of.name}`;
  const named = new Set(needs.filter(({ bundle, of }) => bundle && !hasSecretBundle(of)).map(keyOf));
  const saysLess = ({ bundle, of }: CaNeed): boolean => (bundle ? hasSecretBundle(of) : of.trust === undefined);
  return needs.filter((need) => !(saysLess(need) && named.has(keyOf(need))));
}

/**
 * Without knowing what clients trust, the top of a long chain may be a root that they hold a newer copy of, or a
 * cross-signed one that they do not need. The leaf's own issuer, and any below the top, they do need.
 */
function surelyNeeded({ signers }: Observation, issuers: readonly Certificate[]): Certificate[] {
  const withoutRoot = issuers.filter((issuer, depth) => depth === 0 || !isSelfSigned(signers, issuer));
  return withoutRoot.slice(0, Math.max(1, withoutRoot.length - 1));
}
