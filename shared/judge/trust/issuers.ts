import type { Certificate, Chain } from '../../model/certificate.ts';
import { type ServerGroup, storedChains } from '../../model/entry.ts';
import type { CertificateObservation, Observation } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import { type Instant, MINUTE } from '../../model/time.ts';
import { bestPath, isSelfSigned } from './paths.ts';

/** A CA that the path of some certificate in use needs. */
export interface IssuerInUse {
  certificate: Certificate;
  /** For a CA that clients trust: where they have it. Absent for one that comes with the leaf. */
  bundle?: string;
  /** The bundle also holds the CA that replaces it. */
  succeeded: boolean;
  /** A CA that several owners need is listed for each. This tells them apart. */
  scope: string;
  /** The first certificate that needs it, and that one's leaf. */
  of: ServerGroup;
  leaf: Certificate;
  /** The Secrets and the replicas whose chains need it. */
  stored: string[];
  replicas: string[];
  probes: ProbeId[];
}

/** A CA that is made together with its leaf ends with it, and then the leaf's finding says all. */
const SAME_END = MINUTE;

/** A component with no namespace can show one leaf under several names, as an apiserver does. That is one finding. */
export function dateScopeOf({ namespace, name, component }: CertificateObservation): string {
  return namespace === undefined ? component : name;
}

export function issuersInUse(observation: Observation, groups: readonly ServerGroup[], now: Instant): IssuerInUse[] {
  const { signers, server } = observation;
  const found = new Map<string, IssuerInUse>();
  for (const of of groups) {
    const own = typeof of.trust === 'object' ? of.trust : undefined;
    // Where its clients' CAs are not known, those of the kubeconfig are the best guess.
    const bundle = own?.value ?? server?.trust;
    const trusted = bundle?.certificates ?? [];
    const bundleProbes = own?.probe ?? [];

    const add = (chain: Chain, probe: ProbeId, kind: 'stored' | 'replicas', place: string): void => {
      const [leaf] = chain;
      const { issuers, anchored } = bestPath(signers, chain, trusted, now);
      for (const certificate of anchored ? issuers : surelyNeeded(observation, issuers)) {
        const isAnchor = anchored && certificate === issuers.at(-1);
        // Its issuer replaces an intermediate in good time for the next leaf, so one that outlasts this leaf is no concern.
        const outlastsLeaf = certificate.notAfter > leaf.notAfter - SAME_END && certificate.notBefore <= now;
        if (isAnchor ? kind === 'stored' && !own?.value && of.served.length === 0 : outlastsLeaf) continue;
        const anchorScope = own?.value ? `${of.area}|${of.namespace ?? ''}` : 'kubeconfig';
        const scope = isAnchor ? anchorScope : dateScopeOf(of);
        const key = `${certificate.sha256}|${scope}`;
        const inUse = found.get(key) ?? {
          certificate,
          scope,
          bundle: isAnchor ? bundle?.location : undefined,
          succeeded: isAnchor && trusted.some((other) => succeeds(other, certificate)),
          of,
          leaf,
          stored: [],
          replicas: [],
          probes: [],
        };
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

/**
 * Without knowing what clients trust, the top of a long chain may be a root that they hold a newer copy of, or a
 * cross-signed one that they do not need. The leaf's own issuer, and any below the top, they do need.
 */
function surelyNeeded({ signers }: Observation, issuers: readonly Certificate[]): Certificate[] {
  const withoutRoot = issuers.filter((issuer, depth) => depth === 0 || !isSelfSigned(signers, issuer));
  return withoutRoot.slice(0, Math.max(1, withoutRoot.length - 1));
}

/** A successor has the same name, or one that differs only in the time at which it was made, as in `signer@1700000000`. */
function succeeds(other: Certificate, ca: Certificate): boolean {
  const undated = ({ subject }: Certificate): string => subject.replace(/@\d+/, '');
  return other.notAfter > ca.notAfter && undated(other) === undated(ca);
}
