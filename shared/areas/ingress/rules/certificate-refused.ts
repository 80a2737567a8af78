import { type Condition, cause } from '../../../judge/condition.ts';
import { toLocalTime } from '../../../judge/context.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import type { IngressFacts } from '../facts.ts';

/** A Gateway's or a Route's status tells of a certificate that cannot be served, even where no Secret is read. */
export function certificateRefused(facts: IngressFacts): Condition[] {
  return (facts.observation.refusedCertificates ?? []).map(({ object, says, since, describe, ...common }) => ({
    ...common,
    rule: 'certificate-unusable',
    about: `refused|${object}`,
    subject: object,
    area: 'ingress',
    replicas: [],
    summary: `The controller of the ${object} has refused its certificate.`,
    remedy: ['Repair the certificate or the reference to it. A restart does not help.', describe],
    evidence: [`Its status says: ${says}`],
    since: facts.first && since !== undefined ? toLocalTime(facts, since) : undefined,
    fires: { after: windowOf(policyFor(facts.policy, { ...common, area: 'ingress' }), 'reload') },
    explains: [cause.unusableSecret(common.certificate)],
    symptomOf: [cause.unusableSecret(common.certificate)],
  }));
}
