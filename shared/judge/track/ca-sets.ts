import type { CaRef } from '../../model/trust.ts';

export const hasCa = (list: readonly CaRef[] | undefined, { id }: CaRef): boolean =>
  list?.some((each) => each.id === id) === true;

export function distinctCas(lists: Iterable<readonly CaRef[]>): CaRef[] {
  return [...new Map([...new Set(lists)].flat().map((ca) => [ca.id, ca])).values()];
}

/**
 * Where no source says which CAs are right, the first to move is taken to lead: a new CA should reach all, and an
 * old one that is dropped should leave all. A move that undoes the last change may be a replica that started with an
 * old file, so there, as at first sight, the majority decides. A tie keeps the CA.
 */
export function inferExpectedCas(
  lists: readonly (readonly CaRef[])[],
  agreed: readonly CaRef[] | undefined,
  agreedBefore: readonly CaRef[] | undefined,
): CaRef[] {
  const counts = new Map<string, number>();
  for (const list of lists) for (const { id } of list) counts.set(id, (counts.get(id) ?? 0) + 1);
  return distinctCas(lists).filter((ca) => {
    const count = counts.get(ca.id) ?? 0;
    const changedLast = agreedBefore !== undefined && hasCa(agreed, ca) !== hasCa(agreedBefore, ca);
    if (count === lists.length || !agreed || changedLast) return count * 2 >= lists.length;
    return !hasCa(agreed, ca);
  });
}
