import { type Condition, cause } from '../../../judge/condition.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import type { IngressFacts } from '../facts.ts';

/** A Gateway's or a Route's status tells of a certificate that cannot be served, even where no Secret is read. */
export function certificateRefused({ observation, policy }: IngressFacts): Condition[] {
  return (observation.refusedCertificates ?? []).map(({ object, says, describe, ...common }) => ({
    ...common,
    rule: 'certificate-unusable',
    about: `refused|${object}`,
    subject: object,
    area: 'ingress',
    replicas: [],
    summary: `The controller of the ${object} has refused its certificate.`,
    remedy: ['Repair the certificate or the reference to it. A restart does not help.', describe],
    evidence: [`Its status says: ${says}`],
    fires: { after: windowOf(policy, 'reload') },
    explains: [cause.unusableSecret(common.certificate)],
    symptomOf: [cause.unusableSecret(common.certificate)],
  }));
}
