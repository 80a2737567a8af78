import type { ProbeContext } from '../discover/context.ts';
import type { Failure } from '../model/failure.ts';
import { type ProbeResult, probeId } from '../model/probe.ts';
import { byText } from '../model/text.ts';
import { isAsked } from './schedule.ts';
import type { ProbedWorkload } from './workload.ts';

export const NOT_REACHED: Failure = {
  kind: 'broken',
  code: 'not-asked',
  cause: 'a replica was not reached on its port',
};

/**
 * Records the probes of an area's replicas. Each port of a proxy is a workload, and all have one probe for a pod. Where the
 * pod answers on another port, a failure belongs to the certificates of its own port, and so to their owners.
 */
export function recordReplicaProbes({ probes }: ProbeContext, workloads: readonly ProbedWorkload[]): void {
  const served = workloads.flatMap(({ certificates }) => certificates.flatMap((each) => each.served));
  const answering = new Set(served.flatMap(({ answers }) => (answers.value ? answers.probe : [])));
  for (const { workload, replicaProbes } of workloads) {
    const ownProbes = workload.certificates.filter(isAsked).flatMap(({ ownProbe }) => ownProbe ?? []);
    const ofPort: ProbeResult[] = [];
    for (const probe of replicaProbes) {
      if (probe.failure && ownProbes.length > 0 && answering.has(probeId(probe.ref))) ofPort.push(probe);
      else probes.push(probe);
    }
    if (ofPort.length === 0) continue;
    for (const probe of ownProbes) probes.push({ ...probe, failure: NOT_REACHED });

    const failed = ofPort.filter(({ failure }) => failure?.code !== 'not-asked');
    const { failure, area } = failed.toSorted((a, b) => byText(probeId(a.ref), probeId(b.ref)))[0] ?? {};
    if (!failure) continue;
    const { component, namespace = '' } = workload;
    const parents = failed.map(({ ref }) => probeId(ref)).sort();
    for (const owner of new Set(ownProbes.map((probe) => probe.namespace ?? namespace))) {
      const ref = { kind: 'port', component, namespace, owner } as const;
      probes.push({ ref, area, namespace: owner, parents, failure: { kind: 'broken', cause: failure.cause } });
    }
  }
}
