import { memoize } from 'es-toolkit/function/memoize';
import { areasOff, WHOLE_CLUSTER_AREA } from '../model/area.ts';
import type { Certificate, CertificateRef } from '../model/certificate.ts';
import { type ClusterSpec, possibleAreas } from '../model/cluster.ts';
import { declaredSource } from '../model/entry.ts';
import type { OpenFinding } from '../model/memory.ts';
import { isCaUsage, type Observation } from '../model/observation.ts';
import type {
  CertificateFacts,
  CertificateResult,
  ClusterView,
  FindingResult,
  LeafResult,
  Proof,
  RenewerResult,
  ReplicaResult,
  ServedResult,
} from '../model/result.ts';
import { statusOf } from '../model/status.ts';
import { byText } from '../model/text.ts';
import { formatInstant } from '../model/time.ts';
import { blindspotsOf } from './blindspots.ts';
import type { Facts } from './condition.ts';
import { FLAPPING_WITHIN } from './findings/lifecycle.ts';
import { narrowingOf } from './narrowing.ts';
import { proofOf } from './proof.ts';
import { whyOnlySeen } from './seen-reason.ts';
import type { TrackedEntry } from './track/certificates.ts';
import { chainKey } from './track/chains.ts';
import { seenNow } from './track/locations.ts';
import { negotiatedAt } from './track/negotiated.ts';
import { renewerOfEntry, renewerOfLeaf } from './track/renewers.ts';
import { trustNotJudged } from './trust/refusals.ts';

export function viewOf(spec: ClusterSpec, facts: Facts, open: readonly OpenFinding[], asleep: boolean): ClusterView {
  const all = facts.entries.map((tracked) => ({
    tracked,
    observation: facts.observation,
    proof: proofOf(tracked, facts.coverage),
    trustNotJudged: trustNotJudged(facts, tracked.entry.servers),
  }));
  const internal = all.filter(({ tracked }) => tracked.groups[0].memory.madeAtStart);
  const listed = all.filter(({ tracked }) => !tracked.groups[0].memory.madeAtStart);
  const unseen = listed.flatMap(({ tracked, proof }) => (proof === 'unseen' ? tracked : []));
  const { unknown, notCovered } = blindspotsOf(facts, unseen);
  // While the API does not answer, it is not known what the credential may list.
  const denied = facts.coverage.apiFailure ? [] : possibleAreas(spec).filter((area) => !facts.cover.includes(area));
  const findings = open.map(findingResult).sort(worstFirst);
  return {
    name: spec.name,
    labels: spec.labels,
    profile: facts.observation.profile,
    status: statusOf(findings, unknown.length > 0),
    asleep: asleep || undefined,
    areasOff: areasOff(facts.cover),
    areasDenied: denied.length > 0 ? denied : undefined,
    narrowedBy: narrowingOf(spec, facts),
    certificates: listed.map(certificateResult),
    internalCertificates: internal.length > 0 ? internal.map(certificateResult) : undefined,
    replicas: replicaResults(facts),
    findings,
    unknown,
    notCovered,
  };
}

function worstFirst(a: FindingResult, b: FindingResult): number {
  const isUnknown = (finding: FindingResult): number => Number(finding.rule === 'not-observable');
  return (
    byText(a.state, b.state) ||
    isUnknown(a) - isUnknown(b) ||
    byText(a.severity, b.severity) ||
    byText(a.rule + a.subject, b.rule + b.subject)
  );
}

function findingResult({ finding, clearSince, flapping }: OpenFinding): FindingResult {
  const result = { ...finding, since: formatInstant(finding.since), deadline: formatInstant(finding.deadline) };
  if (clearSince === undefined) return result;
  const [repairedAt, until] = [formatInstant(clearSince), formatInstant(clearSince + FLAPPING_WITHIN)];
  return {
    ...result,
    repairedAt,
    remedy: [
      `Repaired at ${repairedAt}. It stays open until ${flapping ? `${until} because it was flapping` : 'the cluster wakes'}.`,
    ],
  };
}

function factsOf({ serial, sha256, notBefore, notAfter }: CertificateRef): CertificateFacts {
  return { serial, sha256, notBefore: formatInstant(notBefore), notAfter: formatInstant(notAfter) };
}

