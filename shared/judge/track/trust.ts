import { isOptional } from '../../model/area.ts';
import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../../model/cluster.ts';
import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { CaRef, TrustMemory } from '../../model/trust.ts';
import { type CheckContext, clusterNow, toLocalTime } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import { distinctCas, hasCa, inferExpectedCas } from './ca-sets.ts';
import { digestOf, refsOfSubjects, type TrustGroup, type TrustLocation, trustGroupsOf } from './trust-groups.ts';

/** A location with what it has now or, if it was not seen, had last. */
export interface JudgedLocation extends TrustLocation {
  cas: CaRef[];
  seen: boolean;
  lacks: CaRef[];
  keeps: CaRef[];
}

export interface TrackedTrust {
  group: TrustGroup;
  locations: JudgedLocation[];
  /** Those that lack or keep a CA. */
  behind: JudgedLocation[];
  /** When the oldest of those differences began. */
  since: Instant;
  steppedAt?: Instant;
}

export interface TrustTracking {
  tracked: TrackedTrust[];
  memory: Record<string, TrustMemory> | undefined;
}

const MOST_IN_EVENT = 12;
const APISERVERS = `clients|control-plane|${APISERVER}`;
const DELEGATING = [SCHEDULER, CONTROLLER_MANAGER].map((component) => `clients|control-plane|${component}`);

const listDigest = (cas: readonly CaRef[]): string => digestOf(cas.map(({ id }) => id).join());
const without = (list: readonly CaRef[], others: readonly CaRef[]): CaRef[] => {
  const ids = new Set(others.map(({ id }) => id));
  return list.filter(({ id }) => !ids.has(id));
};
const isBehind = ({ lacks, keeps }: JudgedLocation): boolean => lacks.length + keeps.length > 0;

