/** A copy that equals what a store gives back. */
export function withoutUndefined<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** The same, but `stored` itself if a copy would equal it. So what did not change is not copied. */
export function storedOrCopy<T>(value: T, stored: T | undefined): T {
  return stored !== undefined && isSameJson(value, stored) ? stored : withoutUndefined(value);
}

/**
 * Whether two values of plain JSON are equal. The order of keys does not count, and a key whose value is undefined counts
 * as absent. `isDeepStrictEqual` would need a copy without those keys first.
 */
export function isSameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => isSameJson(item, b[index]));
  }
  return !Array.isArray(a) && !Array.isArray(b) && hasSameFields(a as Fields, b as Fields);
}

type Fields = Record<string, unknown>;

function hasSameFields(a: Fields, b: Fields): boolean {
  let unmatched = 0;
  for (const key in a) {
    if (a[key] === undefined) continue;
    if (!Object.hasOwn(b, key) || !isSameJson(a[key], b[key])) return false;
    unmatched++;
  }
  for (const key in b) if (b[key] !== undefined) unmatched--;
  return unmatched === 0;
}
