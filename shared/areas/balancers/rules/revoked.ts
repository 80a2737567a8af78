import type { Condition } from '../../../judge/condition.ts';
import { policyFor, subjectOf } from '../../../judge/overrides.ts';
import { aboutCertificate, adviceRequest } from '../../../judge/rules/stale.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import { declaredSource } from '../../../model/entry.ts';
import type { BalancerFacts } from '../facts.ts';

/** A balancer goes on serving a revoked certificate, also beside a valid one for the same name. */
export function revoked(facts: BalancerFacts): Condition[] {
  const arns = new Set(facts.observation.revokedArns);
  return facts.certificates.flatMap((tracked): Condition[] => {
    const { observation } = tracked;
    const source = declaredSource(observation);
    if (!source || !arns.has(source.location)) return [];
    const { id, name, component, dependsOn } = observation;
    return [
      {
        ...aboutCertificate(tracked),
        rule: 'certificate-unusable',
        about: `revoked|${id}`,
        replicas: [],
        summary: `The certificate ${source.location}, which the load balancer ${component} has for ${name}, has been revoked.`,
        evidence: [],
        remedy: facts.advise('renew', adviceRequest(tracked, [])),
        groupBy: [`revoked|${source.location}`],
        fires: { after: windowOf(policyFor(facts.policy, subjectOf(observation)), 'reload') },
        dependsOn,
      },
    ];
  });
}
