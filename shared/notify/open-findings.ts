import type { ClusterIdentity } from '../model/cluster.ts';
import type { Finding } from '../model/finding.ts';
import type { OutboxStore } from '../store/delivery.ts';
import type { Entry, FilterValues } from './channel.ts';
import { distinct } from './lists.ts';
import { openPagedMemo, type PagedMemo } from './paged-memo.ts';
import type { Receiver } from './receivers.ts';
import { findingKey } from './stored-findings.ts';
import { clipBytes, filterValuesOf } from './wording.ts';

/** What is remembered of a channel that a finding was addressed to. The channel may since have left the file. */
export interface Told {
  keepsFindingsOpen?: boolean;
  /** For a topic. */
  firedAs?: FilterValues;
}

/** Who was told that a finding fires, so that the same channels are told how it ends. */
export interface OpenFinding {
  cluster: ClusterIdentity;
  /** Only as much as a resolved notice shows. */
  finding: Finding;
  /** Of the cluster's latest check that raised a notice of it. */
  version: number;
  /** By channel id. */
  told: Record<string, Told>;
  /** It is remembered until its last notice has left the outbox. */
  ended?: boolean;
  /** It fired before any channel was configured. A first topic or chat does not start with a backlog. */
  predatesChannels?: boolean;
}

export type OpenFindings = PagedMemo<OpenFinding>;

/** Only the holder of the outbox's lease saves it. */
export function readOpenFindings(store: OutboxStore): Promise<OpenFindings> {
  return openPagedMemo(store, 'open-findings');
}

export function keyOfEntry({ cluster, notice }: Entry): string {
  return findingKey(cluster.key, notice.finding.id);
}

export function keyOfOpen({ cluster, finding }: OpenFinding): string {
  return findingKey(cluster.key, finding.id);
}

export function openFindingOf({ cluster, notice }: Entry, version: number, told: OpenFinding['told']): OpenFinding {
  const { expected: _expected, seen: _seen, ...rest } = notice.finding;
  const finding = { ...rest, summary: clipBytes(rest.summary, 300), remedy: [], replicas: [], evidence: [] };
  return { cluster, finding, version, told };
}

/** Whether this notice would reach someone behind the receiver who has not heard of the finding. */
export function reachesNewAudience({ told }: OpenFinding, { id }: Receiver, entry: Entry): boolean {
  if (!told[id]) return true;
  const { firedAs } = told[id];
  if (!firedAs) return false;
  const { labels, severities } = filterValuesOf(entry);
  return (
    labels.some((pair) => !firedAs.labels.includes(pair)) ||
    severities.some((severity) => !firedAs.severities.includes(severity))
  );
}

export function toldOf({ channel }: Receiver, entry: Entry, earlier: Told = {}): Told {
  const { labels, severities } = filterValuesOf(entry);
  return {
    keepsFindingsOpen: channel.keepsFindingsOpen,
    firedAs: channel.subscriptions && {
      labels: distinct([...(earlier.firedAs?.labels ?? []), ...labels]).sort(),
      severities: distinct([...(earlier.firedAs?.severities ?? []), ...severities]).sort(),
    },
  };
}
