/** mulberry32 */
export function randomFrom(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1);
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  return {
    chance: (odds: number) => next() < odds,
    between: (low: number, high: number) => Math.round(low + next() * (high - low)),
    pick: <T>(items: T[]) => items[Math.floor(next() * items.length)],
  };
}

export type Random = ReturnType<typeof randomFrom>;
