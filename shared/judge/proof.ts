import { isInferredFrom } from '../model/entry.ts';
import { hasDeclaredTrust } from '../model/issuer-bundle.ts';
import type { ServedChains } from '../model/observation.ts';
import type { Proof } from '../model/result.ts';
import type { Coverage } from './coverage.ts';
import type { CertificateLocation } from './track/certificate-locations.ts';
import type { TrackedCertificate, TrackedEntry } from './track/certificates.ts';

export function proofOf({ groups }: TrackedEntry, coverage: Coverage): Proof {
  const answering = groups.filter(({ observation }) => observation.served.some(({ answers }) => answers.value));
  if (answering.length === 0) return groups.some((group) => mayBeServed(group, coverage)) ? 'unseen' : 'stored';
  if (answering.every(servesAnother))
    return answering.some(({ observation }) => isInferredFrom(observation, 'mount')) ? 'unseen' : 'stored';

  const hasHiddenGroup = Object.keys(groups[0].memory.servers).length > groups.length;
  const isAccountedFor = (group: TrackedCertificate): boolean =>
    isEveryReplicaSeen(group, coverage) || hasNeverServed(group);
  if (hasHiddenGroup || !groups.every(isAccountedFor)) return 'sampled';
  return answering.every(isEveryReplicaCompared) ? 'proven' : 'seen';
}

function mayBeServed({ observation: { usage, notAsked, dependsOn } }: TrackedCertificate, coverage: Coverage): boolean {
  const hasServers = usage === 'serving' || usage === 'signing';
  return hasServers && (notAsked?.why !== 'no-servers' || dependsOn.some(coverage.hasFailed));
}

function isEveryReplicaSeen({ observation }: TrackedCertificate, coverage: Coverage): boolean {
  const { served, notAsked, dependsOn } = observation;
  if (notAsked && notAsked.why !== 'no-servers') return false;
  if (served.length === 0) return !dependsOn.some(coverage.hasFailed);
  return served.every(({ sampled, answers }) => !sampled && answers.value !== undefined);
}

/** A further port that refuses every handshake, as Vault's cluster port does. */
export function hasNeverServed({ observation: { served } }: TrackedCertificate): boolean {
  const refuses = ({ answers: { failure } }: ServedChains): boolean =>
    failure?.kind === 'absent' && failure.code !== 'sidecar-answers';
  return served.length > 0 && served.every(refuses);
}

function replicasSeen({ locations }: TrackedCertificate): CertificateLocation[] {
  return locations.filter(({ stage, seen }) => stage === 'replica' && seen);
}

/** The replicas that gave the right certificate or a stale one. Any other answer says nothing of the source. */
function replicasCompared(group: TrackedCertificate): CertificateLocation[] {
  const stale = new Set(group.stale.map(({ location }) => location));
  const hasCurrent = ({ seen = [] }: CertificateLocation): boolean =>
    seen.some(([leaf]) => leaf.sha256 === group.current?.sha256);
  return replicasSeen(group).filter((replica) => stale.has(replica) || hasCurrent(replica));
}

/** Whether its replicas all gave some other certificate. Where their clients' CAs are known, that one is judged in its place. */
function servesAnother(group: TrackedCertificate): boolean {
  const { source, observation } = group;
  const isJudgedAsServed = hasDeclaredTrust(observation) || observation.mustHaveName;
  const isGuessed = isInferredFrom(observation, 'mount') && isJudgedAsServed;
  return source?.chain !== undefined && !isGuessed && replicasCompared(group).length === 0;
}

function isEveryReplicaCompared(group: TrackedCertificate): boolean {
  const { expected, served } = group.observation;
  // A later certificate than the last that is known was issued unseen.
  if (expected.from === 'per-replica')
    return served.every(({ name, answers }) =>
      answers.value?.every(
        ({ chain }) => chain[0].notBefore <= (expected.issued?.get(name) ?? Number.NEGATIVE_INFINITY),
      ),
    );
  return group.source?.chain !== undefined && replicasCompared(group).length === replicasSeen(group).length;
}
