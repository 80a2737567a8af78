import type { Certificate } from '../model/certificate.ts';
import { declaredSource } from '../model/entry.ts';
import { hasDeclaredTrust } from '../model/issuer-bundle.ts';
import type { RuleId } from '../model/rules.ts';
import { type Condition, type Facts, findingKey } from './condition.ts';
import { isClustersOwn } from './overdue.ts';
import { isSelfSigned } from './paths.ts';
import type { TrackedCertificate } from './track/certificates.ts';

/** The faults that harm only a client that verifies. */
const RULES: readonly RuleId[] = [
  'rotation-not-reflected',
  'replicas-disagree',
  'renewal-overdue',
  'certificate-expired',
];

/** A self-signed certificate that nothing is known to verify, as on a metrics port, is never critical. */
export function withUnverifiedAsWarnings(facts: Facts, conditions: readonly Condition[]): Condition[] {
  if (conditions.length === 0) return [];
  const entryOf = new Map(
    facts.entries.flatMap(({ groups }) => groups.map(({ observation }) => [observation.remediesOf, groups] as const)),
  );
  // What cert-manager reports is about a whole entry, and names none of its server groups.
  const entryNamed = new Map(
    facts.entries.flatMap(({ groups }) =>
      groups.flatMap(({ observation: { renewer, name } }) =>
        renewer.kind === 'cert-manager' ? [[name, groups] as const] : [],
      ),
    ),
  );
  return conditions.map((condition) => {
    const { rule, about, certificateId, certificate = '' } = condition;
    const groups = certificateId === undefined ? entryNamed.get(certificate) : entryOf.get(certificateId);
    if (!RULES.includes(rule) || !groups || groups.some(mayBeVerified)) return condition;
    const leaves = groups.flatMap(({ observation }) => [
      ...(declaredSource(observation)?.chain.value?.slice(0, 1) ?? []),
      ...observation.served.flatMap(({ answers }) => answers.value?.map(({ chain }) => chain[0]) ?? []),
    ]);
    const isUnverified =
      leaves.length > 0
        ? leaves.every((leaf) => isSelfSigned(facts.observation.signers, leaf) || isMadeByClientGo(leaf))
        : certificateId !== undefined &&
          facts.earlier.findings[findingKey(rule, about)]?.finding.severity === 'warning';
    return isUnverified ? { ...condition, severity: 'warning', ending: undefined } : condition;
  });
}

/** What Go's Kubernetes library calls self-signed, as in kube-rbac-proxy: `HOST@TIME`, from a CA that it then forgets. */
export function isMadeByClientGo({ subject, issuer }: Certificate): boolean {
  const [, host] = /^(.+)@\d+$/.exec(subject) ?? [];
  return host !== undefined && host === /^(.+)-ca@\d+$/.exec(issuer)?.[1];
}

function mayBeVerified({ observation }: TrackedCertificate): boolean {
  const { usage, mustHaveName, namedByUser, served } = observation;
  // A CA that no server gives is there to verify others.
  if (served.length === 0 && declaredSource(observation)?.chain.value?.[0].isCa) return true;
  return (
    usage !== 'serving' || hasDeclaredTrust(observation) || mustHaveName || namedByUser || isClustersOwn(observation)
  );
}