function leafResult(
  leaf: Certificate,
  { serial, sha256, notBefore, notAfter }: CertificateFacts,
  own: RenewerResult,
  ofEntry: RenewerResult,
): LeafResult {
  const { subject, issuer, dnsNames, ipAddresses, keyType, keyId: keySha256, usages, signatureAlgorithm } = leaf;
  const names = [...dnsNames, ...ipAddresses];
  const renewer = own.kind === ofEntry.kind ? undefined : own;
  // A spread of the facts would cost 2 kB for each leaf.
  return {
    serial,
    sha256,
    notBefore,
    notAfter,
    subject,
    issuer,
    names,
    keyType,
    keySha256,
    usages,
    signatureAlgorithm,
    renewer,
  };
}

function certificateResult({
  tracked: { entry, groups },
  observation: whole,
  proof,
  trustNotJudged,
}: {
  tracked: TrackedEntry;
  observation: Observation;
  proof: Proof;
  trustNotJudged?: string;
}): CertificateResult {
  const { name, component, area, namespace } = entry;
  const [{ source, observation: first }] = groups;
  const sharedFacts = memoize(factsOf, { getCacheKey: ({ sha256 }) => sha256 });
  const copies = new Map<string, CertificateResult['copies'][number]>();
  const served = new Map<string, ServedResult>();
  for (const { observation, locations, stale } of groups) {
    const wrong = new Set(stale.map(({ held }) => held));
    const isOwn = observation.area === area && observation.component === component;
    const foundIn = isOwn ? undefined : { area: observation.area, component: observation.component };
    for (const location of locations) {
      const { name, stage, sampled, schedule } = location;
      for (const held of location.held.filter((each) => seenNow(location, each))) {
        const { serial, sha256, notBefore, notAfter } = sharedFacts(held);
        const stale = wrong.has(held);
        // A pod that gives one chain on two ports is listed once.
        const key = `${name} ${chainKey(held)} ${stale}`;
        if (stage === 'copy') copies.set(key, { location: name, serial, sha256, notBefore, notAfter, stale });
        else {
          const listed: ServedResult = served.get(key) ?? {
            replica: name,
            serial,
            sha256,
            notBefore,
            notAfter,
            stale,
            sampled,
            foundIn,
            schedule,
          };
          listed.negotiated = negotiatedAt(location, held, listed.negotiated);
          served.set(key, listed);
        }
      }
    }
  }
  const seen = groups.flatMap(({ locations }) => locations.flatMap(({ seen = [] }) => seen));
  const chains = [...(source?.chain ? [source.chain] : []), ...seen];
  const roots = (first.usage === 'root' && declaredSource(first)?.cas) || [];
  const allLeaves = [...chains.map(([leaf]) => leaf), ...roots];
  const leaves = [...new Map(allLeaves.map((leaf) => [leaf.sha256, leaf])).values()];
  const renewer = renewerOfEntry(whole, entry.servers, leaves);
  return {
    name,
    proof,
    whyNotProven: proof === 'seen' ? whyOnlySeen({ entry, groups }) : undefined,
    component,
    area,
    namespace,
    usage: first.usage === 'serving' ? 'serving' : isCaUsage(first.usage) ? 'ca' : 'client',
    arrival: first.arrival,
    renewer,
    source: source?.location,
    trustNotJudged,
    expected: source ? sharedFacts(source.leaf) : null,
    copies: [...copies.values()],
    served: [...served.values()],
    leaves: leaves.map((leaf) =>
      leafResult(leaf, sharedFacts(leaf), renewerOfLeaf(whole, entry.servers, leaf), renewer),
    ),
  };
}

function replicaResults({ observation, replicas }: Facts): ReplicaResult[] {
  const restartsSeen = new Map(replicas.map(({ observation: { key }, memory }) => [key, memory.restarts]));
  return observation.components.flatMap(({ name: component, area, replicas }) =>
    replicas.map(({ key, name, node, container, route, metrics }) => ({
      area: area === WHOLE_CLUSTER_AREA ? undefined : area,
      component,
      name,
      node,
      restarts: restartsSeen.get(key) ?? container?.restartCount ?? 0,
      ready: container?.ready,
      revision: container?.revision,
      route,
      metrics: metrics?.value !== undefined,
      leader: metrics?.value?.leader,
    })),
  );
}
