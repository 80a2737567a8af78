/*
 * Formats 1 and 2 noted in each outbox row which channels were owed its notices, and kept the rest of what delivery
 * knew in memos. All of that becomes the receivers' logs. A store does this once, before it first reads either.
 */
import { splitRemedy } from './remedies.ts';

interface Cluster {
  key: string;
}

interface Finding {
  id: string;
  group?: string;
  area?: string;
}

interface Row {
  cluster: Cluster;
  version: number;
  at: number;
  notices: { kind: string; finding: Finding }[];
}

/** `progress` is absent until a drain has seen the row, and empty if that drain had no channel. */
export interface OldRow extends Row {
  progress?: Record<string, number[]>;
  /** Set on a row that delivery added, which no check committed. */
  addition?: string;
}

export interface OldDelivery {
  /** Each cluster's by version. */
  rows: OldRow[];
  memos: ReadonlyMap<string, unknown>;
}

interface OldOpenFinding {
  cluster: Cluster;
  finding: Finding;
  told: Record<string, { firedAs?: object }>;
  ended?: boolean;
  predatesChannels?: boolean;
}

interface OldFailures {
  channel?: object;
  upkeep?: object;
  clusters: [string, object][];
}

interface Format1Alert {
  key: string;
  notice: string;
  finding: string;
  since: number;
  labels: object;
  withdrawn?: boolean;
}

/** A receiver's log in format 3, but for its revision. */
interface Log {
  receiver: string;
  cluster: Cluster;
  version: number;
  told: Record<string, { how: 'announced' | 'withheld'; finding: Finding; publishedAs?: object }>;
  waiting: Row[];
  held: Record<string, object>;
  failure?: object;
  absentSince?: number;
}

const NO_RECEIVER = 'nobody';

type LogOf = (cluster: Cluster, receiver: string) => Log;

/** Gives the findings of a waiting or parked row the present shape, in place. It leaves a present row as it is. */
export function migrateNotices<T extends Row>(row: T): T {
  for (const { finding } of row.notices) migrateFinding(finding);
  return row;
}

function migrateFinding(finding: Finding): void {
  splitRemedy(finding as never);
  finding.group ??= finding.id;
  finding.area ??= 'control-plane';
}

const isReadByPeople = (id: string): boolean => /^(sns|slack-)/.test(id);

/** The result's `rows` are those that stay in the outbox. */
export function makeReceiverLogs({ rows, memos }: OldDelivery): { rows: Row[]; headers: object[]; logs: Log[] } {
  const logs = new Map<string, Log>();
  const logOf: LogOf = (cluster, receiver) => {
    const id = JSON.stringify([cluster.key, receiver]);
    const log = logs.get(id) ?? { receiver, cluster, version: 0, told: {}, waiting: [], held: {} };
    logs.set(id, log);
    return log;
  };
  const known = memos.get('channels') as { names: Record<string, string>; unread: Cluster[] } | undefined;
  const names = known?.names ?? {};
  const unread = new Set(known?.unread.map(({ key }) => key));

  const open = pagedMemo<OldOpenFinding>(memos, 'open-findings');
  for (const { cluster, finding, told, predatesChannels } of open) {
    migrateFinding(finding);
    if (!unread.has(cluster.key)) logOf(cluster, NO_RECEIVER);
    for (const id of predatesChannels ? Object.keys(names).filter(isReadByPeople) : []) {
      logOf(cluster, id).told[finding.id] = { how: 'withheld', finding };
    }
    for (const [id, { firedAs }] of Object.entries(told)) {
      logOf(cluster, id).told[finding.id] = { how: 'announced', finding, publishedAs: firedAs };
    }
  }

  const staying = rows.map(migrateNotices).filter((row) => !moveToLogs(row, logOf));
  for (const { cluster, finding, told } of open.filter(({ ended }) => ended)) {
    for (const id of [...Object.keys(told), ...Object.keys(names)]) delete logOf(cluster, id).told[finding.id];
  }
  addHeldAlerts(memos, logOf);

  const used = [...logs.values()].filter(
    ({ receiver, told, waiting, held, version }) =>
      receiver === NO_RECEIVER || version > 0 || waiting.length + Object.keys({ ...told, ...held }).length > 0,
  );
  const failuresOf = (id: string) => memos.get(`${id}/failures`) as OldFailures | undefined;
  for (const log of used.filter(({ waiting }) => waiting.length > 0)) {
    log.failure = failuresOf(log.receiver)?.clusters.find(([key]) => key === log.cluster.key)?.[1];
  }
  const ids = new Set([...Object.keys(names), ...used.map(({ receiver }) => receiver)]);
  ids.delete(NO_RECEIVER);
  return {
    rows: staying.map(({ cluster, version, at, notices }) => ({ cluster, version, at, notices })),
    headers: [...ids].map((id) => headerOf(id, names[id], failuresOf(id))),
    logs: used,
  };
}

