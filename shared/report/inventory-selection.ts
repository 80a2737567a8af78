import type { SearchText } from '../input/search-text.ts';
import { groupBy } from '../model/group.ts';
import { distinct, someOf } from '../model/text.ts';
import { type Duration, formatDuration, type Instant } from '../model/time.ts';
import { type CurrentStatus, titleOf } from './current-status.ts';
import { type InventoryItem, inventoryOf, soonestFirst } from './inventory.ts';
import { inventoryGapsOf } from './inventory-gaps.ts';
import { type Match, matchesOf } from './inventory-search.ts';

export interface InventoryRequest {
  /** A leaf is kept if any of these finds it. */
  find?: SearchText[];
  /** What has expired is kept too. */
  expiresWithin?: Duration;
  /** A sentence for each reason that whole clusters may be missing. */
  fleetGaps?: string[];
}

export type SelectedItem = InventoryItem & { matches?: Match[] };

export interface Selection {
  clusters: { cluster: CurrentStatus; items: SelectedItem[]; notSeen: string[] }[];
  fleetGaps: string[];
  /** Present if leaves were left out on request. */
  filter?: { find?: { text: string; matches: number }[]; expiresWithin?: string };
  /** A sentence for each value of `find` that found nothing. */
  misses: string[];
}

export function selectInventory(
  clusters: readonly CurrentStatus[],
  now: Instant,
  { find, expiresWithin, fleetGaps = [] }: InventoryRequest = {},
): Selection {
  const endsInTime = ({ notAfter }: InventoryItem): boolean =>
    expiresWithin === undefined || Date.parse(notAfter) <= now + expiresWithin;
  const counts = new Map(find?.map(({ text }) => [text, 0]));
  const issuers = new Set<string>();
  const selected = clusters.map((cluster) => {
    const items = inventoryOf(cluster)
      .filter(endsInTime)
      .flatMap((item): SelectedItem[] => {
        if (!find) return [item];
        if (item.issuer) issuers.add(item.issuer);
        const matches = matchesOf(item, find);
        for (const { text } of matches) counts.set(text, (counts.get(text) ?? 0) + 1);
        return matches.length > 0 ? [{ ...item, matches }] : [];
      });
    return { cluster, items, notSeen: inventoryGapsOf(cluster) };
  });

  const within = expiresWithin === undefined ? undefined : formatDuration(expiresWithin);
  const found = find && [...counts].map(([text, matches]) => ({ text, matches }));
  const missed = find?.filter(({ text }) => counts.get(text) === 0) ?? [];
  return {
    clusters: selected,
    fleetGaps: clusters.length > 0 ? fleetGaps : [...fleetGaps, 'No cluster has a current result.'],
    filter: find || within ? { find: found, expiresWithin: within } : undefined,
    misses: missed.map((each) => missText(each, within, issuers)),
  };
}

const SHA1_DIGITS = 40;

function missText({ text, hash, issuer }: SearchText, within: string | undefined, issuers: Iterable<string>): string {
  const alike = issuer ? distinct([...issuers].filter((each) => each.toLowerCase().includes(text.toLowerCase()))) : [];
  return [
    `No certificate that was seen matches "${text}"${within ? ` and expires within ${within}` : ''}.`,
    hash?.length === SHA1_DIGITS && 'If that is a SHA-1 fingerprint, give the SHA-256 one.',
    alike.length > 0 &&
      `These issuers contain that text: ${someOf(
        alike.map((each) => `"${each}"`),
        5,
      )}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** All that was not seen, each sentence once, with the clusters that it holds for. */
export function notSeenTexts({ clusters, fleetGaps }: Selection): string[] {
  const all = clusters.flatMap(({ cluster, notSeen }) => notSeen.map((text) => ({ text, title: titleOf(cluster) })));
  const shared = [...groupBy(all, ({ text }) => text)];
  return [
    ...fleetGaps,
    ...shared.map(
      ([text, own]) =>
        `${someOf(
          own.map(({ title }) => title),
          3,
        )}: ${text}`,
    ),
  ];
}

/** The leaves of all clusters, soonest expiry first. */
export function rowsOf({ clusters }: Selection): (SelectedItem & { cluster: string })[] {
  const rows = clusters.flatMap(({ cluster, items }) => items.map((item) => ({ ...item, cluster: titleOf(cluster) })));
  return rows.sort(soonestFirst);
}
