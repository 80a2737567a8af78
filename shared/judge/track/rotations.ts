import { type CertificateRef, refOf } from '../../model/certificate.ts';
import type { Arrival } from '../../model/cluster.ts';
import { groupBy } from '../../model/group.ts';
import type { Between } from '../../model/history.ts';
import type { CertificateMemory, ChainRef, RotationMemory } from '../../model/memory.ts';
import { byText } from '../../model/text.ts';
import type { Duration, Instant } from '../../model/time.ts';
import type { GraceClock, Held, LocationMemory } from '../../model/tracked.ts';
import type { CheckContext } from '../context.ts';
import type { CertificateLocation } from './certificate-locations.ts';
import { chainKey } from './chains.ts';

/** A location that holds a chain other than the current one. */
export interface Stale {
  location: CertificateLocation;
  held: Held<ChainRef>;
  seen: boolean;
  since: Instant;
  deadline: Instant;
}

/** A change of leaf that this check found. */
export interface Rotated {
  from: CertificateRef;
  when: Between;
  grace: Duration;
  arrival: Arrival;
}

type Named = Pick<CertificateMemory, 'name' | 'component' | 'area' | 'namespace'>;

function about({ name: certificate, component, area, namespace }: Named) {
  return { certificate, component, area, namespace };
}

export function locationsIn({ servers }: CertificateMemory): LocationMemory<ChainRef>[] {
  return Object.values(servers).flatMap(({ locations }) => Object.values(locations));
}

/** Those that were stale at the check that this memory is from. */
export function staleLocationsIn(memory: CertificateMemory): LocationMemory<ChainRef>[] {
  if (Object.keys(memory.clocks).length === 0) return [];
  return locationsIn(memory).filter(({ held }) => held.some(({ sha256 }) => memory.clocks[sha256]));
}

/** Records each copy or replica whose leaves have changed. A pod that serves on two ports is one holder. */
export function recordHolders(
  { events }: CheckContext,
  entry: Named,
  before: readonly LocationMemory<ChainRef>[],
  after: readonly LocationMemory<ChainRef>[],
): void {
  if (before.length === after.length && before.every((each, index) => holdsTheSame(each, after[index]))) return;
  const leavesAt = (locations: readonly LocationMemory<ChainRef>[] = []): CertificateRef[] => {
    const leaves = new Map(locations.flatMap(({ held }) => held.map((each) => [each.sha256, refOf(each)] as const)));
    return [...leaves.values()].sort((a, b) => byText(a.sha256, b.sha256));
  };
  const [had, has] = [groupBy(before, ({ name }) => name), groupBy(after, ({ name }) => name)];
  for (const [holder, [{ stage }]] of new Map([...has, ...had])) {
    const [from, to] = [leavesAt(had.get(holder)), leavesAt(has.get(holder))];
    const isSame = from.length === to.length && from.every(({ sha256 }, index) => sha256 === to[index]?.sha256);
    if (!isSame) events.push({ type: 'held', ...about(entry), holder, stage, from, to });
  }
}

function holdsTheSame({ name, held }: LocationMemory<ChainRef>, other: LocationMemory<ChainRef> | undefined): boolean {
  if (name !== other?.name || held.length !== other.held.length) return false;
  return held.every(({ sha256 }, index) => sha256 === other.held[index]?.sha256);
}

/** Records that none of an entry's copies and replicas is there any more. */
export function recordGone(context: CheckContext, known: CertificateMemory): void {
  if (!known.madeAtStart) recordHolders(context, known, locationsIn(known), []);
}

export function recordMerges({ events }: CheckContext, entry: Named, continued: readonly Named[]): void {
  for (const { name } of continued)
    if (name !== entry.name) events.push({ type: 'merged', ...about(entry), from: name });
}

/** With no source and nothing to compare, a replica that changes its own certificate is all that a rotation shows. */
export function recordRenewals(context: CheckContext, entry: Named, locations: readonly CertificateLocation[]): void {
  for (const { name: replica, before, gained, sampled, mixed, seenBefore } of locations) {
    const [from, to] = [before?.held[0], gained[0]];
    if (!from || !to || sampled || mixed) continue;
    const when = { earliest: seenBefore ?? context.now, latest: context.now };
    context.events.push({ type: 'renewal', ...about(entry), replica, from: refOf(from), to: refOf(to), when });
  }
}

export interface RotationFacts {
  entry: Named;
  /** Absent if the history has nothing under the entry's name. */
  before: CertificateMemory | undefined;
  current: ChainRef;
  isInferred: boolean;
  locations: readonly CertificateLocation[];
  stale: readonly Stale[];
  started: GraceClock;
  graceOf(held: CertificateRef | undefined): Duration;
}

/** Records a change of the current chain or its first sight, and follows a rotation until every location has it. */
export function trackRotation(
  context: CheckContext,
  facts: RotationFacts,
): { rotation: RotationMemory | undefined; rotated?: Rotated } {
  const { entry, before, current, isInferred, locations, stale, started } = facts;
  const former = before?.current;
  const leafChanged = former !== undefined && former.sha256 !== current.sha256;
  const chainOnly = !leafChanged && former?.intermediates !== undefined && chainKey(former) !== chainKey(current);
  if (former && !leafChanged && !chainOnly)
    return { rotation: before?.rotation && advance(context, facts, before.rotation) };

  const { at, arrival } = started;
  const from = former && refOf(former);
  // With no source, only the replicas show a rotation, and they may not have been asked in the last check.
  const asked = isInferred ? locations.flatMap(({ seenBefore }) => seenBefore ?? []) : [];
  const when = { earliest: Math.min(at, before?.lastSeenAt ?? context.previousCheckAt ?? at, ...asked), latest: at };
  const grace = facts.graceOf(from ?? stale[0]?.held);
  const underWay = (!from && stale.length > 0) || undefined;
  const change = { from, to: refOf(current), when, grace, arrival, underWay, chainOnly: chainOnly || undefined };
  context.events.push({ type: 'rotation', ...about(entry), ...change });
  if (!from && !underWay) return { rotation: undefined };
  return {
    rotation: advance(context, facts, { staleAfter: when.earliest, staleNow: false, deadline: at + grace }),
    rotated: from && leafChanged ? { from, when, grace, arrival } : undefined,
  };
}

/** Nothing once every location is seen to have the current chain. */
function advance(
  context: CheckContext,
  { entry, current, locations, stale }: RotationFacts,
  rotation: RotationMemory,
): RotationMemory | undefined {
  const deadline = Math.max(rotation.deadline, ...stale.map((each) => each.deadline));
  if (stale.some(({ seen }) => seen)) return { staleAfter: rotation.staleAfter, staleNow: true, deadline };

  const quiet = { ...withNoneSeenStale(context, rotation), deadline };
  if (stale.some(({ location }) => !location.isSeen)) return quiet;
  const cleanSince = quiet.cleanSince ?? context.now;
  if (stale.length > 0) return { ...quiet, cleanSince };
  if (locations.length === 0) return undefined;

  const when = { earliest: quiet.staleAfter, latest: cleanSince };
  context.events.push({ type: 'reflected', ...about(entry), sha256: current.sha256, when, deadline });
  return undefined;
}

/** A rotation after a check that saw no stale location. */
export function withNoneSeenStale({ previousCheckAt }: CheckContext, rotation: RotationMemory): RotationMemory {
  if (!rotation.staleNow) return rotation;
  return { ...rotation, staleNow: false, staleAfter: previousCheckAt ?? rotation.staleAfter };
}
