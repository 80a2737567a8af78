import type { ExpectedMemory, GraceClock, Held } from '../../model/tracked.ts';
import type { Location } from './locations.ts';

/** What this check learned of a source. */
export type SourceReading<Value> =
  | { state: 'read'; location: string; value: Value }
  /** The read failed, and is expected to work. */
  | { state: 'unknown' }
  /** It is gone, may not be read, or does not exist. `isSame` says whether a location that was read earlier is it. */
  | { state: 'unread'; isSame(location: string): boolean; otherwise: 'peers' | 'none' };

/** What locations are compared with. `known-source` is what a source held when it could last be read. */
export type Basis = 'source' | 'known-source' | 'peers' | 'unknown' | 'none';

/** All that differs between following a chain and following a set of CAs. */
export interface Comparison<Value, L> {
  /** With no source, the value that the locations are moving to. */
  infer(): Value | undefined;
  /** Whether this check shows that a source which cannot be read holds something other than `known`. */
  showsSourceChanged(known: Value): boolean;
  against(expected: Value, hasSource: boolean): Differences<Value, L>;
}

export interface Differences<Value, L> {
  /** A key for each way in which a location's value is wrong. Each key has one clock, whichever locations have it. */
  keysOf(held: Value, location: L): string[];
  /** `running` is the clock that the key had at the check before. */
  clockOf(key: string, location: L, running: GraceClock | undefined): GraceClock;
  /** The clocks to keep besides those that are in use. */
  spareClocks?(inUse: ReadonlyMap<string, GraceClock>): [string, GraceClock][];
}

/** A location that holds something other than the expected value. */
export interface Behind<Value, L> {
  location: L;
  held: Held<Value>;
  keys: string[];
  /** The earliest of its keys' clocks. */
  clock: GraceClock;
}

export interface Followed<Value, L> {
  basis: Basis;
  /** Absent if nothing could be compared. */
  expected: Value | undefined;
  behind: Behind<Value, L>[];
  memory: ExpectedMemory<Value>;
}

/** Follows a value from its source to its locations, and keeps a clock for each difference. */
export function follow<Value, L extends Location<Value, string>>(
  reading: SourceReading<Value>,
  locations: readonly L[],
  before: ExpectedMemory<Value> | undefined,
  comparison: Comparison<Value, L>,
): Followed<Value, L> {
  const { basis, expected, source } = expectedOf(reading, before, comparison);
  if (expected === undefined) {
    const { current, clocks = {} } = (basis !== 'none' && before) || {};
    return { basis, expected, behind: [], memory: { current, source, clocks } };
  }

  const { keysOf, clockOf, spareClocks } = comparison.against(expected, source !== undefined);
  const wrong = locations
    .flatMap((location) => location.held.map((held) => ({ location, held, keys: keysOf(held, location) })))
    .filter(({ keys }) => keys.length > 0);
  const clocks = new Map<string, GraceClock>();
  for (const { location, keys } of wrong) {
    for (const key of keys) {
      const clock = clockOf(key, location, before?.clocks[key]);
      if (clock.at < (clocks.get(key)?.at ?? Number.POSITIVE_INFINITY)) clocks.set(key, clock);
    }
  }
  const earliestOf = (keys: readonly string[]): GraceClock =>
    keys.flatMap((key) => clocks.get(key) ?? []).reduce((first, clock) => (clock.at < first.at ? clock : first));
  return {
    basis,
    expected,
    behind: wrong.map((each) => ({ ...each, clock: earliestOf(each.keys) })),
    memory: { current: expected, source, clocks: Object.fromEntries([...(spareClocks?.(clocks) ?? []), ...clocks]) },
  };
}

/** What was known of a source stands while nothing shows that it changed. */
function expectedOf<Value, L>(
  reading: SourceReading<Value>,
  { current: known, source }: Partial<ExpectedMemory<Value>> = {},
  comparison: Comparison<Value, L>,
): { basis: Basis; expected?: Value; source?: string } {
  if (reading.state === 'read') return { basis: 'source', expected: reading.value, source: reading.location };
  if (reading.state === 'unknown') {
    // Peers that were compared without it still are, or the check in which they change would be missed.
    const hadPeers = known !== undefined && source === undefined;
    return hadPeers ? { basis: 'peers', expected: comparison.infer() } : { basis: 'unknown', source };
  }
  const wasRead = known !== undefined && source !== undefined && reading.isSame(source);
  if (wasRead && !comparison.showsSourceChanged(known)) return { basis: 'known-source', expected: known, source };
  return reading.otherwise === 'peers' ? { basis: 'peers', expected: comparison.infer() } : { basis: 'none' };
}
