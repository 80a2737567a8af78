import { type Condition, cause } from '../../../judge/condition.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import { type BalancerFacts, unreadSourceOf } from '../facts.ts';

/** A controller attaches a certificate within seconds, so these do not get the hours that a deployment does. */
export function listenerFaults(facts: BalancerFacts): Condition[] {
  const { listenerFaults: faults = [] } = facts.observation;
  const refused = new Set(faults.flatMap(({ kind, object }) => (kind === 'host-uncovered' ? object : [])));
  return faults.map(({ kind, key, object, ...fault }) => {
    const owned = { ...fault, area: 'balancers' } as const;
    const isBehind = kind === 'not-attached';
    const lacking = [`not-attached|${object}`];
    return {
      ...owned,
      rule: isBehind ? 'rotation-not-reflected' : 'certificate-unusable',
      // While its hosts have another certificate, that one is judged by itself.
      severity: isBehind && !refused.has(object) ? 'warning' : undefined,
      about: `${kind}|${key}`,
      subject: fault.certificate,
      replicas: [],
      groupBy: [`${kind}|${fault.component}|${fault.namespace}`],
      fires: { after: windowOf(policyFor(facts.policy, owned), 'reload') },
      // While AWS cannot be read the host is asked, and a handshake shows the same fault.
      explains: isBehind ? lacking : [cause.unusableSecret(unreadSourceOf(fault.certificate))],
      symptomOf: kind === 'host-uncovered' ? lacking : [],
    };
  });
}
