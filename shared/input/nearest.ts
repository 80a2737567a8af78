import { distance } from 'fastest-levenshtein';
import { clip, listed, printable } from '../model/text.ts';

/** `did you mean "grace"?`, or else all that is known, with the nearest first. */
export function suggestion(given: string, known: readonly string[], plural: string): string {
  const plain = (word: string): string => word.slice(0, 60).toLowerCase().replace(/[-_ ]/g, '');
  const word = plain(given);
  const ranked = known
    .map((name) => {
      const other = plain(name);
      const part = word.length >= 3 && (other.includes(word) || word.includes(other));
      return { name: printable(clip(name, 60)), edits: Math.min(distance(word, other), part ? 2 : 99) };
    })
    .sort((a, b) => a.edits - b.edits);
  const [best] = ranked;
  if (!best) return `there are no ${plural}`;
  if (best.edits <= Math.max(2, word.length / 3)) return `did you mean "${best.name}"?`;
  const names = ranked.map(({ name }) => name);
  return `the ${plural}, nearest first, are ${listed(names.length > 25 ? [...names.slice(0, 24), 'others'] : names)}`;
}
