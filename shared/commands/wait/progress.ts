import { AUTO_COVER_PROBES } from '../../discover/auto-cover.ts';
import { suggestion } from '../../input/nearest.ts';
import type { FailedProbe } from '../../judge/coverage.ts';
import { KEY_FAULTS } from '../../judge/rules/certificate-unusable.ts';
import type { TrackedCertificate } from '../../judge/track/certificates.ts';
import type { Tracking } from '../../judge/track.ts';
import { isOptional } from '../../model/area.ts';
import type { CertificateRef } from '../../model/certificate.ts';
import { declaredSource, sourceNoun } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { API_PROBE, type ProbeId, probeId } from '../../model/probe.ts';
import { describeProbe } from '../../model/probe-wording.ts';
import { distinct, shellWord, someOf } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import { isInScope, type Scope } from '../../report/scope/scope.ts';
import { isIssuingInUse, issuingObstacle } from './issuing.ts';
import { type LocationProgress, locationsOf, oncePerHolder } from './locations.ts';
import { isNewer, isNodesOwn } from './newer.ts';
import { failuresHiding } from './within-scope.ts';

export interface Goal {
  /** Names of certificates or of their Secrets. Without any, all that can be compared. */
  certificates?: string[];
  /** What must be served, instead of what each Secret holds. */
  sha256?: string;
  /** Or any certificate that was made since then. Without names, this is about each apiserver's own. */
  newerThan?: Instant;
  /** Only the certificates of these namespaces and areas. */
  scope?: Scope;
}

/** How far one cluster has got. */
export interface RotationProgress {
  name: string;
  done: boolean;
  /** Its copies and replicas. */
  holders: LocationProgress[];
  /** What stands in the way besides those. */
  obstacles: string[];
  /** What is wrong with the goal, so that waiting longer cannot help. */
  hopeless?: string;
  /** A Secret holds a certificate that no replica can load, so the rotation has failed. */
  unusable?: boolean;
  notes: string[];
  /** The cluster has nothing in the goal's scope, so there is nothing to wait for. */
  skipped?: boolean;
}

type Facts = Tracking['facts'];

const NO_SECRET = 'Say which one to wait for, with --certificate-file, --fingerprint or --newer-than.';

function namesOf({ observation }: TrackedCertificate): string[] {
  const source = declaredSource(observation);
  return [observation.name, observation.foundAs, ...(source ? [source.location, source.name] : [])];
}

/** For a cluster that gave no answer. */
export function noProgress(name: string, obstacle: string): RotationProgress {
  return { name, done: false, holders: [], obstacles: [obstacle], notes: [] };
}

