import type { CertificateRef, Chain } from '../../model/certificate.ts';
import { APISERVER } from '../../model/cluster.ts';
import {
  type CertificateEntry,
  declaredSource,
  hasOrigin,
  isShared,
  type ServerGroup,
  storedChains,
} from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { CertificateMemory, ChainRef, ServerGroupMemory } from '../../model/memory.ts';
import type { KeyFault, StoredChain } from '../../model/observation.ts';
import { API_PROBE, type ProbeId } from '../../model/probe.ts';
import type { Instant } from '../../model/time.ts';
import type { CheckContext } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import { contextFor, subjectOf } from '../overrides.ts';
import { agreementOf, withSharingDecided } from './agreement.ts';
import { type CertificateLocation, locationsOfGroup, locationsOfHiddenGroup } from './certificate-locations.ts';
import { chainComparison } from './chain-comparison.ts';
import { chainRefOf } from './chains.ts';
import { earlierEntries, joinEntries } from './entries.ts';
import { type EntryPast, pastOf } from './entry-memory.ts';
import { type Basis, type Behind, follow, type SourceReading } from './follow.ts';
import { deadlineOf, graceFor, lastNodeBack } from './grace.ts';
import { splitByKeyFamily } from './key-families.ts';
import { locationMemory, seenNow } from './locations.ts';
import {
  locationsIn,
  type Rotated,
  recordGone,
  recordHolders,
  recordMerges,
  recordRenewals,
  type Stale,
  trackRotation,
  withNoneSeenStale,
} from './rotations.ts';
import { splitByEvidence } from './signers.ts';
import { arrivalOf, startedClock, trackSniConfig } from './source-changes.ts';

/** Where the current chain is stored. `chain` is absent if this check could not read it, and only knows it. */
export interface TrackedSource {
  location: string;
  probe: ProbeId;
  leaf: CertificateRef;
  chain: Chain | undefined;
}

/** An entry as one of its server groups has it. The rules judge each group by itself. */
export interface TrackedCertificate {
  observation: ServerGroup;
  basis: Basis;
  source: TrackedSource | undefined;
  current: ChainRef | undefined;
  /** This check saw it at some location of the entry. */
  currentIsSeen: boolean;
  locations: CertificateLocation[];
  stale: Stale[];
  /** Its source and copies that no server could load. */
  unusable: StoredChain[];
  rotated: Rotated | undefined;
  /** At the check before, a rotation had not reached every location. */
  wasRotating: boolean;
  memory: CertificateMemory;
}

export interface TrackedEntry {
  entry: CertificateEntry;
  groups: [TrackedCertificate, ...TrackedCertificate[]];
}

type Rollouts = Record<string, { steppedAt?: Instant }>;

export function trackCertificates(
  context: CheckContext,
  coverage: Coverage,
  rollouts: Rollouts,
): { tracked: TrackedEntry[]; memory: Record<string, CertificateMemory> } {
  const { observation, earlier } = context;
  const known = earlierEntries(earlier.certificates, observation.certificates, coverage.isUnknown);
  const entries = splitByKeyFamily(joinEntries(observation.certificates, known), known);
  const names = new Set(entries.map(({ name }) => name));
  const claimed = new Set(entries.flatMap(({ servers }) => servers.map(({ id }) => id)));
  const continued = new Set<CertificateMemory>();

  const tracked = entries.map((entry) => {
    const past = pastOf(entry, known, names);
    for (const each of past.continued) continued.add(each);
    const hidden = Object.entries(past.memory?.servers ?? {}).filter(([id]) => !claimed.has(id) && known.isHidden(id));
    for (const [id] of hidden) claimed.add(id);
    return trackEntry(context, coverage, rollouts, { entry, past, hidden });
  });

  const memory = Object.fromEntries(tracked.map(({ entry, groups }) => [entry.id, groups[0].memory]));
  for (const each of Object.values(earlier.certificates)) {
    if (continued.has(each)) continue;
    const isHidden = Object.keys(each.servers).some((id) => !claimed.has(id) && known.isHidden(id));
    if (isHidden) memory[each.id] = notSeen(context, each);
    else recordGone(context, each);
  }
  return { tracked, memory };
}

