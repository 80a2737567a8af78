import type { CertificateRef } from '../model/certificate.ts';
import type { ClusterIdentity } from '../model/cluster.ts';
import type { OpenFinding } from '../model/memory.ts';
import type {
  CertificateFacts,
  CertificateResult,
  ClusterView,
  FindingResult,
  ReplicaResult,
  Status,
} from '../model/result.ts';
import { byText } from '../model/text.ts';
import { formatInstant } from '../model/time.ts';
import type { Facts } from './condition.ts';
import type { TrackedReplica } from './restarts.ts';
import type { TrackedCertificate } from './rotations.ts';

export function viewOf(
  { name, labels }: ClusterIdentity,
  facts: Facts,
  open: readonly OpenFinding[],
  asleep: boolean,
): ClusterView {
  const { unknown, notCovered } = facts.sight;
  const findings = open.map(findingResult).sort(worstFirst);
  return {
    name,
    labels,
    profile: facts.observation.profile,
    status: statusOf(findings, unknown.length > 0),
    asleep: asleep || undefined,
    certificates: facts.certificates.map(certificateResult),
    replicas: facts.replicas.map(replicaResult),
    findings,
    unknown,
    notCovered,
  };
}

function statusOf(findings: readonly FindingResult[], unknown: boolean): Status {
  if (findings.some(({ state, rule }) => state === 'firing' && rule !== 'not-observable')) return 'violation';
  if (unknown) return 'unknown';
  return findings.length > 0 ? 'pending' : 'compliant';
}

function worstFirst(a: FindingResult, b: FindingResult): number {
  const blindness = (finding: FindingResult): number => Number(finding.rule === 'not-observable');
  return (
    byText(a.state, b.state) ||
    blindness(a) - blindness(b) ||
    byText(a.severity, b.severity) ||
    byText(a.rule + a.subject, b.rule + b.subject)
  );
}

function findingResult({ finding, clearSince }: OpenFinding): FindingResult {
  const clear =
    clearSince === undefined
      ? []
      : [`Not seen since ${formatInstant(clearSince)}. It came back once, so it resolves after 30 clear minutes.`];
  return {
    ...finding,
    evidence: [...finding.evidence, ...clear],
    since: formatInstant(finding.since),
    deadline: formatInstant(finding.deadline),
    repairedAt: clearSince === undefined ? undefined : formatInstant(clearSince),
  };
}

function factsOf({ serial, sha256, notBefore, notAfter }: CertificateRef): CertificateFacts {
  return { serial, sha256, notBefore: formatInstant(notBefore), notAfter: formatInstant(notAfter) };
}

function certificateResult({ observation, source, current, holders }: TrackedCertificate): CertificateResult {
  const { name, component, usage, arrival } = observation;
  const seenAt = (
    stage: 'copy' | 'replica',
  ): (CertificateFacts & { stale: boolean; name: string; sampled?: boolean })[] =>
    holders
      .filter((holder) => holder.stage === stage)
      .flatMap(({ name, seen = [], served }) =>
        seen
          .toSorted((a, b) => byText(a.sha256, b.sha256))
          .map((each) => ({
            name,
            ...factsOf(each),
            stale: current !== undefined && each.sha256 !== current.sha256,
            sampled: served?.sampled,
          })),
      );
  return {
    name,
    component,
    usage,
    arrival,
    source: source?.location,
    expected: source ? factsOf(source.certificate) : null,
    copies: seenAt('copy').map(({ name: location, sampled: _, ...rest }) => ({ location, ...rest })),
    served: seenAt('replica').map(({ name: replica, ...rest }) => ({ replica, ...rest })),
  };
}

function replicaResult({ component, observation, memory }: TrackedReplica): ReplicaResult {
  const { name, node, container, route, metrics } = observation;
  return {
    component: component.name,
    name,
    node,
    restarts: memory.restarts,
    ready: container?.ready,
    revision: container?.revision,
    route,
    metrics: metrics?.value !== undefined,
    leader: metrics?.value?.leader,
  };
}