/** Pure: what one poll, and the progress before it, say of the goal. */
export function rotationProgress(
  name: string,
  facts: Facts,
  goal: Goal,
  before: RotationProgress | undefined,
): RotationProgress {
  const certificates = awaitedGroups(facts, goal, before);
  const bySecrets = !goal.sha256 && goal.newerThan === undefined;
  const everything = !goal.certificates && bySecrets;
  // Whoever says what to wait for wants all of it seen.
  const excused = everything ? facts.coverage.accepted : new Map<ProbeId, string>();
  const earlier = groupBy(before?.holders ?? [], ({ certificate }) => certificate);
  const locations = certificates.flatMap((certificate) => {
    const { newerThan, sha256: wanted = certificate.current?.sha256 } = goal;
    if (newerThan === undefined && !wanted) return [];
    const isWanted = (leaf: CertificateRef): boolean =>
      newerThan === undefined ? leaf.sha256 === wanted : isNewer(facts, certificate, leaf, newerThan);
    return locationsOf(facts, certificate, isWanted, earlier.get(certificate.observation.name) ?? [], excused);
  });
  // A leaf from before its CA changed is no fault, and may stay for hours.
  const holders = oncePerHolder(everything ? locations.filter(({ shownBy }) => !shownBy) : locations);

  const failures = failuresThatMatter(facts, certificates, everything, goal.scope);
  const obstacles = failures
    .filter(({ id }) => !excused.has(id))
    .map(({ ref, failure }) => `Cannot see ${describeProbe(ref)}: ${failure.cause}.`);
  if (bySecrets) {
    const awaited = everything ? certificates.filter(isIssuingInUse) : certificates;
    obstacles.push(...distinct(awaited.flatMap((each) => issuingObstacle(each) ?? [])));
    obstacles.push(...distinct(certificates.flatMap(({ observation }) => observation.pendingChange ?? [])));
  }
  const wrongGoal = faultOfGoal(facts, certificates, goal);
  // What could not be seen may be the whole reason, and may pass.
  const hopeless = mayHideScope(facts, goal.scope) ? undefined : wrongGoal;
  if (wrongGoal && obstacles.length === 0) obstacles.push(wrongGoal);

  if (obstacles.length === 0) {
    const holdersOf = groupBy(holders, ({ certificate }) => certificate);
    const unshown = certificates.filter(
      ({ observation: { name, usage } }) =>
        !holdersOf.get(name)?.some(({ stage }) => stage === 'replica' || usage !== 'serving'),
    );
    if (goal.certificates)
      obstacles.push(
        ...distinct(unshown.map(({ observation }) => `No replica was seen to serve ${observation.name}.`)),
      );
    else if (goal.sha256 && certificates.length === 0) obstacles.push('No Secret or replica has that certificate yet.');
    else if (!holders.some(({ stage }) => stage === 'replica')) obstacles.push('No replica was seen.');
  }

  const unusable = certificates
    .flatMap((certificate) => certificate.unusable)
    .filter(
      ({ keyFault, chain }) => keyFault === 'mismatch' && (!goal.sha256 || goal.sha256 === chain.value?.[0].sha256),
    );
  if (unusable[0])
    obstacles.push(
      `No replica can use the certificate in ${unusable[0].location}: ${KEY_FAULTS.mismatch} (certificate-unusable).`,
    );
  // The Secret may be about to be made, so this does not end the wait.
  const faulty = certificates.flatMap((certificate) => certificate.unusable).filter(({ fault }) => fault);
  for (const location of distinct(faulty.map(({ location }) => location)))
    obstacles.push(`The Secret ${location} holds nothing that can be served (certificate-unusable).`);
  return {
    name,
    done: obstacles.length === 0 && holders.every(({ state }) => state === 'current'),
    holders,
    obstacles,
    hopeless,
    unusable: unusable.length > 0 || undefined,
    notes: bySecrets
      ? [...distinct(certificates.flatMap(comparisonNotes)), ...excusedNotes(certificates, failures, excused)]
      : [],
  };
}

/** All the server groups of each entry that the goal is about. */
export function awaitedGroups(facts: Facts, goal: Goal, before: RotationProgress | undefined): TrackedCertificate[] {
  const awaitedBefore = new Set(before?.holders.map(({ certificate }) => certificate));
  return facts.entries.flatMap(({ entry, groups }) =>
    isInScope(goal.scope ?? {}, entry) && groups.some((each) => isConcerned(each, goal, awaitedBefore)) ? groups : [],
  );
}

function isConcerned(certificate: TrackedCertificate, goal: Goal, awaitedBefore: ReadonlySet<string>): boolean {
  const { observation, memory, source, locations } = certificate;
  if (goal.certificates) return namesOf(certificate).some((name) => goal.certificates?.includes(name));
  if (goal.newerThan !== undefined) return isNodesOwn(certificate);
  if (!goal.sha256) return memory.current !== undefined || isIssuingInUse(certificate);
  const chains = [source?.chain, ...locations.flatMap(({ seen = [] }) => seen)];
  return chains.some((chain) => chain?.[0].sha256 === goal.sha256) || awaitedBefore.has(observation.name);
}

function faultOfGoal(facts: Facts, certificates: readonly TrackedCertificate[], goal: Goal): string | undefined {
  const absent = goal.certificates?.find((name) => !certificates.flatMap(namesOf).includes(name));
  const known = facts.entries.flatMap(({ entry }) => (isInScope(goal.scope ?? {}, entry) ? entry.name : []));
  if (absent !== undefined)
    return `It has no certificate named ${shellWord(absent)}; ${suggestion(absent, known, 'certificates')}`;
  if (goal.sha256) return undefined;
  if (goal.newerThan !== undefined)
    return certificates.length > 0
      ? undefined
      : 'No apiserver here shows a certificate of its own. Say which one to wait for, with --certificate.';
  // cert-manager deletes the request that shows what a Secret holds. The one that it is issuing will show that again.
  const issuing = new Set(certificates.filter(issuingObstacle).map(({ memory }) => memory));
  const uncompared = certificates.filter(({ source, memory }) => !source && !issuing.has(memory));
  if (goal.certificates) {
    const [first] = uncompared.map(({ observation }) => observation);
    return first && `No ${sourceNoun(first.arrival)} was read that says which ${first.name} is current. ${NO_SECRET}`;
  }
  return uncompared.length === certificates.length
    ? `No Secret was read that says which certificate is current. ${NO_SECRET}`
    : undefined;
}

