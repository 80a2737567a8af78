import { uniqBy } from 'es-toolkit/array/uniqBy';
import type { Certificate, CertificateRef } from '../model/certificate.ts';
import { declaredSource, hasOrigin } from '../model/entry.ts';
import { groupBy } from '../model/group.ts';
import type { CertificateObservation } from '../model/observation.ts';
import { onceForEach } from '../model/once-for-each.ts';
import { DAY, HOUR, type Instant, MINUTE, SECOND } from '../model/time.ts';
import type { Facts } from './condition.ts';
import { clusterNow } from './context.ts';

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
  const needed = issuersBySubject(issuers).get(leaf.issuer) ?? [];
  const cas = [...needed, ...(casInChains(of).get(leaf.issuer) ?? [])];
  // Behind a proxy such as Rancher, the kubeconfig holds the proxy's CA and not the cluster's.
  const presumed = observation.lifetimes?.mayCopyNotBefore && of.renewer.kind === 'distribution';
  const copied = cas.length > 0 ? cas.some(({ notBefore }) => notBefore === leaf.notBefore) : presumed;
  return copied ? Math.max(leaf.notBefore, leaf.notAfter - USUAL_LIFE) : leaf.notBefore;
}

/** The two dates come from two readings of a clock, and so can be a second further apart. */
const LONGEST_BACKDATING = HOUR + SECOND;
const CLOCK_SLACK = 5 * MINUTE;

/** The same to the second, for a comparison with other times. It allows for an issuer that starts its leaves early. */
export function madeAt(
  facts: Omit<Facts, 'advise'>,
  of: CertificateObservation,
  leaf: Certificate | CertificateRef,
): Instant {
  const { notBefore, notAfter } = leaf;
  const byItsEnd = 'issuer' in leaf ? issuedAt(facts, of, leaf) : notBefore;
  // kubeadm starts a life of whole days five minutes early, and many webhooks an hour.
  const surplus = (notAfter - notBefore) % DAY;
  const backdating = notAfter - notBefore > DAY && surplus <= LONGEST_BACKDATING ? surplus : 0;
  // A leaf that its end dates in the future lives longer than a year, and only its start can be believed.
  return byItsEnd > notBefore && byItsEnd <= clusterNow(facts) + CLOCK_SLACK ? byItsEnd : notBefore + backdating;
}

// Each of thousands of leaves asks for these two.
const issuersBySubject = onceForEach((issuers: Facts['issuers']) =>
  bySubject(issuers.map(({ certificate }) => certificate)),
);

const casInChains = onceForEach((of: CertificateObservation) => {
  const cas = declaredSource(of)?.chain.value?.slice(1) ?? [];
  for (const { answers } of of.served) for (const { chain } of answers.value ?? []) cas.push(...chain.slice(1));
  return bySubject(cas);
});

function bySubject(cas: readonly Certificate[]): Map<string, Certificate[]> {
  return groupBy(
    uniqBy(cas, ({ sha256 }) => sha256),
    ({ subject }) => subject,
  );
}
