import { isConnected, type ProbeContext } from '../discover/context.ts';
import { discoverersFor } from '../discover/discoverers.ts';
import { type OpenOptions, withProbeContext } from '../discover/open.ts';
import { isOptional } from '../model/area.ts';
import { APISERVER, type ClusterSpec, SCHEDULER } from '../model/cluster.ts';
import type { CertificateObservation, ComponentObservation, Observation } from '../model/observation.ts';
import type { ObserverMemory } from '../model/observer-memory.ts';
import type { RemedyBook } from '../model/remedy.ts';
import { probeArea, probeOptionalArea } from './area.ts';
import { runCanary } from './canary.ts';
import { probeKubeconfigServer } from './kubeconfig-server.ts';
import { sawRotation } from './metrics-plan.ts';
import { memoryAfter } from './remember.ts';
import { signersOf } from './signers.ts';
import type { ProbedCertificate } from './workload.ts';

export interface Observed {
  observation: Observation;
  remedies: RemedyBook;
  /** To be passed to the next observation of this cluster as `remembered`. */
  memory: ObserverMemory;
  /** The namespaces in which an opt-in turned out to be granted. */
  optIns: ProbeContext['optIns'];
  /** About how the cluster is reached, such as skipped verification. */
  warnings: string[];
}

/** Does all of one check's cluster I/O, and judges nothing. Whatever fails is a value in what it returns. */
export function observe(spec: ClusterSpec, options: OpenOptions): Promise<Observed> {
  return withProbeContext(spec, options, async (context) => {
    const discoverers = discoverersFor(spec);
    const areas = await Promise.all(
      discoverers.filter(({ area }) => !isOptional(area)).map((each) => probeArea(context, each)),
    );
    const workloads = areas.flatMap((area) => area.workloads);
    // The requests that an old client certificate makes are counted from the check that sees it replaced.
    if (sawRotation(context))
      await Promise.all(workloads.flatMap(({ readInFull }) => readInFull.map((read) => read())));
    // An endpoint can add replicas to a component of the control plane, whose remedies and signals come first.
    const fixedFirst = workloads.toSorted(
      (a, b) => Number(b.workload.membership === 'fixed') - Number(a.workload.membership === 'fixed'),
    );
    const scheduler = fixedFirst.find(({ component }) => component.name === SCHEDULER);
    const [{ server, certificate: serverCertificate }, canary] = await Promise.all([
      probeKubeconfigServer(context, workloads),
      spec.canary && isConnected(context) ? runCanary(context, spec.canary.namespace, scheduler) : undefined,
    ]);

    // Only now, so that no amount of tenants' objects takes time or memory from the control plane.
    const optional = await Promise.all(
      discoverers
        .filter(({ area }) => isConnected(context) && isOptional(area))
        .map((each) => probeOptionalArea(context, each)),
    );
    areas.push(...optional);
    for (const list of [workloads, fixedFirst]) list.push(...optional.flatMap((area) => area.workloads));

    const found = [
      ...workloads.flatMap(({ certificates, workload: { namespace, podsStarting }, component: { name, area } }) =>
        certificates.filter(isFollowed).map((each) => ({
          each,
          owner: {
            component: name,
            area,
            namespace: each.planned.namespace ?? namespace,
            workloadNamespace: namespace,
            podsStarting,
          },
        })),
      ),
      ...(serverCertificate
        ? [{ each: serverCertificate, owner: { component: APISERVER, area: 'control-plane' as const } }]
        : []),
    ];
    const certificates = withDistinctNames(found.map(({ each, owner }) => ({ ...observationOf(each), ...owner })));
    const observation: Observation = {
      ...Object.assign({}, ...areas.map(({ signals }) => signals)),
      bundles: areas.flatMap(({ signals }) => signals?.bundles ?? []),
      profile: context.memory.profile?.name,
      clockOffset: context.deadline.clockOffset(),
      probes: context.probes,
      certificates,
      components: mergedByName(fixedFirst.map(({ component }) => component)),
      server,
      signers: signersOf(certificates, server),
      nodes: Object.assign({}, ...areas.map(({ nodes }) => nodes)),
      canary,
      credential: context.credentialLife,
    };
    const remedies: RemedyBook = {
      certificates: new Map(found.map(({ each }) => [each.id, each.planned.remedies])),
      components: new Map(fixedFirst.toReversed().map(({ workload }) => [workload.component, workload.remedies])),
      cluster: Object.assign({}, ...areas.map((area) => area.remedies)),
    };
    return {
      observation,
      remedies,
      memory: memoryAfter(context),
      optIns: context.optIns,
      warnings: context.access?.warnings ?? [],
    };
  });
}

function isFollowed({ planned, served }: ProbedCertificate): boolean {
  return planned.optional ? served.length > 0 : planned.source !== undefined || planned.serverNames.length > 0;
}

function observationOf({ id, planned, served }: ProbedCertificate): Omit<CertificateObservation, 'component' | 'area'> {
  const { serverNames: _, remedies: __, ...declared } = planned;
  return { ...declared, id, served };
}

/** People pick certificates by name, in `wait` and in the history, so no two are shown under the same one. */
function withDistinctNames(certificates: readonly CertificateObservation[]): CertificateObservation[] {
  const taken = new Set<string>();
  return certificates.map((certificate) => {
    let { name } = certificate;
    while (taken.has(name)) name = `${name} (${isOptional(certificate.area) ? certificate.area : 'found'})`;
    taken.add(name);
    return { ...certificate, name };
  });
}

function mergedByName(components: readonly ComponentObservation[]): ComponentObservation[] {
  const merged = new Map<string, ComponentObservation>();
  for (const component of components) {
    const known = merged.get(component.name) ?? { ...component, replicas: [] };
    const keys = new Set(known.replicas.map(({ key }) => key));
    merged.set(component.name, {
      ...known,
      replicas: [...known.replicas, ...component.replicas.filter(({ key }) => !keys.has(key))],
    });
  }
  return [...merged.values()];
}
