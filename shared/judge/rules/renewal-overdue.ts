import type { Certificate } from '../../model/certificate.ts';
import { declaredSource } from '../../model/entry.ts';
import type { CertificateObservation } from '../../model/observation.ts';
import { RULE_DEFAULTS } from '../../model/rules.ts';
import { DAY, type Duration, formatInstant, type Instant } from '../../model/time.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { clusterNow, toLocalTime } from '../context.ts';
import { issuedAt } from '../issue-time.ts';
import { contextFor, subjectOf } from '../overrides.ts';
import {
  aboutDates,
  issuerParts,
  issuersOfLeavesInUse,
  leafWords,
  leavesInUse,
  reachedAs,
  whereabouts,
} from './in-use.ts';
import { aboutCertificate, adviceRequest } from './stale.ts';

export function renewalOverdue(facts: Facts): Condition[] {
  return [...leaves(facts), ...issuers(facts)];
}

/** What an issuer gets after its own renewal point. */
const TIME_TO_RENEW = DAY;

/** A kubelet renews at a random moment between 70% and 90% of the life. */
const KUBELET_SHARE = 0.92;

/** The share of its life past which a certificate is overdue. */
function shareOf({ policy }: Facts, { commonName }: Certificate): number {
  const usual = commonName?.startsWith('system:node:') ? KUBELET_SHARE : RULE_DEFAULTS['renewal-overdue'].lifeUsed;
  return policy.rules['renewal-overdue']?.lifeUsed ?? usual;
}

function overdue(
  facts: Facts,
  certificate: Certificate,
  life: Duration,
  renewsAt?: Instant,
): Pick<Condition, 'rule' | 'since' | 'ending' | 'symptomOf'> | undefined {
  const { notAfter } = certificate;
  const byShare = notAfter - (1 - shareOf(facts, certificate)) * life;
  const byIssuer = renewsAt === undefined ? 0 : renewsAt + Math.min(TIME_TO_RENEW, (notAfter - renewsAt) / 10);
  const due = Math.round(Math.max(byShare, byIssuer));
  if (clusterNow(facts) <= due) return undefined;
  return {
    rule: 'renewal-overdue',
    since: toLocalTime(facts, due),
    ending: { notAfter, life },
    symptomOf: [cause.outdated(certificate)],
  };
}

function isPast(facts: Facts, certificate: Certificate): string {
  const { notAfter } = certificate;
  const percent = Math.round(shareOf(facts, certificate) * 100);
  return `is past ${percent}% of its life with no successor, and expires at ${formatInstant(notAfter)}`;
}

function leaves(facts: Facts): Condition[] {
  return leavesInUse(facts).flatMap((inUse): Condition[] => {
    const { ref, seen, succeeded, of, replicas, probes } = inUse;
    if (succeeded) return [];
    const identity = aboutDates(of.observation, ref);
    const open = facts.earlier.findings[findingKey('renewal-overdue', identity.about)];
    if (!seen) return open ? [{ ...open.finding, ...open, ...identity, remembered: true }] : [];
    const own = contextFor(facts, subjectOf(of.observation));
    const found = overdue(
      own,
      seen,
      seen.notAfter - issuedAt(facts, of.observation, seen),
      renewalPoint(own, of.observation, seen),
    );
    if (!found) return [];
    const source = declaredSource(of.observation);
    return [
      {
        ...aboutCertificate(of),
        ...identity,
        ...found,
        replicas,
        summary: `${leafWords(inUse)} ${isPast(own, seen)}.`,
        remedy: facts.advise('renew', adviceRequest(of, replicas)),
        evidence: [...whereabouts(inUse), ...reachedAs(facts, of, ref)],
        dependsOn: source ? [...probes, source.chain.probe] : probes,
      },
    ];
  });
}

function issuers(facts: Facts): Condition[] {
  return issuersOfLeavesInUse(facts).flatMap((issuer): Condition[] => {
    const { certificate, bundle, leaf, succeeded, of } = issuer;
    const ownLife = certificate.notAfter - certificate.notBefore;
    // An intermediate that ends before its leaf cuts the leaf's life short, so it gets at least the leaf's warning.
    const life = bundle ? ownLife : Math.max(ownLife, leaf.notAfter - leaf.notBefore);
    const own = contextFor(facts, subjectOf({ ...of, name: bundle ? certificate.subject : of.name }));
    const found = overdue(own, certificate, life);
    if (!found || succeeded) return [];
    const { words, replace, replaced, ...common } = issuerParts(facts, issuer);
    if (replaced) return [];
    const says = bundle
      ? isPast(own, certificate)
      : `expires at ${formatInstant(certificate.notAfter)}, before its leaf does, and has no successor`;
    const remedy = bundle
      ? ['Rotate this CA: clients must trust its successor before the certificates that it signed are reissued.']
      : replace;
    return [{ ...common, ...found, summary: `${words} ${says}.`, remedy }];
  });
}

/** A share that the user has set is exact, so the distribution's habit does not move it. */
function renewalPoint(
  { observation, policy }: Facts,
  of: CertificateObservation,
  leaf: Certificate,
): Instant | undefined {
  const left = observation.lifetimes?.leftAtRenewal;
  const applies = of.renewer.kind === 'distribution' && policy.rules['renewal-overdue']?.lifeUsed === undefined;
  return left !== undefined && applies ? leaf.notAfter - left : undefined;
}