/** The memory of an entry that this check could not look for. */
function notSeen(context: CheckContext, known: CertificateMemory): CertificateMemory {
  const servers = Object.entries(known.servers).map(([id, group]) => [
    id,
    groupMemory(group, locationsOfHiddenGroup(context, id, group)),
  ]);
  return { ...known, ...withoutCurrentSeen(context, known), servers: Object.fromEntries(servers) };
}

/** For a check that could not tell which chain is current. */
function withoutCurrentSeen(
  context: CheckContext,
  { lastSeenAt = context.previousCheckAt, rotation }: CertificateMemory,
): Pick<CertificateMemory, 'lastSeenAt' | 'rotation'> {
  return { lastSeenAt, rotation: rotation && withNoneSeenStale(context, rotation) };
}

function groupMemory(
  { dependsOn }: Pick<ServerGroupMemory, 'dependsOn'>,
  locations: readonly CertificateLocation[] = [],
): ServerGroupMemory {
  return { dependsOn, locations: Object.fromEntries(locations.map((each) => [each.key, locationMemory(each)])) };
}

function trackEntry(
  context: CheckContext,
  coverage: Coverage,
  rollouts: Rollouts,
  { entry: found, past, hidden }: { entry: CertificateEntry; past: EntryPast; hidden: [string, ServerGroupMemory][] },
): TrackedEntry {
  const { memory: before, continued } = past;
  const all = [
    ...found.servers.flatMap((group) => locationsOfGroup(context, coverage, group, before?.servers[group.id])),
    ...hidden.flatMap(([id, group]) => locationsOfHiddenGroup(context, id, group)),
  ];
  const agreedOn = agreementOf(found, all, before);
  const entry = withSharingDecided(found, agreedOn !== undefined);
  const { servers, ...identity } = entry;
  const madeAtStart = hasOrigin(servers[0], 'process-start');
  const { reading, stored } = readSource(context, coverage, entry);
  const sniConfig = trackSniConfig(context, entry, before?.sniConfig);
  const started = startedClock(context, entry, sniConfig);
  const sniChanged = sniConfig?.hash !== before?.sniConfig?.hash;
  const sourceLeaf = stored?.chain.value?.[0];
  const comparison = chainComparison(context, { entry, locations: all, before, sourceLeaf, started, sniChanged });
  const { basis, expected: current, behind, memory: expected } = follow(reading, all, before, comparison);
  // A pod that is not ready and had no fault is not blamed for what it has missed since.
  const overtaken = new Set(behind.flatMap(({ location }) => (coverage.awaited.has(location.probe) ? location : [])));
  const locations = all.filter((location) => !overtaken.has(location));
  const differing = behind
    .filter(({ location }) => !overtaken.has(location))
    .map((each) => withDeadline(context, rollouts, entry, each));
  const { stale, notYetShown } = splitByEvidence(context, entry, differing);
  recordMerges(context, entry, continued);
  if (!madeAtStart) recordHolders(context, entry, continued.flatMap(locationsIn), locations);

  const locationsBy = groupBy(locations, ({ group }) => group);
  const groups = [...servers.map((group) => [group.id, group] as const), ...hidden];
  const memory: CertificateMemory = {
    ...identity,
    ...expected,
    madeAtStart,
    agreedOn,
    sniConfig,
    servers: Object.fromEntries(groups.map(([id, group]) => [id, groupMemory(group, locationsBy.get(id))])),
  };
  let rotated: Rotated | undefined;
  if (current) {
    ({ rotation: memory.rotation, rotated } = trackRotation(context, {
      entry,
      before: continued.length > 0 ? before : undefined,
      current,
      isInferred: basis === 'peers',
      locations,
      stale: [...stale, ...notYetShown],
      started,
      graceOf: (held) =>
        Math.max(
          ...servers.map((group) => graceFor(contextFor(context, subjectOf(group)), servers[0].usage, held, started)),
        ),
    }));
  } else if (basis === 'none') {
    if (!madeAtStart) recordRenewals(context, entry, locations);
  } else if (before) {
    // A change of the list of names must still be new to the next check that can compare.
    Object.assign(memory, withoutCurrentSeen(context, before), { sniConfig: before.sniConfig });
  }

  const { source: location } = expected;
  const { probe = API_PROBE, value: chain } = stored?.chain ?? {};
  const source = current && location !== undefined ? { location, probe, leaf: current, chain } : undefined;
  const staleBy = groupBy(stale, ({ location }) => location.group);
  const currentIsSeen = locations.some((each) =>
    each.held.some((held) => held.sha256 === current?.sha256 && seenNow(each, held)),
  );
  const knownKeyFault = standingKeyFault(entry, before, memory, currentIsSeen);
  memory.keyFault = stored?.keyFault ? { fault: stored.keyFault, probe } : knownKeyFault;
  const shared = {
    basis,
    source,
    current,
    currentIsSeen,
    rotated,
    wasRotating: before?.rotation !== undefined,
    memory,
  };
  const tracked = servers.map((observation): TrackedCertificate => {
    const own = { locations: locationsBy.get(observation.id) ?? [], stale: staleBy.get(observation.id) ?? [] };
    const unusable = unusableIn(observation, own.locations, own.stale, current && knownKeyFault?.fault);
    return { observation, ...shared, ...own, unusable };
  });
  return { entry, groups: tracked as TrackedEntry['groups'] };
}

