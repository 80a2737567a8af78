import { hasSecretBundle, trustReading } from '../../model/issuer-bundle.ts';
import { type CertificateObservation, isCaUsage } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { CaNeed } from './ca-needs.ts';

/** A CA that some certificates in use need. `of` is the first of them that will not get its successor by itself. */
export interface IssuerInUse extends Omit<CaNeed, 'heldIn' | 'comesAnewWithLeaf'> {
  /** A CA that several owners need is listed for each. This tells them apart. */
  scope: string;
  /** The Secrets and the replicas whose chains need it. */
  stored: string[];
  replicas: string[];
  probes: ProbeId[];
}

/**
 * A component with no namespace can show one leaf under several names, as an apiserver does. That is one finding. So is a
 * root that its owner also signs with.
 */
export function dateScopeOf(of: CertificateObservation): string {
  if (isCaUsage(of.usage)) return ownerScopeOf(of);
  return of.namespace === undefined ? of.component : of.name;
}

const ownerScopeOf = ({ area, namespace = '' }: CertificateObservation): string => `${area}|${namespace}`;

export function issuersInUse(needs: readonly CaNeed[]): IssuerInUse[] {
  const found = new Map<string, IssuerInUse>();
  for (const need of needs) {
    const { certificate, of, leaf, bundle, succeeded, atIssuer, heldIn } = need;
    if (need.comesAnewWithLeaf) continue;
    const own = trustReading(of.trust);
    const anchorScope = own?.value ? ownerScopeOf(of) : 'kubeconfig';
    const scope = bundle !== undefined && !hasSecretBundle(of) ? anchorScope : dateScopeOf(of);
    const key = `${certificate.sha256}|${scope}`;
    const state = { of, leaf, succeeded, atIssuer };
    const inUse: IssuerInUse = found.get(key) ?? {
      certificate,
      scope,
      bundle,
      ...state,
      stored: [],
      replicas: [],
      probes: [],
    };
    if (inUse.succeeded && !succeeded) Object.assign(inUse, state);
    inUse[heldIn.kind].push(heldIn.place);
    inUse.probes.push(heldIn.probe, ...of.dependsOn.concat(own?.probe ?? []));
    found.set(key, inUse);
  }
  return [...found.values()];
}

/** The name under which a CA is told of. The roots above a signing CA are an entry, which is named after their bundle. */
export function certificateNameOf({ certificate, bundle, of }: IssuerInUse): string {
  if (!bundle || hasSecretBundle(of)) return of.name;
  return of.usage === 'signing' ? bundle : certificate.subject;
}