/** Follows each bundle from its source to its copies, and each component's client CAs over its replicas. */
export function trackTrust(context: CheckContext, coverage: Coverage): TrustTracking {
  const earlier = context.earlier.trust ?? {};
  const groups = trustGroupsOf(context.observation, clusterNow(context));
  const present = new Set(groups.map(({ id }) => id));
  const unseen = Object.entries(earlier).filter(
    ([id, { locations }]) =>
      !present.has(id) && Object.values(locations).some(({ probe }) => coverage.isUnknown(probe)),
  );
  const memory = new Map(unseen);
  const tracked: TrackedTrust[] = [];
  for (const group of groups.toSorted((a, b) => Number(b.id === APISERVERS) - Number(a.id === APISERVERS))) {
    const before = earlier[group.id];
    const known = knownLocations(group, before, coverage);
    if (known.length === 0) continue;
    const locations =
      group.bundle?.role === 'published-by-apiservers'
        ? judgePublished(group, known, before, earlier, memory)
        : withoutFrontProxy(group, judgeLocations(group, known, before), before, memory.get(APISERVERS));
    const next = memoryOf(context, group, locations, before);
    if (before) recordChanges(context, group, locations, before);
    else recordChanges(context, group, locations.filter(isBehind), undefined);
    memory.set(group.id, next);
    const since = Math.min(context.now, ...Object.values(next.disputed ?? {}).map((each) => each.since));
    tracked.push({ group, locations, behind: locations.filter(isBehind), since, steppedAt: next.steppedAt });
  }
  const entries = [...memory].sort(([a], [b]) => byText(a, b));
  return { tracked, memory: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}

/** One that cannot be seen is taken to hold what it held. */
function knownLocations(
  { locations }: TrustGroup,
  before: TrustMemory | undefined,
  coverage: Coverage,
): JudgedLocation[] {
  const known = new Map<string, JudgedLocation>();
  const listed = new Map(locations.map((location) => [location.key, location]));
  for (const [key, { list, name, stage, probe }] of Object.entries(before?.locations ?? {})) {
    const cas = before?.lists[list];
    if (cas && coverage.isUnknown(probe))
      known.set(key, { key, name, stage, probe, ...listed.get(key), cas, seen: false, lacks: [], keeps: [] });
  }
  for (const { cas, ...location } of locations)
    if (cas) known.set(location.key, { ...location, cas, seen: true, lacks: [], keeps: [] });
  return [...known.values()].sort((a, b) => byText(a.key, b.key));
}

function judgeLocations(
  { bundle }: TrustGroup,
  locations: JudgedLocation[],
  before: TrustMemory | undefined,
): JudgedLocation[] {
  const source = locations.find(({ stage }) => stage === 'source');
  // The source may have changed since it was last read.
  if (bundle?.source && !source?.seen) return locations.map((location) => asBefore(location, before));
  const expected =
    source?.cas ??
    inferExpectedCas(
      locations.map(({ cas }) => cas),
      before?.lists[before.agreed ?? ''],
      before?.lists[before.agreedBefore ?? ''],
    );
  return locations.map((location) => ({
    ...location,
    lacks: without(expected, location.cas),
    keeps: bundle?.copiesMayKeep ? [] : without(location.cas, expected),
  }));
}

/**
 * A scheduler or controller manager that starts before the API answers goes without the front-proxy CA for good, as
 * kubeadm's first one does, and no client minds. A handshake does not say which CA that is. So these may differ in any
 * that every apiserver has had since before the apiservers' CAs last changed.
 */
function withoutFrontProxy(
  { id }: TrustGroup,
  locations: JudgedLocation[],
  before: TrustMemory | undefined,
  apiservers: TrustMemory | undefined,
): JudgedLocation[] {
  if (!DELEGATING.includes(id) || !apiservers) return locations;
  const lists = Object.values(apiservers.lists);
  const settled = distinctCas(lists).filter(
    (ca) => !before?.disputed?.[ca.id] && lists.every((list) => hasCa(list, ca)),
  );
  return locations.map((each) => ({
    ...each,
    lacks: without(each.lacks, settled),
    keeps: without(each.keeps, settled),
  }));
}

function asBefore(location: JudgedLocation, before: TrustMemory | undefined): JudgedLocation {
  if (!before?.locations[location.key]?.behind) return location;
  const disputed = distinctCas(Object.values(before.lists)).filter(({ id }) => before.disputed?.[id]);
  const wanted = disputed.filter(({ id }) => before.disputed?.[id]?.wanted);
  const keeps = without(disputed, wanted).filter((ca) => hasCa(location.cas, ca));
  return { ...location, seen: false, lacks: without(wanted, location.cas), keeps };
}

/**
 * Apiservers add their client CAs to the published bundle, never remove one, and leave out those that have expired. A
 * handshake shows no dates, so only a CA that they were seen to gain is missed there.
 */
function judgePublished(
  { bundle }: TrustGroup,
  locations: JudgedLocation[],
  before: TrustMemory | undefined,
  earlier: Record<string, TrustMemory>,
  present: ReadonlyMap<string, TrustMemory>,
): JudgedLocation[] {
  const [had, has] = [earlier[APISERVERS], present.get(APISERVERS)].map((each) => each?.lists[each.agreed ?? '']);
  const awaited = (has ?? []).filter((ca) => before?.disputed?.[ca.id] || (had && !hasCa(had, ca)));
  return locations.map((location) => {
    const published = bundle?.copies.find((copy) => copy.location === location.key)?.certificates.value;
    if (!published) return { ...location, lacks: awaited.filter((ca) => before?.disputed?.[ca.id]) };
    return { ...location, lacks: without(awaited, refsOfSubjects(published.map(({ subject }) => subject))) };
  });
}

/** A bundle can have a copy in each of thousands of namespaces. Those are remembered only while they are behind. */
function isRemembered({ area, bundle }: TrustGroup, location: JudgedLocation): boolean {
  return !(bundle && isOptional(area)) || location.stage === 'source' || isBehind(location);
}

function memoryOf(
  context: CheckContext,
  group: TrustGroup,
  locations: readonly JudgedLocation[],
  before: TrustMemory | undefined,
): TrustMemory {
  const lists: TrustMemory['lists'] = {};
  const keep = (cas: CaRef[] | undefined): string | undefined => {
    if (!cas) return undefined;
    lists[listDigest(cas)] = cas;
    return listDigest(cas);
  };
  const behind = locations.filter(isBehind);
  const remembered = locations
    .filter((location) => isRemembered(group, location))
    .map((location) => {
      const { key, name, stage, probe, cas } = location;
      return [key, { list: keep(cas) ?? '', probe, name, stage, behind: isBehind(location) || undefined }] as const;
    });

  const [agreed, agreedBefore] = [before?.agreed, before?.agreedBefore].map((digest) => before?.lists[digest ?? '']);
  const common = behind.length === 0 && !group.bundle?.source ? locations[0]?.cas : undefined;
  const moved = common !== undefined && listDigest(common) !== before?.agreed;

  const disputed: NonNullable<TrustMemory['disputed']> = {};
  for (const location of behind) {
    for (const ca of [...location.lacks, ...location.keeps]) {
      const wanted = location.lacks.includes(ca);
      const known = before?.disputed?.[ca.id];
      disputed[ca.id] ??= known?.wanted === wanted ? known : { since: beganAt(context, locations, location), wanted };
    }
  }
  const caughtUp = locations.some((location) => before?.locations[location.key]?.behind && !isBehind(location));
  return {
    locations: Object.fromEntries(remembered),
    agreed: keep(moved ? common : agreed),
    agreedBefore: keep(moved ? agreed : agreedBefore),
    lists,
    disputed: behind.length > 0 ? disputed : undefined,
    steppedAt: behind.length === 0 ? undefined : caughtUp ? context.now : before?.steppedAt,
  };
}

/** A copy has differed since it or its source was last written. One that is empty may just have been made. */
function beganAt(context: CheckContext, locations: readonly JudgedLocation[], copy: JudgedLocation): Instant {
  const writtenAt = locations.find(({ stage }) => stage === 'source')?.writtenAt;
  if (writtenAt === undefined || copy.writtenAt === undefined || copy.cas.length === 0) return context.now;
  return Math.max(toLocalTime(context, Math.max(writtenAt, copy.writtenAt)), context.previousCheckAt ?? 0);
}

function recordChanges(
  { events }: CheckContext,
  group: TrustGroup,
  locations: readonly JudgedLocation[],
  before: TrustMemory | undefined,
): void {
  const { name: bundle, component, area } = group;
  const subjects = (cas: readonly CaRef[]): string[] => cas.slice(0, MOST_IN_EVENT).map(({ subject }) => subject);
  const about = { type: 'trust', bundle, component, area, namespace: group.namespace } as const;
  for (const location of locations) {
    const known = before?.locations[location.key];
    const [to, behind] = [listDigest(location.cas), isBehind(location)];
    if (known ? known.list === to && behind === (known.behind ?? false) : !behind) continue;
    const had = before?.lists[known?.list ?? ''] ?? location.cas;
    events.push({
      ...about,
      holder: location.name,
      stage: location.stage,
      from: known?.list,
      to,
      cas: subjects(location.cas),
      added: subjects(without(location.cas, had)),
      removed: subjects(without(had, location.cas)),
      behind,
    });
  }
  const keys = new Set(locations.map(({ key }) => key));
  for (const [key, { name, stage, list, behind }] of Object.entries(before?.locations ?? {})) {
    if (behind && !keys.has(key))
      events.push({ ...about, holder: name, stage, from: list, cas: [], added: [], removed: [], behind: false });
  }
}
