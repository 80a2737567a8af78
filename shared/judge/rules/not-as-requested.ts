import { type Certificate, covers, mayBeUsedAs } from '../../model/certificate.ts';
import { declaredSource } from '../../model/entry.ts';
import { type CertManagerRenewer, isOfOtherNamespace, type Requested } from '../../model/renewer.ts';
import { clip, someOf } from '../../model/text.ts';
import { type Condition, cause, type Facts, findingKey, keptOpen } from '../condition.ts';
import { clusterNow, toLocalTime } from '../context.ts';
import { policyFor, subjectOf } from '../overrides.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { windowOf } from '../track/grace.ts';
import { aboutCertificate, unusableCause } from './stale.ts';

/** An issuer may leave out a usage or a name that a Certificate asks for, and cert-manager still calls it Ready. */
export function notAsRequested(facts: Facts): Condition[] {
  return facts.entries.flatMap(({ groups }): Condition[] => {
    const tracked = groups.find(({ observation }) => observation.renewer.kind === 'cert-manager');
    const renewer = tracked?.observation.renewer;
    if (!tracked || renewer?.kind !== 'cert-manager' || isOfOtherNamespace(renewer, tracked.observation)) return [];
    const { observation } = tracked;
    const about = `request/${renewer.secret}`;
    const open = facts.earlier.findings[findingKey('certificate-unusable', about)];
    const leaf = issuedLeaf(groups, renewer);
    // Until cert-manager has issued for the present spec, the Secret holds what an earlier one asked for.
    if (!leaf || renewer.issuing || renewer.failure) return open ? [keptOpen(open, about)] : [];
    const lacking = lackedBy(leaf, renewer.asksFor);
    const isAbandoned = !renewer.inUse && leaf.notAfter < clusterNow(facts);
    if (lacking.length === 0 || isAbandoned) return [];

    const writtenAt = declaredSource(observation)?.writtenAt;
    const since = open?.finding.since ?? (facts.first && writtenAt ? toLocalTime(facts, writtenAt) : facts.now);
    return [
      {
        ...aboutCertificate(tracked),
        rule: 'certificate-unusable',
        about,
        subject: `request of ${renewer.secret}`,
        // Many Certificates ask for more than their users need.
        severity: 'warning',
        replicas: [],
        summary: `The certificate in ${renewer.secret} lacks ${someOf(lacking)}, which its Certificate asks for.`,
        remedy: [
          'Its issuer left that out, so a renewal from the same issuer will lack it too. If something needs it, use an issuer that gives it. If nothing does, take it out of the Certificate.',
        ],
        evidence: [`It has the serial ${leaf.serial}, and was issued by "${leaf.issuer}".`],
        since,
        fires: { at: since + windowOf(policyFor(facts.policy, subjectOf(observation)), 'reload') },
        dependsOn: renewer.dependsOn,
        symptomOf: [cause.refused(leaf), ...unusableCause(tracked)],
      },
    ];
  });
}

/** The one with the dates that the Certificate shows, in the Secret or at a server. */
function issuedLeaf(groups: readonly TrackedCertificate[], dates: CertManagerRenewer): Certificate | undefined {
  return groups
    .flatMap(({ source, locations }) => [source?.chain, ...locations.flatMap(({ seen = [] }) => seen)])
    .find((chain) => chain?.[0].notBefore === dates.notBefore && chain?.[0].notAfter === dates.notAfter)?.[0];
}

function lackedBy(leaf: Certificate, { usages, names }: Requested): string[] {
  return [
    ...usages.filter((usage) => !mayBeUsedAs(leaf, usage)).map((usage) => `the usage ${usage} auth`),
    ...names.filter((name) => !covers(leaf, name)).map((name) => `the name ${clip(name, 253)}`),
  ];
}
