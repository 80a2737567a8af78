import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { Held, LocationMemory } from '../../model/tracked.ts';
import type { CheckContext } from '../context.ts';

/** What this check saw at a copy or a replica. */
export interface SeenLocation<Value, Stage> {
  key: string;
  place: Pick<LocationMemory<Value, Stage>, 'name' | 'stage' | 'probe' | 'node' | 'sampled'>;
  values: Value[];
  /** One question got different answers, so the address stands for several servers. */
  givesSeveral?: boolean;
  /** The last check before this one that asked it, if checks take turns. */
  askedBefore?: Instant;
}

/** A copy or a replica, and what it holds now or held when it was last seen. */
export interface Location<Value, Stage> extends LocationMemory<Value, Stage> {
  key: string;
  isSeen: boolean;
  before: LocationMemory<Value, Stage> | undefined;
  /** The last check before this one that saw it. */
  seenBefore: Instant | undefined;
  /** What it holds and did not hold before. Nothing at first sight. */
  gained: Value[];
}

export interface Identity<Value> {
  /** Equal for equal values. */
  keyOf(value: Value): string;
  /** Equal also for two forms of one value, such as two chains of one leaf. */
  idOf(value: Value): string;
}

/** An address that stands for several servers can hide a stale one from any one check, so it takes this many to clear. */
export const CLEAN_CHECKS = 3;

/** A location that was not seen keeps what it held if `isHidden` says that it may still be there. */
export function trackLocations<Value extends object, Stage>(
  context: CheckContext,
  identity: Identity<Value>,
  seen: readonly SeenLocation<Value, Stage>[],
  before: Record<string, LocationMemory<Value, Stage>>,
  isHidden: (key: string, known: LocationMemory<Value, Stage>) => boolean,
): Location<Value, Stage>[] {
  const locations = new Map(seen.map((each) => [each.key, seenLocation(context, identity, each, before[each.key])]));
  for (const [key, known] of Object.entries(before)) {
    if (locations.has(key) || !isHidden(key, known)) continue;
    const lastSeenAt = known.lastSeenAt ?? context.previousCheckAt;
    locations.set(key, { ...known, key, isSeen: false, before: known, seenBefore: undefined, gained: [], lastSeenAt });
  }
  return [...locations.values()];
}

function seenLocation<Value extends object, Stage>(
  { previousCheckAt, earlier }: CheckContext,
  { keyOf, idOf }: Identity<Value>,
  { key, place, values, givesSeveral, askedBefore }: SeenLocation<Value, Stage>,
  before: LocationMemory<Value, Stage> | undefined,
): Location<Value, Stage> {
  const byKey = new Map(values.map((value) => [keyOf(value), value]));
  const mayHideSome = place.sampled || before?.mixed;
  const missed = (mayHideSome ? (before?.held ?? []) : [])
    .filter((held) => !byKey.has(keyOf(held)))
    .map((held) => ({ ...held, missed: (held.missed ?? 0) + 1 }))
    .filter((held) => held.missed < CLEAN_CHECKS);
  const heldBefore = new Set(before?.held.map(idOf));
  const gained = before ? [...byKey.values()].filter((value) => !heldBefore.has(idOf(value))) : [];
  const seenBefore = before?.lastSeenAt ?? askedBefore ?? previousCheckAt;
  return {
    ...place,
    key,
    isSeen: true,
    before,
    seenBefore,
    gained,
    held: [...byKey.values(), ...missed].sort((a, b) => byText(keyOf(a), keyOf(b))),
    changeStamp: gained.length > 0 ? (seenBefore ?? 0) + earlier.clockOffset : before?.changeStamp,
    mixed: missed.length > 0 || givesSeveral || undefined,
  };
}

export function locationMemory<Value, Stage>(location: Location<Value, Stage>): LocationMemory<Value, Stage> {
  const { name, stage, probe, node, sampled, mixed, held, changeStamp, lastSeenAt } = location;
  return { name, stage, probe, node, sampled, mixed, held, changeStamp, lastSeenAt };
}

/** Whether this check saw the value at the location. */
export function seenNow({ isSeen }: { isSeen: boolean }, { missed }: Held<object>): boolean {
  return isSeen && missed === undefined;
}
