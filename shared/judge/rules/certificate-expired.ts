import type { CertificateRef } from '../../model/certificate.ts';
import { distinct } from '../../model/text.ts';
import { formatInstant, type Instant, MINUTE } from '../../model/time.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import { clusterNow, toLocalTime } from '../context.ts';
import { providerOf } from '../overdue.ts';
import {
  aboutDates,
  issuerParts,
  issuersOfLeavesInUse,
  leafWords,
  metricsCauses,
  reachedAs,
  whereabouts,
} from './in-use.ts';
import { aboutCertificate, adviceRequest } from './stale.ts';

const EARLY_ALLOWANCE = 5 * MINUTE;

export function certificateExpired(facts: Facts): Condition[] {
  return [...leaves(facts), ...issuers(facts)];
}

function dateFault(
  facts: Facts,
  { notBefore, notAfter }: CertificateRef,
): { says: string; since?: Instant; dates: string } | undefined {
  const now = clusterNow(facts);
  if (now <= notAfter && notBefore - now <= EARLY_ALLOWANCE) return undefined;
  const dates = `It is valid from ${formatInstant(notBefore)} to ${formatInstant(notAfter)}.`;
  if (now > notAfter)
    return { says: `expired at ${formatInstant(notAfter)}`, since: toLocalTime(facts, notAfter), dates };
  return { says: `is not valid until ${formatInstant(notBefore)}`, dates };
}

function apiCauses({ coverage }: Facts): string[] {
  return coverage.apiFailure?.kind === 'unverified' ? [cause.apiDown] : [];
}

function leaves(facts: Facts): Condition[] {
  return facts.leaves.flatMap((inUse): Condition[] => {
    const { ref, of, succeeded, probes, replicas } = inUse;
    const fault = dateFault(facts, ref);
    if (!fault) return [];
    const { component, usage } = of.observation;
    const ofClient = usage === 'client' ? [cause.clientCertificate(component), cause.clientRejected(component)] : [];
    const obstacle = providerOf({ certificate: ref, of: of.observation })?.obstacle;
    const stuckAt = inUse.stored.length > 0 ? 'copy' : 'reload';
    return [
      {
        ...aboutCertificate(of),
        ...aboutDates(of.observation, ref),
        rule: 'certificate-expired',
        replicas,
        summary: `${leafWords(inUse)} ${fault.says}${obstacle ? `, and ${obstacle.says}` : ''}.`,
        remedy: facts.advise(succeeded && of.basis !== 'unknown' ? stuckAt : 'renew', adviceRequest(of, replicas)),
        evidence: [fault.dates, ...whereabouts(inUse), ...reachedAs(facts, of, ref)],
        since: fault.since,
        remembered: !inUse.seen,
        dependsOn: distinct(probes),
        explains: [
          cause.outdated(ref),
          cause.refused(ref),
          ...(usage === 'serving' ? apiCauses(facts) : ofClient),
          ...metricsCauses(facts, replicas),
        ],
      },
    ];
  });
}

function issuers(facts: Facts): Condition[] {
  return issuersOfLeavesInUse(facts).flatMap((issuer): Condition[] => {
    const { certificate, bundle, leaf } = issuer;
    const fault = dateFault(facts, certificate);
    if (!fault) return [];
    const { words, replace, replaced: _, evidence, ...common } = issuerParts(facts, issuer);
    return [
      {
        ...common,
        rule: 'certificate-expired',
        summary: `${words}${bundle ? ', which issued a certificate in use,' : ''} ${fault.says}.`,
        remedy: replace,
        evidence: [fault.dates, ...evidence],
        since: fault.since,
        explains: [
          cause.outdated(certificate),
          cause.refused(leaf),
          ...apiCauses(facts),
          ...metricsCauses(facts, issuer.replicas),
        ],
      },
    ];
  });
}
