import type { Certificate, Chain } from '../../model/certificate.ts';
import { type ServerGroup, storedChains } from '../../model/entry.ts';
import { issuerBundleOf } from '../../model/issuer-bundle.ts';
import { type CertificateObservation, isCaUsage, type Observation } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import { type Instant, MINUTE } from '../../model/time.ts';
import { bestPath, isSelfSigned } from '../paths.ts';
import { type CaAtIssuer, caAtIssuerFinder, isReplacedInTime, succeeds } from './ca-successors.ts';
import { isRoot } from './issuer-bundles.ts';

/** A CA that the path of some certificate in use needs. */
export interface IssuerInUse {
  certificate: Certificate;
  /** For a CA that clients trust: where they have it. Absent for one that comes with the leaf. */
  bundle?: string;
  /** The CA that replaces it is there, or is on its way, and nobody has to act for the leaf to get it. */
  succeeded: boolean;
  /** For a CA above a leaf that cert-manager keeps: what is known of the CA that its issuer has now. */
  atIssuer?: CaAtIssuer;
  /** A CA that several owners need is listed for each. This tells them apart. */
  scope: string;
  /** The first certificate that needs it and will not get its successor by itself, and that one's leaf. */
  of: ServerGroup;
  leaf: Certificate;
  /** The Secrets and the replicas whose chains need it. */
  stored: string[];
  replicas: string[];
  probes: ProbeId[];
}

/** A CA that is made together with its leaf ends with it, and then the leaf's finding says all. */
const SAME_END = MINUTE;

/**
 * A component with no namespace can show one leaf under several names, as an apiserver does. That is one finding. So is a
 * root that its owner also signs with.
 */
export function dateScopeOf(of: CertificateObservation): string {
  if (isCaUsage(of.usage)) return ownerScopeOf(of);
  return of.namespace === undefined ? of.component : of.name;
}

const ownerScopeOf = ({ area, namespace = '' }: CertificateObservation): string => `${area}|${namespace}`;

export function issuersInUse(observation: Observation, groups: readonly ServerGroup[], now: Instant): IssuerInUse[] {
  const { signers, server } = observation;
  const caAtIssuer = caAtIssuerFinder(groups);
  const found = new Map<string, IssuerInUse>();
  /** By entry, the trusted CAs that are judged for it. Those that a client names come first, and ca.crt only adds others. */
  const anchors = new Map<string, ServerGroup>();
  for (const of of groups.toSorted((a, b) => Number(hasSecretBundle(a)) - Number(hasSecretBundle(b)))) {
    const own = typeof of.trust === 'object' ? of.trust : undefined;
    // Where its clients' CAs are not known, those of the kubeconfig are the best guess.
    const bundle = own?.value ?? server?.trust;
    const trusted = bundle?.certificates ?? [];
    const bundleProbes = own?.probe ?? [];
    const ofSecret = hasSecretBundle(of);

    const add = (chain: Chain, probe: ProbeId, kind: 'stored' | 'replicas', place: string): void => {
      const [leaf] = chain;
      const { issuers, anchored } = bestPath(signers, chain, trusted, now);
      for (const certificate of anchored ? issuers : surelyNeeded(observation, issuers)) {
        const isAnchor = anchored && certificate === issuers.at(-1);
        // Its issuer replaces an intermediate in good time for the next leaf, so one that outlasts this leaf is no concern.
        const outlastsLeaf = certificate.notAfter > leaf.notAfter - SAME_END && certificate.notBefore <= now;
        // So does whoever writes a ca.crt. Only cert-manager goes on issuing under a root that is about to end.
        const comesWithLeaf = !isAnchor || (ofSecret && !(isRoot(certificate) && of.renewer.kind === 'cert-manager'));
        if (comesWithLeaf ? outlastsLeaf : kind === 'stored' && !own?.value && of.served.length === 0) continue;
        if (isAnchor) {
          const ofEntry = `${certificate.sha256}|${of.name}`;
          const first = anchors.get(ofEntry) ?? of;
          anchors.set(ofEntry, first);
          if (ofSecret && !hasSecretBundle(first)) continue;
        }
        const anchorScope = own?.value ? ownerScopeOf(of) : 'kubeconfig';
        const scope = isAnchor && !ofSecret ? anchorScope : dateScopeOf(of);
        const key = `${certificate.sha256}|${scope}`;
        const inBundle = isAnchor && trusted.some((other) => succeeds(other, certificate));
        // Whoever adds a new root does not thereby replace the CA below it, as an issuer replaces a leaf.
        const awaitsReissue = inBundle && of.usage === 'signing' ? ({ state: 'renewed' } as const) : undefined;
        const atIssuer = caAtIssuer(of, certificate, inBundle) ?? awaitsReissue;
        const succeeded = atIssuer ? isReplacedInTime(of, certificate, atIssuer, now) : inBundle;
        const need = { of, leaf, succeeded, atIssuer };
        const where = { certificate, scope, bundle: isAnchor ? bundle?.location : undefined };
        const inUse: IssuerInUse = found.get(key) ?? { ...where, ...need, stored: [], replicas: [], probes: [] };
        if (inUse.succeeded && !succeeded) Object.assign(inUse, need);
        inUse[kind].push(place);
        inUse.probes.push(probe, ...of.dependsOn.concat(bundleProbes));
        found.set(key, inUse);
      }
    };
    for (const { location, chain } of storedChains(of))
      if (chain.value) add(chain.value, chain.probe, 'stored', location);
    for (const { name, answers } of of.served)
      for (const { chain } of answers.value ?? []) add(chain, answers.probe, 'replicas', name);
  }
  return [...found.values()];
}

/** The name under which a CA is told of. The roots above a signing CA are an entry, which is named after their bundle. */
export function certificateNameOf({ certificate, bundle, of }: IssuerInUse): string {
  if (!bundle || hasSecretBundle(of)) return of.name;
  return of.usage === 'signing' ? bundle : certificate.subject;
}

export function hasSecretBundle(of: CertificateObservation): boolean {
  return issuerBundleOf(of)?.from === 'secret';
}

/**
 * Without knowing what clients trust, the top of a long chain may be a root that they hold a newer copy of, or a
 * cross-signed one that they do not need. The leaf's own issuer, and any below the top, they do need.
 */
function surelyNeeded({ signers }: Observation, issuers: readonly Certificate[]): Certificate[] {
  const withoutRoot = issuers.filter((issuer, depth) => depth === 0 || !isSelfSigned(signers, issuer));
  return withoutRoot.slice(0, Math.max(1, withoutRoot.length - 1));
}
