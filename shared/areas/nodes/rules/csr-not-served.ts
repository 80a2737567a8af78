import { type Condition, cause, findingKey } from '../../../judge/condition.ts';
import { clusterNow } from '../../../judge/context.ts';
import { contextFor, subjectOf } from '../../../judge/overrides.ts';
import { aboutCertificate } from '../../../judge/rules/stale.ts';
import { graceFor } from '../../../judge/track/grace.ts';
import { seenNow } from '../../../judge/track/locations.ts';
import { formatInstant } from '../../../model/time.ts';
import { KUBELET, KUBELET_SERVING, type NodeFacts } from '../facts.ts';

const NEAR_ITS_END = 0.9;

/** A part of `rotation-not-reflected`: a kubelet serves an older certificate than its latest CSR was given. */
export function kubeletCsrNotServed(facts: NodeFacts): Condition[] {
  const issuedTo = new Map(Object.entries(facts.observation.kubelets?.issued ?? {}));
  const tracked = facts.certificates.find(
    ({ observation }) => observation.area === 'nodes' && observation.foundAs === KUBELET_SERVING,
  );
  if (!tracked) return [];
  return tracked.locations.flatMap((location): Condition[] => {
    const { name: node, probe } = location;
    const [issued, held] = [issuedTo.get(node), location.held[0]];
    if (!issued || !held || held.sha256 === issued.sha256 || held.notBefore > issued.notBefore) return [];
    const since = Math.min(facts.now, issued.issuedAt);
    const deadline =
      since +
      graceFor(contextFor(facts, subjectOf(tracked.observation)), 'serving', held, { at: since, arrival: 'reload' });
    const nearItsEnd = clusterNow(facts) > held.notBefore + NEAR_ITS_END * (held.notAfter - held.notBefore);
    const { serial, sha256, csr } = issued;
    const about = `${tracked.observation.id}/${node}`;
    const open = facts.earlier.findings[findingKey('rotation-not-reflected', about)]?.finding;
    return [
      {
        ...aboutCertificate(tracked),
        rule: 'rotation-not-reflected',
        about,
        subject: `${tracked.observation.name} on ${node}`,
        groupBy: [cause.component(tracked.observation)],
        stage: 'replica',
        severity: nearItsEnd ? undefined : 'warning',
        replicas: [node],
        expected: { serial, sha256, from: `CSR ${csr}` },
        seen: [{ holder: node, serial: held.serial, sha256: held.sha256, stale: true }],
        summary: `The certificate that was issued for the CSR ${csr} has not reached the kubelet on ${node}.`,
        remedy: facts.advise('reload', { component: KUBELET, replicas: [location] }),
        evidence: [`What ${node} serves expires at ${formatInstant(held.notAfter)}.`],
        since,
        // A newly issued certificate does not move the deadline of a finding that already fires.
        fires: { at: open?.state === 'firing' ? Math.min(deadline, open.deadline) : deadline },
        remembered: !seenNow(location, held),
        dependsOn: [probe, ...tracked.observation.dependsOn],
        explains: [cause.outdated(held)],
        symptomOf: [cause.refused(held)],
      },
    ];
  });
}