function comparisonNotes({ observation, source }: TrackedCertificate): string[] {
  const { name, arrival } = observation;
  if (!source)
    return [`The replicas of ${name} were compared only with each other: no ${sourceNoun(arrival)} was read.`];
  const byCopy = source.location !== declaredSource(observation)?.location;
  return byCopy ? [`The replicas of ${name} were compared only with its copy: the source was not read.`] : [];
}

/** One for each reason under `accept`. */
function excusedNotes(
  certificates: readonly TrackedCertificate[],
  failures: readonly FailedProbe[],
  excused: ReadonlyMap<ProbeId, string>,
): string[] {
  const gaps = [
    ...certificates.flatMap(({ observation: { name, served } }) =>
      served.map(({ answers }) => ({ id: answers.probe, what: `unseen replicas of ${name}` })),
    ),
    ...failures.map(({ id, ref }) => ({ id, what: describeProbe(ref) })),
  ];
  return [...groupBy(gaps, ({ id }) => excused.get(id))].flatMap(([reason, own]) => {
    const all = distinct(own.map(({ what }) => what));
    return reason === undefined ? [] : `Not waited for, as accepted (${reason}): ${someOf(all)}.`;
  });
}

/** Metrics, leases, CA bundles and the like do not. */
function mayHideCertificates({ id, ref }: FailedProbe): boolean {
  if (ref.kind === 'gap') return AUTO_COVER_PROBES.includes(id);
  if (ref.kind === 'object') return ref.type !== 'ConfigMap';
  return ['api', 'distribution', 'pods', 'apiserver-addresses', 'list'].includes(ref.kind);
}

/** Whether something that could not be seen may have certificates of the scope in it. */
export function mayHideScope(facts: Facts, scope: Scope | undefined): boolean {
  const { unknown, neverSeen } = facts.coverage;
  const failed = scope ? [...unknown, ...neverSeen.flatMap(({ probes }) => probes)] : unknown;
  return failed.filter(mayHideCertificates).some(failuresHiding(facts, scope));
}

/** The failures that could hide a replica or a certificate of the goal. */
function failuresThatMatter(
  facts: Facts,
  certificates: readonly TrackedCertificate[],
  everything: boolean,
  scope: Scope | undefined,
): FailedProbe[] {
  const { coverage } = facts;
  const hidesScope = failuresHiding(facts, scope);
  const listsOf = (of: readonly TrackedCertificate[]): ProbeId[] =>
    of.flatMap(({ observation: { component, dependsOn } }) => [probeId({ kind: 'pods', component }), ...dependsOn]);
  const ofControlPlane = (['distribution', 'apiserver-addresses'] as const).map((kind) => probeId({ kind }));
  const needsControlPlane = !scope || certificates.some(({ observation }) => !isOptional(observation.area));
  const always = [API_PROBE, ...(needsControlPlane ? ofControlPlane : [])];
  const sources = certificates.flatMap(({ observation }) => declaredSource(observation)?.chain.probe ?? []);
  const needed = new Set([...always, ...listsOf(certificates), ...sources]);
  const unserved = certificates.filter(
    ({ observation: { usage, served } }) => usage === 'serving' && !served.some(({ answers }) => answers.value),
  );
  const balancers = unserved.flatMap(({ observation }) =>
    observation.served.filter(({ sampled }) => sampled).map(({ answers }) => answers.probe),
  );
  // `check` ignores what it never reached. `wait` must not.
  const required = new Set([...listsOf(unserved), ...balancers]);
  const owners = new Set(
    certificates.flatMap(({ observation }) => (isOptional(observation.area) && observation.namespace) || []),
  );
  const hidesIssuing = ({ ref }: FailedProbe): boolean =>
    ref.kind === 'list' && ref.type === 'Certificate' && (ref.namespace ? owners.has(ref.namespace) : owners.size > 0);
  const neverSeen = new Set(coverage.neverSeen.flatMap(({ probes }) => probes.map(({ id }) => id)));
  const hidesPart = (probe: FailedProbe): boolean =>
    (neverSeen.has(probe.id) || coverage.accepted.has(probe.id)) && mayHideCertificates(probe);
  return [
    ...coverage.unknown.filter(
      (probe) =>
        needed.has(probe.id) || hidesIssuing(probe) || (everything && mayHideCertificates(probe) && hidesScope(probe)),
    ),
    ...coverage.notCovered.filter(
      (probe) => required.has(probe.id) || (everything && hidesPart(probe) && hidesScope(probe)),
    ),
  ];
}
