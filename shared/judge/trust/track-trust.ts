import { isOptional } from '../../model/area.ts';
import { APISERVER } from '../../model/cluster.ts';
import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { CaRef, TrustMemory } from '../../model/trust.ts';
import { type CheckContext, clusterNow, toLocalTime } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import { distinctCas, hasCa, inferExpectedCas } from './expected.ts';
import { digestOf, refsOfSubjects, type TrustGroup, type TrustHolder, trustGroupsOf } from './groups.ts';

/** A holder with what it has now or, if it was not seen, had last. */
export interface JudgedHolder extends TrustHolder {
  cas: CaRef[];
  seen: boolean;
  lacks: CaRef[];
  keeps: CaRef[];
}

export interface TrackedTrust {
  group: TrustGroup;
  holders: JudgedHolder[];
  /** Those that lack or keep a CA. */
  behind: JudgedHolder[];
  /** When the oldest of those differences began. */
  since: Instant;
  steppedAt?: Instant;
}

export interface TrustTracking {
  tracked: TrackedTrust[];
  memory: Record<string, TrustMemory> | undefined;
}

const MOST_IN_EVENT = 12;

const listDigest = (cas: readonly CaRef[]): string => digestOf(cas.map(({ id }) => id).join());
const without = (list: readonly CaRef[], others: readonly CaRef[]): CaRef[] => {
  const ids = new Set(others.map(({ id }) => id));
  return list.filter(({ id }) => !ids.has(id));
};
const isBehind = ({ lacks, keeps }: JudgedHolder): boolean => lacks.length + keeps.length > 0;

