import { listed } from '../model/text.ts';

/** At most this many texts, and a count of the rest. */
export const withCount = (texts: readonly string[], most: number): readonly string[] =>
  texts.length > most + 1 ? [...texts.slice(0, most), `${texts.length - most} more`] : texts;

export const some = (names: readonly string[], most: number): string => listed(withCount(names, most));
