import { clusterNow } from '../../../judge/context.ts';
import { APISERVER } from '../../../model/cluster.ts';
import type { Hazard } from '../../../model/outlook.ts';
import { DAY } from '../../../model/time.ts';
import type { ControlPlaneFacts } from '../facts.ts';
import { LIFE, reportingServers, SUBJECT } from './reported-expiries.ts';

/** The first to end of the certificates that only metrics tell of. k3s renews them when it starts, and at no other time. */
export function reportedExpiryHazards(facts: ControlPlaneFacts, before: readonly Hazard[]): Hazard[] {
  const earlier = before.filter((each) => each.risk === 'no-known-renewer');
  const servers = reportingServers(facts);
  const [first] = servers
    .flatMap(({ name, metrics }) => metrics?.value?.expiries?.map((each) => ({ ...each, name })) ?? [])
    .sort((a, b) => a.secondsLeft - b.secondsLeft);
  if (!first) return earlier;

  const notAfter = clusterNow(facts) + first.secondsLeft * 1000;
  const known = earlier[0]?.leaves[0];
  // The gauge is set twice an hour. Only a restart renews them, and the server that ends first may not have answered.
  const isSame = known && Math.abs(known.notAfter - notAfter) < DAY;
  const isUnasked = known && servers.some(({ name, metrics }) => name === known.heldBy && !metrics?.value?.expiries);
  if (isSame || (isUnasked && known.notAfter < notAfter)) return earlier;
  return [
    {
      risk: 'no-known-renewer',
      area: 'control-plane',
      component: APISERVER,
      certificate: SUBJECT,
      leaves: [{ notBefore: notAfter - LIFE, notAfter, heldBy: first.name }],
      evidence: ['Only the metrics tell of them, to the day. They are renewed only when a server starts.'],
      cure: facts.advise('renew', { component: APISERVER, replicas: [{ name: first.name }] }),
    },
  ];
}