/** Follows each bundle from its source to its copies, and each component's client CAs over its replicas. */
export function trackTrust(context: CheckContext, coverage: Coverage): TrustTracking {
  const earlier = context.earlier.trust ?? {};
  const groups = trustGroupsOf(context.observation, clusterNow(context));
  const present = new Set(groups.map(({ id }) => id));
  const unseen = Object.entries(earlier).filter(
    ([id, { holders }]) => !present.has(id) && Object.values(holders).some(({ probe }) => coverage.isUnknown(probe)),
  );
  const memory = new Map(unseen);
  const tracked: TrackedTrust[] = [];
  for (const group of groups) {
    const before = earlier[group.id];
    const known = knownHolders(group, before, coverage);
    if (known.length === 0) continue;
    const holders =
      group.bundle?.role === 'published-by-apiservers'
        ? judgePublished(group, known, before, earlier, memory)
        : judgeHolders(group, known, before);
    const next = memoryOf(context, group, holders, before);
    if (before) recordChanges(context, group, holders, before);
    else recordChanges(context, group, holders.filter(isBehind), undefined);
    memory.set(group.id, next);
    const since = Math.min(context.now, ...Object.values(next.disputed ?? {}).map((each) => each.since));
    tracked.push({ group, holders, behind: holders.filter(isBehind), since, steppedAt: next.steppedAt });
  }
  const entries = [...memory].sort(([a], [b]) => byText(a, b));
  return { tracked, memory: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}

/** One that cannot be seen is taken to hold what it held. */
function knownHolders({ holders }: TrustGroup, before: TrustMemory | undefined, coverage: Coverage): JudgedHolder[] {
  const known = new Map<string, JudgedHolder>();
  const listed = new Map(holders.map((holder) => [holder.key, holder]));
  for (const [key, { list, name, stage, probe }] of Object.entries(before?.holders ?? {})) {
    const cas = before?.lists[list];
    if (cas && coverage.isUnknown(probe))
      known.set(key, { key, name, stage, probe, ...listed.get(key), cas, seen: false, lacks: [], keeps: [] });
  }
  for (const { cas, ...holder } of holders)
    if (cas) known.set(holder.key, { ...holder, cas, seen: true, lacks: [], keeps: [] });
  return [...known.values()].sort((a, b) => byText(a.key, b.key));
}

function judgeHolders(
  { bundle }: TrustGroup,
  holders: JudgedHolder[],
  before: TrustMemory | undefined,
): JudgedHolder[] {
  const source = holders.find(({ stage }) => stage === 'source');
  // The source may have changed since it was last read.
  if (bundle?.source && !source?.seen) return holders.map((holder) => asBefore(holder, before));
  const expected =
    source?.cas ??
    inferExpectedCas(
      holders.map(({ cas }) => cas),
      before?.lists[before.agreed ?? ''],
      before?.lists[before.agreedBefore ?? ''],
    );
  return holders.map((holder) => ({
    ...holder,
    lacks: without(expected, holder.cas),
    keeps: bundle?.copiesMayKeep ? [] : without(holder.cas, expected),
  }));
}

function asBefore(holder: JudgedHolder, before: TrustMemory | undefined): JudgedHolder {
  if (!before?.holders[holder.key]?.behind) return holder;
  const disputed = distinctCas(Object.values(before.lists)).filter(({ id }) => before.disputed?.[id]);
  const wanted = disputed.filter(({ id }) => before.disputed?.[id]?.wanted);
  const keeps = without(disputed, wanted).filter((ca) => hasCa(holder.cas, ca));
  return { ...holder, seen: false, lacks: without(wanted, holder.cas), keeps };
}

/**
 * Apiservers add their client CAs to the published bundle, never remove one, and leave out those that have expired. A
 * handshake shows no dates, so only a CA that they were seen to gain is missed there.
 */
function judgePublished(
  { bundle }: TrustGroup,
  holders: JudgedHolder[],
  before: TrustMemory | undefined,
  earlier: Record<string, TrustMemory>,
  present: ReadonlyMap<string, TrustMemory>,
): JudgedHolder[] {
  const id = `clients|control-plane|${APISERVER}`;
  const [had, has] = [earlier[id], present.get(id)].map((each) => each?.lists[each.agreed ?? '']);
  const awaited = (has ?? []).filter((ca) => before?.disputed?.[ca.id] || (had && !hasCa(had, ca)));
  return holders.map((holder) => {
    const published = bundle?.copies.find(({ location }) => location === holder.key)?.certificates.value;
    if (!published) return { ...holder, lacks: awaited.filter((ca) => before?.disputed?.[ca.id]) };
    return { ...holder, lacks: without(awaited, refsOfSubjects(published.map(({ subject }) => subject))) };
  });
}

/** A bundle can have a copy in each of thousands of namespaces. Those are remembered only while they are behind. */
function isRemembered({ area, bundle }: TrustGroup, holder: JudgedHolder): boolean {
  return !(bundle && isOptional(area)) || holder.stage === 'source' || isBehind(holder);
}

function memoryOf(
  context: CheckContext,
  group: TrustGroup,
  holders: readonly JudgedHolder[],
  before: TrustMemory | undefined,
): TrustMemory {
  const lists: TrustMemory['lists'] = {};
  const keep = (cas: CaRef[] | undefined): string | undefined => {
    if (!cas) return undefined;
    lists[listDigest(cas)] = cas;
    return listDigest(cas);
  };
  const behind = holders.filter(isBehind);
  const remembered = holders
    .filter((holder) => isRemembered(group, holder))
    .map((holder) => {
      const { key, name, stage, probe, cas } = holder;
      return [key, { list: keep(cas) ?? '', probe, name, stage, behind: isBehind(holder) || undefined }] as const;
    });

  const [agreed, agreedBefore] = [before?.agreed, before?.agreedBefore].map((digest) => before?.lists[digest ?? '']);
  const common = behind.length === 0 && !group.bundle?.source ? holders[0]?.cas : undefined;
  const moved = common !== undefined && listDigest(common) !== before?.agreed;

  const disputed: NonNullable<TrustMemory['disputed']> = {};
  for (const holder of behind) {
    for (const ca of [...holder.lacks, ...holder.keeps]) {
      const wanted = holder.lacks.includes(ca);
      const known = before?.disputed?.[ca.id];
      disputed[ca.id] ??= known?.wanted === wanted ? known : { since: beganAt(context, holders, holder), wanted };
    }
  }
  const caughtUp = holders.some((holder) => before?.holders[holder.key]?.behind && !isBehind(holder));
  return {
    holders: Object.fromEntries(remembered),
    agreed: keep(moved ? common : agreed),
    agreedBefore: keep(moved ? agreed : agreedBefore),
    lists,
    disputed: behind.length > 0 ? disputed : undefined,
    steppedAt: behind.length === 0 ? undefined : caughtUp ? context.now : before?.steppedAt,
  };
}

/** A copy has differed since it or its source was last written. One that is empty may just have been made. */
function beganAt(context: CheckContext, holders: readonly JudgedHolder[], copy: JudgedHolder): Instant {
  const writtenAt = holders.find(({ stage }) => stage === 'source')?.writtenAt;
  if (writtenAt === undefined || copy.writtenAt === undefined || copy.cas.length === 0) return context.now;
  return Math.max(toLocalTime(context, Math.max(writtenAt, copy.writtenAt)), context.previousCheckAt ?? 0);
}

function recordChanges(
  { events }: CheckContext,
  group: TrustGroup,
  holders: readonly JudgedHolder[],
  before: TrustMemory | undefined,
): void {
  const { name: bundle, component, area } = group;
  const subjects = (cas: readonly CaRef[]): string[] => cas.slice(0, MOST_IN_EVENT).map(({ subject }) => subject);
  const about = { type: 'trust', bundle, component, area, namespace: group.namespace } as const;
  for (const holder of holders) {
    const known = before?.holders[holder.key];
    const [to, behind] = [listDigest(holder.cas), isBehind(holder)];
    if (known ? known.list === to && behind === (known.behind ?? false) : !behind) continue;
    const had = before?.lists[known?.list ?? ''] ?? holder.cas;
    events.push({
      ...about,
      holder: holder.name,
      stage: holder.stage,
      from: known?.list,
      to,
      cas: subjects(holder.cas),
      added: subjects(without(holder.cas, had)),
      removed: subjects(without(had, holder.cas)),
      behind,
    });
  }
  const keys = new Set(holders.map(({ key }) => key));
  for (const [key, { name, stage, list, behind }] of Object.entries(before?.holders ?? {})) {
    if (behind && !keys.has(key))
      events.push({ ...about, holder: name, stage, from: list, cas: [], added: [], removed: [], behind: false });
  }
}
