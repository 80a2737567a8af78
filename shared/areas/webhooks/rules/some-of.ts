import { listed } from '../../../model/text.ts';

const MOST_NAMED = 5;

/** The first few names, and how many more there are. */
export function someOf(names: readonly string[]): string {
  const more = names.length > MOST_NAMED ? [`${names.length - MOST_NAMED} more`] : [];
  return listed([...names.slice(0, MOST_NAMED), ...more]);
}
