import { messageOf, StoreError } from '../model/errors.ts';
import { groupBy } from '../model/group.ts';
import { type FleetEntry, isGap } from '../model/head.ts';
import type { Outlook } from '../model/outlook.ts';
import { formatInstant, type Instant } from '../model/time.ts';
import type { Store } from '../store/store.ts';
import type { CurrentStatus } from './current-status.ts';
import { withLastSeen } from './last-seen.ts';

export type ReadStore = Pick<Store, 'fleet' | 'load' | 'history' | 'silences'>;

/** A store, and what to call it when several are merged. */
export interface NamedStore {
  name: string;
  store: ReadStore;
}

/** A cluster of one store. The same name in two stores is two clusters. */
export interface Listed {
  entry: FleetEntry;
  source: NamedStore;
  /** Unique among all that are listed. */
  title: string;
}

export interface StoredCurrentStatus extends CurrentStatus {
  title: string;
  key: string;
  source: string;
  retiredAt?: string;
  old: boolean;
}

/** How many clusters are read from the stores at once. */
export const READERS = 16;

const QUALIFIERS: ((cluster: Omit<Listed, 'title'>) => string | undefined)[] = [
  ({ entry }) => entry.account,
  ({ entry }) => entry.account && [entry.account, entry.region].join(' ').trim(),
  ({ source }) => source.name,
  ({ entry }) => entry.key.replace(`${entry.name}@`, '').replace(entry.name, '') || 'configured',
  ({ entry, source }) => `${entry.key} in ${source.name}`,
];

export async function listClusters(sources: readonly NamedStore[]): Promise<Listed[]> {
  const lists = await Promise.all(
    sources.map(async (source) => (await source.store.fleet()).map((entry) => ({ entry, source }))),
  );
  return [...groupBy(lists.flat(), ({ entry }) => entry.name)].flatMap(([name, namesakes]) => {
    if (namesakes.length === 1) return [{ ...namesakes[0], title: name }];
    const qualifiers = QUALIFIERS.map((qualifier) => namesakes.map(qualifier)).find(
      (all) => new Set(all.filter(Boolean)).size === namesakes.length,
    );
    return namesakes.map((cluster, index) => ({ ...cluster, title: `${name} (${qualifiers?.[index] ?? index + 1})` }));
  });
}

function namesOf({ entry, source, title }: Listed) {
  const { key, name, labels, account, region } = entry;
  const retiredAt = entry.retiredAt === undefined ? undefined : formatInstant(entry.retiredAt);
  return { name, title, key, source: source.name, labels, account, region, retiredAt };
}

export function unreadCurrentStatus(cluster: Listed, cause: string): StoredCurrentStatus {
  const nothing = { certificates: [], replicas: [], findings: [], notCovered: [] };
  const unknown = [{ subject: 'stored result', cause }];
  return { ...namesOf(cluster), ...nothing, status: 'unknown', unknown, checkedAt: formatInstant(0), old: true };
}

/** A cluster whose record cannot be read is unknown, and stops no other. `checkedAt` is then absent. */
export async function readCurrentStatus(
  cluster: Listed,
  now: Instant,
): Promise<{ currentStatus: StoredCurrentStatus; checkedAt?: Instant; outlook?: Outlook }> {
  try {
    const stored = await cluster.source.store.load(cluster.entry.key);
    if (!stored) throw new StoreError('It is listed, but has no result.');
    const { checkedAt, interval } = stored.head;
    const old = cluster.entry.retiredAt === undefined && isGap(now - checkedAt, interval);
    return {
      currentStatus: {
        ...withLastSeen(stored.state.view, stored.head),
        ...namesOf(cluster),
        checkedAt: formatInstant(checkedAt),
        old,
      },
      checkedAt,
      outlook: stored.state.outlook,
    };
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    return { currentStatus: unreadCurrentStatus(cluster, messageOf(error)) };
  }
}