function headerOf(id: string, name: string | undefined, failures: OldFailures | undefined): object {
  // The id of a webhook was its address and its place among those at that address. In format 1 it had ten digits.
  const [, address] = /^([a-z]+-[0-9a-f]{12})(?:-\d+)?$/.exec(id) ?? [];
  return {
    id,
    name: name ?? id,
    keepsFindingsOpen: !isReadByPeople(id),
    webhook: address ? { address } : undefined,
    isUnfiltered: /^[a-z]+-[0-9a-f]{10}$/.test(id) || undefined,
    failure: failures?.channel,
    upkeepFailure: failures?.upkeep,
  };
}

function pagedMemo<T>(memos: OldDelivery['memos'], name: string): T[] {
  const page = (index: number) => memos.get(`${name}/${index}`) as { pages?: number; items: [string, T][] } | undefined;
  const pages = Array.from({ length: page(0)?.pages ?? 1 }, (_, index) => page(index)?.items ?? []);
  return pages.flat().map(([, item]) => item);
}

/** Gives false if the row has to stay, because some channel has yet to be given its notices. */
function moveToLogs(row: OldRow, logOf: LogOf): boolean {
  const { cluster, version, at, notices, progress, addition } = row;
  if (!progress) return false;
  const keys = Object.keys(progress);
  if (keys.length === 0) logOf(cluster, NO_RECEIVER).version = version;
  // Format 1 listed under a channel's id what it had taken. Format 2 had `to:ID`, `done:ID`, `first:ID`, `absent:ID`.
  const format1Ids = keys.filter((key) => !key.includes(':'));
  const format2Ids = keys.flatMap((key) => (key.startsWith('to:') ? key.slice('to:'.length) : []));

  for (const id of new Set([...format1Ids, ...format2Ids])) {
    const log = logOf(cluster, id);
    const positionsOf = (set: string) => new Set(fromRanges(progress[`${set}:${id}`] ?? []));
    const [to, first] = [progress[id] ? new Set(notices.keys()) : positionsOf('to'), positionsOf('first')];
    const done = progress[id] ? new Set(progress[id]) : positionsOf('done');
    const owed = notices.flatMap((notice, position) => {
      if (!to.has(position)) return [];
      const { finding } = notice;
      const isEnding = notice.kind === 'resolved';
      const publishedAs = isEnding ? log.told[finding.id]?.publishedAs : undefined;
      if (isEnding) delete log.told[finding.id];
      else if (log.told[finding.id]?.how !== 'announced') log.told[finding.id] = { how: 'announced', finding };
      const kind = first.has(position) ? 'firing' : notice.kind;
      return done.has(position) ? [] : { ...notice, kind, publishedAs, openInGroup: isEnding ? 0 : 1 };
    });
    if (owed.length > 0) log.waiting.push({ cluster, version, at, notices: owed });
    if (!addition) log.version = version;
    log.absentSince ??= progress[`absent:${id}`]?.[0];
  }
  return format2Ids.length > 0;
}

/** A run of positions was its first one, then its last one negated. */
function fromRanges(ranges: number[]): number[] {
  return ranges.flatMap((value, index) => {
    if (value >= 0) return value;
    const start = ranges[index - 1] ?? 0;
    return Array.from({ length: -value - start }, (_, offset) => start + 1 + offset);
  });
}

/** These memos name a cluster only by its key. The next drain that reads the cluster puts in the rest. */
function addHeldAlerts(memos: OldDelivery['memos'], logOf: LogOf): void {
  function heldBy(receiver: string, key: string): Log['held'] {
    const cluster = { key, name: key, labels: {}, origin: 'config' };
    return logOf(cluster, receiver).held;
  }
  for (const [name, memo] of memos) {
    const [, receiver, kind] = /^(.+)\/(alerts|imported)\/0$/.exec(name) ?? [];
    for (const one of receiver ? pagedMemo<{ cluster: string; finding: string }>(memos, `${receiver}/${kind}`) : []) {
      heldBy(receiver ?? '', one.cluster)[one.finding] = one;
    }
    const { raised } = memo as { raised?: Format1Alert[] };
    for (const { key, notice, finding, since, labels, withdrawn } of raised ?? []) {
      const state = withdrawn ? { withdrawn } : { active: { labels, endsAt: 0 } };
      heldBy(name, key)[finding] = { cluster: key, finding, notice, since, ended: [], ...state };
    }
  }
}
