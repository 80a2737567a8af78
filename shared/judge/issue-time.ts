import type { Certificate } from '../model/certificate.ts';
import { declaredSource, hasOrigin } from '../model/entry.ts';
import { groupBy } from '../model/group.ts';
import type { CertificateObservation } from '../model/observation.ts';
import { DAY, type Instant } from '../model/time.ts';
import type { Facts } from './condition.ts';

/** Of the leaves of every issuer that copies its CA's `notBefore`. */
const USUAL_LIFE = 365 * DAY;

/**
 * When a leaf was made. Older kubeadm, k3s and RKE2 give each leaf its CA's `notBefore`, which would make it look
 * older with each renewal. Such a leaf is dated by its end.
 */
export function issuedAt(
  { issuers, observation }: Pick<Facts, 'issuers' | 'observation'>,
  of: CertificateObservation,
  leaf: Certificate,
): Instant {
  if (leaf.isCa || hasOrigin(of, 'process-start')) return leaf.notBefore;
  const cas = [
    ...issuers.flatMap(({ certificate }) => (certificate.subject === leaf.issuer ? certificate : [])),
    ...(casInChains(of).get(leaf.issuer) ?? []),
  ];
  // Behind a proxy such as Rancher, the kubeconfig holds the proxy's CA and not the cluster's.
  const presumed = observation.lifetimes?.mayCopyNotBefore && of.renewer.kind === 'distribution';
  const copied = cas.length > 0 ? cas.some(({ notBefore }) => notBefore === leaf.notBefore) : presumed;
  return copied ? Math.max(leaf.notBefore, leaf.notAfter - USUAL_LIFE) : leaf.notBefore;
}

const grouped = new WeakMap<CertificateObservation, Map<string, Certificate[]>>();

/** By subject. Kept, since each of thousands of kubelets asks. */
function casInChains(of: CertificateObservation): Map<string, Certificate[]> {
  const known = grouped.get(of);
  if (known) return known;
  const chains = [
    declaredSource(of)?.chain.value,
    ...of.served.flatMap(({ answers }) => answers.value?.map(({ chain }) => chain)),
  ];
  const cas = new Map(chains.flatMap((chain) => chain?.slice(1) ?? []).map((ca) => [ca.sha256, ca]));
  const bySubject = groupBy([...cas.values()], ({ subject }) => subject);
  grouped.set(of, bySubject);
  return bySubject;
}
