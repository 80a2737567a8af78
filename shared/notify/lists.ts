import { groupBy } from '../model/group.ts';

export function withoutRepeats<T>(values: readonly T[]): T[] {
  return [...new Set(values)];
}

/** In the order of their first items. */
export function grouped<T>(items: Iterable<T>, keyOf: (item: T) => unknown): [T, ...T[]][] {
  return [...groupBy(items, keyOf).values()];
}

export function chunked<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}
