import { CONTROLLER_MANAGER, SCHEDULER } from '../../model/cluster.ts';
import type { Instant } from '../../model/time.ts';
import type { CaRef, TrustMemory, TrustStage } from '../../model/trust.ts';
import { type CheckContext, toLocalTime } from '../context.ts';
import { type CaSet, caSetOf, distinctCas, hasCa, refsOfSubjects, without } from './ca-sets.ts';
import type { Comparison } from './follow.ts';
import type { Location } from './locations.ts';
import type { TrustGroup } from './trust-groups.ts';

export interface CaLocation extends Location<CaSet, TrustStage> {
  /** What it has now or, if it was not seen, had last. */
  cas: CaRef[];
  namespace: string | undefined;
  writtenAt: Instant | undefined;
}

export interface CaDifference {
  lacks: CaRef[];
  keeps: CaRef[];
}

export interface CaSetFacts {
  group: TrustGroup;
  locations: readonly CaLocation[];
  before: TrustMemory | undefined;
  /** The client CAs of the apiservers, at the check before and at this one. */
  apiservers: { had?: TrustMemory; has?: TrustMemory };
}

export interface CaSetComparison extends Comparison<CaSet, CaLocation> {
  differenceAt(location: CaLocation, expected: CaSet): CaDifference;
}

const lackKey = ({ id }: CaRef): string => `lacks ${id}`;
const keepKey = ({ id }: CaRef): string => `keeps ${id}`;

export function caSetComparison(context: CheckContext, facts: CaSetFacts): CaSetComparison {
  const { group, locations, before } = facts;
  const isPublished = group.bundle?.role === 'published-by-apiservers';
  const optional = optionalCas(facts);
  const differenceAt = (location: CaLocation, { cas: expected }: CaSet): CaDifference => {
    if (isPublished) return { lacks: unpublished(facts, location, expected), keeps: [] };
    const keeps = group.bundle?.copiesMayKeep ? [] : without(location.cas, expected);
    return { lacks: without(without(expected, location.cas), optional), keeps: without(keeps, optional) };
  };
  const keysAt = (location: CaLocation, expected: CaSet): string[] => {
    const { lacks, keeps } = differenceAt(location, expected);
    return [...lacks.map(lackKey), ...keeps.map(keepKey)];
  };
  const sourceWrittenAt = locations.find(({ stage }) => stage === 'source')?.writtenAt;
  const wasBehind = new Set(before?.behind);
  return {
    differenceAt,
    infer: () => caSetOf(isPublished ? awaitedCas(facts) : inferExpectedCas(facts)),
    // Only a controller writes a copy, so one that has newly come to differ has followed the source.
    showsSourceChanged: (known) =>
      locations.some((copy) => {
        const wasBehindLikeThis = wasBehind.has(copy.key) && copy.gained.length === 0;
        return copy.cas.length > 0 && !wasBehindLikeThis && keysAt(copy, known).length > 0;
      }),
    against: (expected) => ({
      keysOf: (_, location) => keysAt(location, expected),
      clockOf: (_, location, running) =>
        running ?? { at: differsSince(context, sourceWrittenAt, location), arrival: 'rollout' },
    }),
  };
}

/** A copy has differed since it or its source was last written. One that is empty may just have been made. */
function differsSince(context: CheckContext, sourceWrittenAt: Instant | undefined, copy: CaLocation): Instant {
  if (sourceWrittenAt === undefined || copy.writtenAt === undefined || copy.cas.length === 0) return context.now;
  return Math.max(toLocalTime(context, Math.max(sourceWrittenAt, copy.writtenAt)), context.previousCheckAt ?? 0);
}

/** What a location that was behind lacked and kept, for a check that cannot tell what the source holds now. */
export function earlierDifference({ lists, clocks }: TrustMemory, { cas }: CaLocation): CaDifference {
  const lacked = distinctCas(Object.values(lists)).filter((ca) => clocks[lackKey(ca)]);
  return { lacks: without(lacked, cas), keeps: cas.filter((ca) => clocks[keepKey(ca)]) };
}

const agreedIn = (memory: TrustMemory | undefined): CaRef[] | undefined => memory?.lists[memory.agreed ?? ''];

function isDisputed(before: TrustMemory | undefined, ca: CaRef): boolean {
  return (before?.clocks[lackKey(ca)] ?? before?.clocks[keepKey(ca)]) !== undefined;
}

/**
 * Where no source says which CAs are right, the first to move is taken to lead: a new CA should reach all, and an
 * old one that is dropped should leave all. A move that undoes the last change may be a replica that started with an
 * old file, so there, as at first sight, the majority decides. A tie keeps the CA.
 */
function inferExpectedCas({ locations, before }: CaSetFacts): CaRef[] {
  const lists = locations.map(({ cas }) => cas);
  const [agreed, agreedBefore] = [agreedIn(before), before?.lists[before.agreedBefore ?? '']];
  const counts = new Map<string, number>();
  for (const list of lists) for (const { id } of list) counts.set(id, (counts.get(id) ?? 0) + 1);
  return distinctCas(lists).filter((ca) => {
    const count = counts.get(ca.id) ?? 0;
    const changedLast = agreedBefore !== undefined && hasCa(agreed, ca) !== hasCa(agreedBefore, ca);
    if (count === lists.length || !agreed || changedLast) return count * 2 >= lists.length;
    return !hasCa(agreed, ca);
  });
}

/**
 * A scheduler or controller manager that starts before the API answers goes without the front-proxy CA for good, as
 * kubeadm's first one does, and no client minds. A handshake does not say which CA that is. So these may differ in any
 * that every apiserver has had since before the apiservers' CAs last changed.
 */
function optionalCas({ group: { port }, before, apiservers: { has } }: CaSetFacts): CaRef[] {
  if (!has || (port !== SCHEDULER && port !== CONTROLLER_MANAGER)) return [];
  const lists = Object.values(has.lists);
  return distinctCas(lists).filter((ca) => !isDisputed(before, ca) && lists.every((list) => hasCa(list, ca)));
}

/**
 * Apiservers add their client CAs to the published bundle, never remove one, and leave out those that have expired. A
 * handshake shows no dates, so only a CA that they were seen to gain is awaited there.
 */
function awaitedCas({ before, apiservers }: CaSetFacts): CaRef[] {
  const [had, has = []] = [agreedIn(apiservers.had), agreedIn(apiservers.has)];
  return has.filter((ca) => isDisputed(before, ca) || (had && !hasCa(had, ca)));
}

/** The apiservers' CAs are known only by subject, so the published bundle is compared by subject. */
function unpublished({ group, before }: CaSetFacts, { key }: CaLocation, awaited: readonly CaRef[]): CaRef[] {
  const published = group.bundle?.copies.find(({ location }) => location === key)?.certificates.value;
  if (!published) return awaited.filter((ca) => isDisputed(before, ca));
  return without(awaited, refsOfSubjects(published.map(({ subject }) => subject)));
}
