import type { ProbeContext } from '../discover/context.ts';
import type { Discoverer, Workload } from '../discover/workload.ts';
import type { Failure } from '../model/failure.ts';
import { groupBy } from '../model/group.ts';
import { LIMITS } from '../model/limits.ts';
import { probeId } from '../model/probe.ts';
import { probeOf } from './contacts.ts';
import { handshakesIn, isAsked } from './schedule.ts';

const PAST_THE_LIMIT: Failure = { kind: 'broken', code: 'not-asked', cause: 'its workload is past a limit' };

/**
 * What each replica serves for each certificate is kept in memory, which all the clusters of a process share.
 * The namespaces with the fewest certificates get every replica, and among equals the first do. The others share what is
 * left of the limit, and are unknown.
 */
export function withinLimit({ probes }: ProbeContext, discoverer: Discoverer, workload: Workload): Workload {
  const { component, replicas } = workload;
  const served = handshakesIn([workload]);
  if (served <= LIMITS.servedByWorkload || replicas.length < 2) return workload;

  const owners = groupBy(workload.certificates.filter(isAsked), ({ namespace }) => namespace ?? workload.namespace);
  let left: number = LIMITS.servedByWorkload;
  for (const [namespace, { length }] of [...owners].sort(([, a], [, b]) => a.length - b.length)) {
    if (length * replicas.length > left) break;
    left -= length * replicas.length;
    owners.delete(namespace);
  }
  const cut = new Set([...owners.values()].flat());
  const mostReplicas = Math.max(1, Math.floor(left / cut.size));

  const { area } = discoverer;
  const cause = `its ${replicas.length} replicas serve ${served} certificates in all, more than the limit of ${LIMITS.servedByWorkload}, so only ${mostReplicas} are checked`;
  const [name, label] = [`served-limit/${area}/${component}`, `all replicas of ${component}`];
  const group = probeId({ kind: 'group', name });
  for (const namespace of owners.keys()) {
    const ofTenant = { name: `${name}/${namespace}`, label: `${label} for the certificates in ${namespace}` };
    const ref = { kind: 'gap', ...(namespace === workload.namespace ? { name, label } : ofTenant) } as const;
    probes.push({ ref, area, namespace, group, failure: { kind: 'broken', cause } });
  }
  // What was known of a replica that is not asked must not pass for repaired.
  const kept = left === LIMITS.servedByWorkload ? mostReplicas : replicas.length;
  const unasked = [
    ...[...cut].flatMap(({ ownProbe }) => ownProbe ?? []),
    ...replicas.slice(kept).map((replica) => probeOf(discoverer, workload, replica)),
  ];
  for (const probe of unasked) probes.push({ ...probe, failure: PAST_THE_LIMIT });
  return {
    ...workload,
    replicas: replicas.slice(0, kept),
    certificates: workload.certificates.map((each) => (cut.has(each) ? { ...each, mostReplicas } : each)),
  };
}
