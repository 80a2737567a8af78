import type { ProbeContext } from '../discover/context.ts';
import { APISERVER } from '../model/cluster.ts';
import { isInferredFrom } from '../model/entry.ts';
import type { CertificateObservation, ComponentObservation, Observation } from '../model/observation.ts';
import type { RemedyBook } from '../model/remedy.ts';
import { cachedSigners } from './handshake-cache.ts';
import { knownRootsOf } from './known-roots.ts';
import type { ObservationParts } from './plan.ts';
import { signersOf } from './signers.ts';
import type { ProbedCertificate, ProbedWorkload } from './workload.ts';

/** An endpoint can add replicas to a component that has fixed replicas, whose remedies and signals come first. */
export function fixedFirst(workloads: readonly ProbedWorkload[]): ProbedWorkload[] {
  const rank = ({ workload }: ProbedWorkload): number => Number(workload.membership !== 'fixed');
  return workloads.toSorted((a, b) => rank(a) - rank(b));
}

/** Joins what the probes found into what the judge is given. */
export function assemble(
  context: ProbeContext,
  parts: ObservationParts,
): { observation: Observation; remedies: RemedyBook } {
  const areas = [...parts.areas.values()];
  const workloads = areas.flatMap((area) => area.workloads);
  const ranked = fixedFirst(workloads);
  const { server, certificate: serverCertificate } = parts.server;
  const all = [
    ...workloads.flatMap(({ certificates, workload, component: { name: component, area } }) => {
      const { namespace, membership, configured: namedByUser = false } = workload;
      return certificates.filter(isFollowed).map((each) => {
        const { planned } = each;
        const renewer = (planned.renewer.kind === 'unknown' && workload.renewer) || planned.renewer;
        const owner = { component, area, namespace: planned.namespace ?? namespace, membership, namedByUser, renewer };
        return { each, owner };
      });
    }),
    ...(serverCertificate
      ? [{ each: serverCertificate, owner: { ...KUBECONFIG_SERVER, area: serverCertificate.area } }]
      : []),
  ];
  const found = all.filter(({ each }) => !each.planned.asksForClientCas);
  const clientCas = all.flatMap(({ each: { id, planned, served }, owner }) => {
    const { asksForClientCas, name, arrival, dependsOn } = planned;
    return asksForClientCas ? { ...asksForClientCas, ...owner, id, name, arrival, dependsOn, served } : [];
  });
  const certificates = found.map(({ each: { id, planned, served, issued }, owner }): CertificateObservation => {
    const { serverNames, notNeededAtStart, remedies, unasked, mostReplicas, sourceFor, issues, ...declared } = planned;
    const why = serverNames.length === 0 ? 'no-servers' : mostReplicas === undefined ? undefined : 'limit';
    return { ...declared, notAsked: declared.notAsked ?? (why && { why }), id, served, issued, ...owner };
  });
  const knownRoots = knownRootsOf(certificates, context.spec.extraCas);
  const observation: Observation = {
    ...Object.assign({}, ...areas.map(({ signals }) => signals)),
    bundles: areas.flatMap(({ signals }) => signals?.bundles ?? []),
    profile: context.memory.profile?.name,
    listableAreas: context.memory.listableAreas,
    clockOffset: context.deadline.clockOffset(),
    probes: context.probes.filter(({ skipped }) => !skipped),
    skipped: context.probes.filter(({ skipped }) => skipped),
    certificates,
    clientCas,
    components: mergedByName(ranked.map(({ component }) => component)),
    server,
    knownRoots,
    signers: signersOf({ certificates, server, knownRoots }, cachedSigners(context.remembered.handshakes)),
    nodes: Object.assign({}, ...areas.map(({ nodes }) => nodes)),
    canary: parts.canary,
    credential: context.credentialLife,
  };
  const remedies: RemedyBook = {
    certificates: new Map(found.map(({ each }) => [each.id, each.planned.remedies])),
    notNeededAtStart: new Set(found.flatMap(({ each }) => (each.planned.notNeededAtStart ? each.id : []))),
    components: new Map(ranked.toReversed().map(({ workload }) => [workload.component, workload.remedies])),
    cluster: Object.assign({}, ...areas.map((area) => area.remedies)),
  };
  return { observation, remedies };
}

const KUBECONFIG_SERVER = { component: APISERVER, membership: 'listed', namedByUser: false } as const;

function isFollowed({ planned, served }: ProbedCertificate): boolean {
  if (planned.serverNames.length === 0) return planned.expected.from === 'source';
  return served.length > 0 || !isInferredFrom(planned, 'name');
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