/** One area may be allowed to read what another is not. A copy stands in for a source that none may read. */
function readSource(
  { observation }: CheckContext,
  coverage: Coverage,
  { servers }: CertificateEntry,
): { reading: SourceReading<ChainRef>; stored?: StoredChain } {
  const sources = servers.flatMap((group) => declaredSource(group) ?? []);
  const all = [...sources, ...servers.flatMap((group) => storedChains(group).slice(1))];
  const stored =
    sources.find(({ chain }) => chain.value) ?? all.find(({ chain }) => chain.value ?? coverage.isUnknown(chain.probe));
  if (!stored) {
    const isSame = (location: string): boolean => all.some((each) => each.location === location);
    return { reading: { state: 'unread', isSame, otherwise: isShared(servers[0]) ? 'peers' : 'none' } };
  }
  const { location, chain } = stored;
  if (!chain.value) return { reading: { state: 'unknown' } };
  return { reading: { state: 'read', location, value: chainRefOf(observation, chain.value) }, stored };
}

function withDeadline(
  context: CheckContext,
  rollouts: Rollouts,
  entry: CertificateEntry,
  { location, held, clock }: Behind<ChainRef, CertificateLocation>,
): Stale {
  const group = entry.servers.find(({ id }) => id === location.group) ?? entry.servers[0];
  const { component, usage, arrival: own } = group;
  // The clock has the arrival of the entry's slowest group.
  const arrival = own === arrivalOf(entry) ? clock.arrival : own;
  const node = location.sampled && component === APISERVER ? lastNodeBack(context) : location.node;
  const steppedAt = arrival === 'rollout' ? rollouts[component]?.steppedAt : undefined;
  const grace = graceFor(contextFor(context, subjectOf(group)), usage, held, { at: clock.at, arrival });
  const deadline = deadlineOf(context, clock.at, grace, { steppedAt, node });
  return { location, held, seen: seenNow(location, held), since: clock.at, deadline };
}

/** What was known of a source's key stands until the key is read again, the source changes, or a replica has loaded it. */
function standingKeyFault(
  { servers }: CertificateEntry,
  before: CertificateMemory | undefined,
  { current, source }: CertificateMemory,
  currentIsSeen: boolean,
): CertificateMemory['keyFault'] {
  const known = before?.keyFault;
  if (!known || currentIsSeen || source === undefined || current?.sha256 !== before.current?.sha256) return undefined;
  const isRead = servers.flatMap(storedChains).some(({ chain }) => chain.value && chain.probe === known.probe);
  return isRead ? undefined : known;
}

/** A key that rotawatch cannot read may be in a form that the server can, so it counts only if no replica took it up. */
function unusableIn(
  group: ServerGroup,
  locations: readonly CertificateLocation[],
  stale: readonly Stale[],
  knownOfSource: KeyFault | undefined,
): StoredChain[] {
  if (group.binding.kind === 'inferred' && group.served.length === 0) return [];
  const isStale = new Set(stale.map(({ location }) => location));
  const replicas = locations.filter(({ stage }) => stage === 'replica');
  const nobodyLoadedIt = replicas.length > 0 && replicas.every((replica) => isStale.has(replica));
  const stored = storedChains(group).map((each, index) =>
    index === 0 && knownOfSource ? { ...each, keyFault: knownOfSource } : each,
  );
  return stored.filter(
    ({ fault, keyFault }) => fault || keyFault === 'mismatch' || (keyFault === 'unreadable' && nobodyLoadedIt),
  );
}
