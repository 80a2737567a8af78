import { messageOf, StoreError } from '../model/errors.ts';
import { groupBy } from '../model/group.ts';
import { type FleetEntry, type Head, isGap } from '../model/head.ts';
import type { Outlook } from '../model/outlook.ts';
import { formatInstant, type Instant } from '../model/time.ts';
import type { Store } from '../store/store.ts';
import type { CountedStatus, CurrentStatus } from './current-status.ts';
import { withLastSeen } from './last-seen.ts';

/** One that narrows its results has no `loadSummary`. */
export type ReadStore = Pick<Store, 'fleet' | 'load' | 'history' | 'silences'> & Partial<Pick<Store, 'loadSummary'>>;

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

const NO_RESULT = 'It is listed, but has no result.';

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

function ageOf({ entry }: Listed, { checkedAt, interval }: Head, now: Instant) {
  return {
    checkedAt: formatInstant(checkedAt),
    old: entry.retiredAt === undefined && isGap(now - checkedAt, interval),
  };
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
    const stored = await cluster.source.store.load(cluster.entry.key, { resultOnly: true });
    if (!stored) throw new StoreError(NO_RESULT);
    const { head, state } = stored;
    const currentStatus = { ...withLastSeen(state.view, head), ...namesOf(cluster), ...ageOf(cluster, head, now) };
    return { currentStatus, checkedAt: head.checkedAt, outlook: state.outlook };
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    return { currentStatus: unreadCurrentStatus(cluster, messageOf(error)) };
  }
}

/** The same from the cluster's summary, where its store has summaries. */
export async function readCountedStatus(cluster: Listed, now: Instant): Promise<CountedStatus> {
  const { store } = cluster.source;
  if (!store.loadSummary) return (await readCurrentStatus(cluster, now)).currentStatus;
  try {
    const stored = await store.loadSummary(cluster.entry.key);
    if (!stored) throw new StoreError(NO_RESULT);
    return { ...stored.view, counts: stored.counts, ...namesOf(cluster), ...ageOf(cluster, stored.head, now) };
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    return unreadCurrentStatus(cluster, messageOf(error));
  }
}
