import { listed } from '../model/text.ts';
import type { TrustEvent } from '../model/trust.ts';

/** What `history` says of a change in the CAs of a source, a copy or a replica. */
export function trustText({ bundle, holder, from, to, added, removed, behind }: TrustEvent): string {
  if (to === undefined) return `${bundle}: ${holder} is no longer there`;
  const quoted = (subjects: readonly string[]): string => listed(subjects.map((subject) => `"${subject}"`));
  const changes = [
    added.length > 0 && `gained ${quoted(added)}`,
    removed.length > 0 && `dropped ${quoted(removed)}`,
    behind && 'is behind',
    !behind && from === to && 'is no longer behind',
  ].filter((change) => change !== false);
  return `${bundle}: ${holder} ${listed(changes)}`;
}
