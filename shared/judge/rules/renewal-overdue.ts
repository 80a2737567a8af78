import { declaredSource } from '../../model/entry.ts';
import { isCaUsage } from '../../model/observation.ts';
import { distinct } from '../../model/text.ts';
import { formatInstant } from '../../model/time.ts';
import { type Condition, type Facts, findingKey, keptOpen } from '../condition.ts';
import { issuedAt } from '../issue-time.ts';
import { type Dated, overdue } from '../overdue.ts';
import { contextFor, subjectOf } from '../overrides.ts';
import { certificateNameOf } from '../trust/issuers.ts';
import { aboutDates, issuerParts, issuersOfLeavesInUse, leafWords, reachedAs, whereabouts } from './in-use.ts';
import { aboutCertificate, adviceRequest } from './stale.ts';

export function renewalOverdue(facts: Facts): Condition[] {
  return [...leaves(facts), ...issuers(facts)];
}

function leaves(facts: Facts): Condition[] {
  return facts.leaves.flatMap((inUse): Condition[] => {
    const { ref, seen, succeeded, of, replicas, probes } = inUse;
    if (succeeded) return [];
    const identity = aboutDates(of.observation, ref);
    const open = facts.earlier.findings[findingKey('renewal-overdue', identity.about)];
    if (!seen) return open ? [{ ...keptOpen(open, identity.about), ...identity }] : [];
    const dated: Dated = {
      certificate: seen,
      // A self-signed server often calls itself a CA.
      role: isCaUsage(of.observation.usage) || (seen.isCa && replicas.length === 0) ? 'ca' : 'leaf',
      life: seen.notAfter - issuedAt(facts, of.observation, seen),
      of: of.observation,
    };
    const found = overdue(contextFor(facts, subjectOf(of.observation)), dated, open?.finding.since);
    if (!found) return [];
    const { says, ...timing } = found;
    const source = declaredSource(of.observation);
    return [
      {
        ...aboutCertificate(of),
        ...identity,
        ...timing,
        replicas,
        summary: `${leafWords(inUse)} ${says}.`,
        remedy: facts.advise('renew', adviceRequest(of, replicas)),
        evidence: [...whereabouts(inUse), ...reachedAs(facts, of, ref)],
        dependsOn: distinct(probes).concat(source?.chain.probe ?? []),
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
    const own = contextFor(facts, subjectOf({ ...of, name: certificateNameOf(issuer) }));
    const found = overdue(own, { certificate, role: 'ca', life, of });
    if (!found || succeeded) return [];
    const { words, replace, replaced, ...common } = issuerParts(facts, issuer);
    if (replaced) return [];
    const { says: isPast, ...timing } = found;
    const ends = `expires at ${formatInstant(certificate.notAfter)}`;
    const withoutSuccessor = bundle ? isPast : `${ends}, before its leaf does, and has no successor`;
    const says =
      issuer.atIssuer?.state === 'renewed'
        ? `${ends}. It has been renewed, but ${of.name} is still of the old one`
        : withoutSuccessor;
    return [{ ...common, ...timing, summary: `${words} ${says}.`, remedy: replace }];
  });
}
