import { type Certificate, shortFingerprint } from '../../model/certificate.ts';
import { DAY, type Duration, formatInstant, type Instant } from '../../model/time.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { clusterNow, settingsOf, toLocalTime } from '../context.ts';
import { issuerParts, keyedByFingerprint, leavesInUse, whereabouts } from './in-use.ts';
import { aboutCertificate, adviceRequest } from './stale.ts';

export function renewalOverdue(facts: Facts): Condition[] {
  return [...leaves(facts), ...issuers(facts)];
}

function overdue(
  facts: Facts,
  certificate: Certificate,
  life: Duration,
): Pick<Condition, 'rule' | 'since' | 'symptomOf'> | undefined {
  const due = Math.round(certificate.notAfter - (1 - settingsOf(facts.policy, 'renewal-overdue').lifeUsed) * life);
  if (clusterNow(facts) <= due) return undefined;
  return { rule: 'renewal-overdue', since: toLocalTime(facts, due), symptomOf: [cause.outdated(certificate)] };
}

function isPast(facts: Facts, { notAfter }: Certificate): string {
  const percent = Math.round(settingsOf(facts.policy, 'renewal-overdue').lifeUsed * 100);
  return `is past ${percent}% of its life with no successor, and expires at ${formatInstant(notAfter)}`;
}

function leaves(facts: Facts): Condition[] {
  return leavesInUse(facts).flatMap((inUse): Condition[] => {
    const { ref, seen, succeeded, of, replicas, probes } = inUse;
    if (succeeded) return [];
    const open = facts.earlier.findings[findingKey('renewal-overdue', shortFingerprint(ref))];
    if (!seen) return open ? [{ ...open.finding, ...open, ...keyedByFingerprint(ref), remembered: true }] : [];
    const found = overdue(facts, seen, seen.notAfter - issuedAt(facts, seen));
    if (!found) return [];
    const { name, component, usage, source } = of.observation;
    return [
      {
        ...aboutCertificate(of),
        ...keyedByFingerprint(ref),
        ...found,
        replicas,
        summary: `The ${usage} certificate ${name} of ${component}, serial ${ref.serial}, ${isPast(facts, seen)}.`,
        remedy: facts.advise('renew', adviceRequest(of, replicas)),
        evidence: whereabouts(inUse),
        dependsOn: source ? [...probes, source.chain.probe] : probes,
      },
    ];
  });
}

function issuers(facts: Facts): Condition[] {
  return facts.issuers.flatMap((issuer): Condition[] => {
    const { certificate, bundle, leaf, succeeded } = issuer;
    const ownLife = certificate.notAfter - certificate.notBefore;
    // An intermediate that ends before its leaf cuts the leaf's life short, so it gets at least the leaf's warning.
    const found = overdue(facts, certificate, bundle ? ownLife : Math.max(ownLife, leaf.notAfter - leaf.notBefore));
    if (!found || succeeded) return [];
    const { words, replace, replaced, ...common } = issuerParts(facts, issuer);
    if (replaced) return [];
    const says = bundle
      ? isPast(facts, certificate)
      : `expires at ${formatInstant(certificate.notAfter)}, before its leaf does, and has no successor`;
    const remedy = bundle
      ? 'Rotate this CA: clients must trust its successor before the certificates that it signed are reissued.'
      : replace;
    return [{ ...common, ...found, summary: `${words} ${says}.`, remedy }];
  });
}

/** Older kubeadm gives a one-year leaf its CA's `notBefore`, which would make it look older with each renewal. */
function issuedAt({ issuers }: Facts, leaf: Certificate): Instant {
  const borrowed =
    !leaf.isCa && issuers.some(({ certificate: ca }) => ca.subject === leaf.issuer && ca.notBefore === leaf.notBefore);
  return borrowed ? Math.max(leaf.notBefore, leaf.notAfter - 365 * DAY) : leaf.notBefore;
}
