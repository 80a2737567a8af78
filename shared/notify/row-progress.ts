import type { Instant } from '../model/time.ts';
import type { StoredProgress, WaitingRow } from '../store/delivery.ts';
import type { Receivers } from './receivers.ts';

/** One channel's part in a row, as positions in its list of notices. */
export interface ChannelProgress {
  /** Addressed to the channel. */
  to: Set<number>;
  /** Delivered, parked or dropped. */
  done: Set<number>;
  /** Reminders that some of the channel's audience has no `firing` notice for, and that are sent as one. */
  first: Set<number>;
  /** When a drain first found that its configuration lacks the channel. */
  absentSince?: Instant;
  /** Format 1 noted only `done`. Until the channel is configured again, it may be owed any other notice. */
  format1?: boolean;
}

/** By channel id. */
export type RowProgress = Map<string, ChannelProgress>;

const SETS = ['to', 'done', 'first'] as const;

export function progressFor(progress: RowProgress, id: string): ChannelProgress {
  const one = progress.get(id) ?? { to: new Set(), done: new Set(), first: new Set() };
  progress.set(id, one);
  return one;
}

export function owedPositions({ to, done }: ChannelProgress): number[] {
  return [...to].filter((position) => !done.has(position)).sort((a, b) => a - b);
}

export function isOwed(progress: RowProgress): boolean {
  return [...progress.values()].some((one) => owedPositions(one).length > 0);
}

/** A stored key is `to:ID`, `done:ID`, `first:ID` or `absent:ID`. In format 1 it is the bare id. */
export function decodeProgress({ progress: stored = {}, notices }: WaitingRow, receivers: Receivers): RowProgress {
  const progress: RowProgress = new Map();
  for (const [key, numbers] of Object.entries(stored)) {
    const [, prefix, id = key] = /^(to|done|first|absent):(.*)$/s.exec(key) ?? [];
    const receiver = receivers.get(id) ?? [...receivers.values()].find(({ formerIds }) => formerIds.includes(id));
    const one = progressFor(progress, receiver?.id ?? id);
    const set = SETS.find((name) => name === prefix);
    if (set) addAll(one[set], fromRanges(numbers));
    else if (prefix) one.absentSince = numbers[0];
    else {
      addAll(one.done, numbers);
      addAll(one.to, receiver ? numbers : notices.keys());
      one.format1 = !receiver;
    }
  }
  return progress;
}

export function encodeProgress(progress: RowProgress): StoredProgress {
  const stored: StoredProgress = {};
  for (const [id, one] of progress) {
    if (one.format1) stored[id] = [...one.done];
    else for (const set of SETS) if (one[set].size > 0) stored[`${set}:${id}`] = toRanges(one[set]);
    if (one.absentSince !== undefined) stored[`absent:${id}`] = [one.absentSince];
  }
  return stored;
}

export function addAll(set: Set<number>, positions: Iterable<number>): void {
  for (const position of positions) set.add(position);
}

/** A run of positions is its first one, then its last one negated. A row can hold thousands of notices. */
function toRanges(positions: Set<number>): number[] {
  return [...positions]
    .sort((a, b) => a - b)
    .flatMap((position) => {
      if (!positions.has(position - 1)) return position;
      return positions.has(position + 1) ? [] : -position;
    });
}

function fromRanges(ranges: number[]): number[] {
  return ranges.flatMap((value, index) => {
    if (value >= 0) return value;
    const start = ranges[index - 1] ?? 0;
    return Array.from({ length: -value - start }, (_, offset) => start + 1 + offset);
  });
}
