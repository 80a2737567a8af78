import { type Condition, type Facts, findingKey, keptOpen } from '../../../judge/condition.ts';
import { clusterNow } from '../../../judge/context.ts';
import { aboutDates } from '../../../judge/rules/in-use.ts';
import { aboutCertificate, adviceRequest } from '../../../judge/rules/stale.ts';
import type { TrackedCertificate } from '../../../judge/track/certificates.ts';
import { signingChainsOf } from '../../../judge/trust/signing-needs.ts';
import type { Certificate } from '../../../model/certificate.ts';
import type { TrustBundle } from '../../../model/observation.ts';
import type { ProbeId } from '../../../model/probe.ts';
import { DAY, formatInstant } from '../../../model/time.ts';

const WARNED_WITHIN = 7 * DAY;

/**
 * Adding a new root is only the first step of a rotation. Where it is not known which root the signing CA needs, an old
 * root is warned of in its last days, and a finding about it stays open until it has left the bundle.
 */
export function unprovenRoots(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked) => {
    const { usage, trust } = tracked.observation;
    if (usage !== 'signing' || typeof trust !== 'object' || !trust.value || signingChainsOf(tracked).length > 0)
      return [];
    const { value: bundle, probe } = trust;
    return bundle.certificates.flatMap((root) => conditionsOf(facts, tracked, root, { bundle, probe }));
  });
}

function conditionsOf(
  facts: Facts,
  tracked: TrackedCertificate,
  root: Certificate,
  { bundle, probe }: { bundle: TrustBundle; probe: ProbeId | undefined },
): Condition[] {
  const { observation } = tracked;
  const identity = aboutDates(observation, root);
  const kept = (['renewal-overdue', 'certificate-expired'] as const).flatMap((rule): Condition[] => {
    const open = facts.earlier.findings[findingKey(rule, identity.about)];
    return open ? [{ ...keptOpen(open, identity.about), ...identity }] : [];
  });
  const left = root.notAfter - clusterNow(facts);
  const wasExtended = bundle.certificates.some(
    ({ keyId, notAfter }) => keyId === root.keyId && notAfter > root.notAfter,
  );
  if (wasExtended) return [];
  const isLast = bundle.certificates.every(({ notAfter }) => notAfter <= root.notAfter);
  if (isLast || left < 0 || left > WARNED_WITHIN) return kept;
  return [
    {
      ...aboutCertificate(tracked),
      ...identity,
      rule: 'renewal-overdue',
      certificate: bundle.location,
      replicas: [],
      summary: `The root "${root.subject}" in ${bundle.location} expires at ${formatInstant(root.notAfter)}, and ${observation.name} may still need it.`,
      remedy: facts.advise('renew-root', adviceRequest(tracked, [])),
      evidence: [
        `The bundle has a later root too. ${observation.name} was not seen, so it is not known which of them it is of.`,
      ],
      dependsOn: [...observation.dependsOn, ...(probe ? [probe] : [])],
    },
  ];
}
