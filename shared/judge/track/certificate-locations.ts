import { type CertificateRef, type Chain, refOf } from '../../model/certificate.ts';
import type { CertificateMemory, ChainRef, HeldChain, LocationMemory } from '../../model/memory.ts';
import type { Answer, CertificateObservation, ServedChains } from '../../model/observation.ts';
import { lastAskedAt, type ProbeSchedule } from '../../model/probe-schedule.ts';
import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { CheckContext } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import { chainKey, chainRefOf } from './chains.ts';

/** A copy or a replica, and what it holds now or held when it was last seen. */
export interface CertificateLocation extends LocationMemory {
  key: string;
  /** What this check saw there. Absent if it could not see it. */
  seen?: Chain[];
  answers?: Answer[];
  schedule?: ProbeSchedule;
  /** The last check before this one that saw it. */
  seenBefore?: Instant;
  /** The leaves that it holds and did not hold before. */
  gained: CertificateRef[];
}

/** An address that stands for several servers can hide a stale one from any one check, so it takes this many to clear. */
export const CLEAN_CHECKS = 3;

export function trackLocations(
  context: CheckContext,
  coverage: Coverage,
  certificate: CertificateObservation,
  before: CertificateMemory | undefined,
): CertificateLocation[] {
  const locations = new Map<string, CertificateLocation>();
  const add = (key: string, place: Omit<LocationMemory, 'held'>, seen: Chain[], served?: ServedChains): void => {
    const { schedule, previousSchedule, answers: { value: answers } = {} } = served ?? {};
    const known = before?.locations[key];
    const refs = new Map(
      seen.map((chain) => chainRefOf(context.observation, chain)).map((ref) => [chainKey(ref), ref]),
    );
    const mixed = place.sampled || known?.mixed ? (known?.held ?? []).flatMap((held) => lingering(held, refs)) : [];
    const held = [...refs.values(), ...mixed].sort((a, b) => byText(chainKey(a), chainKey(b)));
    const gained = known
      ? [...refs.values()].filter(({ sha256 }) => !known.held.some((old) => old.sha256 === sha256))
      : [];
    const { previousCheckAt } = context;
    const seenBefore =
      known?.lastSeenAt ??
      (previousSchedule && previousCheckAt ? lastAskedAt(previousSchedule, previousCheckAt) : previousCheckAt);
    const changeStamp = gained.length > 0 ? (seenBefore ?? 0) + context.earlier.clockOffset : known?.changeStamp;
    const isMixed = mixed.length > 0 || (answers && givesSeveral(answers));
    locations.set(key, {
      ...place,
      key,
      held,
      seen,
      answers,
      schedule,
      seenBefore,
      gained,
      changeStamp,
      mixed: isMixed || undefined,
    });
  };
  for (const { location, chain } of certificate.copies)
    if (chain.value) add(location, { name: location, stage: 'copy', probe: chain.probe }, [chain.value]);
  for (const served of certificate.served) {
    const { key, name, node, sampled, answers } = served;
    if (answers.value)
      add(
        key,
        { name, stage: 'replica', probe: answers.probe, node, sampled },
        answers.value.map(({ chain }) => chain),
        served,
      );
  }

  const failed = certificate.served.filter(({ answers }) => answers.failure);
  const someUnknown = failed.some(({ answers }) => coverage.isUnknown(answers.probe));
  const notAsked = certificate.dependsOn.some(coverage.isUnknown);
  for (const [key, known] of Object.entries(before?.locations ?? {})) {
    if (locations.has(key)) continue;
    const lastSeenAt = known.lastSeenAt ?? context.previousCheckAt;
    const isUnknown =
      notAsked || coverage.isUnknown(known.probe) || (certificate.optional && failed.some((each) => each.key === key));
    // What a balancer showed may be on a replica that still cannot be reached, now that others can.
    const mayBeHidden = known.sampled && someUnknown;
    if (isUnknown || mayBeHidden) locations.set(key, { ...known, key, gained: [], lastSeenAt });
  }

  for (const key of new Set([...locations.keys(), ...Object.keys(before?.locations ?? {})]))
    recordChange(context, certificate, before?.locations[key], locations.get(key));
  return [...locations.values()];
}

/** Whether one question got different answers, so that the address stands for several servers. */
function givesSeveral(answers: readonly Answer[]): boolean {
  return new Set(answers.map(({ serverName, onlyFamily }) => `${serverName} ${onlyFamily}`)).size < answers.length;
}

function lingering(held: HeldChain, seen: ReadonlyMap<string, ChainRef>): HeldChain[] {
  const missed = (held.missed ?? 0) + 1;
  // Format 1 stored no intermediates.
  const seenAgain = held.intermediates
    ? seen.has(chainKey(held))
    : [...seen.values()].some(({ sha256 }) => sha256 === held.sha256);
  return missed >= CLEAN_CHECKS || seenAgain ? [] : [{ ...held, missed }];
}

export function recordChange(
  { events }: CheckContext,
  {
    name: certificate,
    component,
    area,
    namespace,
    madeAtStart,
  }: Pick<CertificateMemory, 'name' | 'component' | 'area' | 'namespace' | 'madeAtStart'>,
  before: LocationMemory | undefined,
  after: LocationMemory | undefined,
): void {
  const leavesAt = (location: LocationMemory | undefined): CertificateRef[] => [
    ...new Map(location?.held.map((held) => [held.sha256, refOf(held)])).values(),
  ];
  const [from, to] = [leavesAt(before), leavesAt(after)];
  const location = after ?? before;
  if (!location || madeAtStart || from.map(({ sha256 }) => sha256).join() === to.map(({ sha256 }) => sha256).join())
    return;
  events.push({
    type: 'held',
    certificate,
    component,
    area,
    namespace,
    holder: location.name,
    stage: location.stage,
    from,
    to,
  });
}

export function locationMemory({
  key: _key,
  seen: _seen,
  answers: _answers,
  schedule: _schedule,
  seenBefore: _seenBefore,
  gained: _gained,
  ...memory
}: CertificateLocation): LocationMemory {
  return memory;
}

/** Whether this check saw the chain at the location. */
export function seenNow(location: CertificateLocation, held: HeldChain): boolean {
  return location.seen !== undefined && held.missed === undefined;
}
