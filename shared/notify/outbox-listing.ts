import type { ClusterIdentity } from '../model/cluster.ts';
import type { Notice, OutboxRow } from '../model/finding.ts';
import { byText } from '../model/text.ts';
import type { Instant } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';
import { type LogHeader, NO_RECEIVER, type ReceiverLog } from '../store/receiver-log.ts';
import { readLogs } from './logs.ts';

/** One notice that one channel has not taken. */
export interface Undelivered {
  state: 'waiting' | 'parked';
  cluster: ClusterIdentity;
  notice: Notice;
  /** Both are absent until a drain has addressed it. What format 1 parked has no id. */
  channel?: string;
  channelId?: string;
  cause: string;
  /** When it was raised or parked. */
  since: Instant;
}

/** Needs no configuration. */
export async function listUndelivered(store: OutboxStore): Promise<Undelivered[]> {
  const rows = await store.outbox();
  const [logs, parked] = await Promise.all([readLogs(store), store.parked()]);
  const unaddressed = rows.flatMap((row) => {
    const seenBy = logs.ofCluster(row.cluster.key).filter(({ version }) => version >= row.version);
    if (seenBy.some(({ receiver }) => receiver !== NO_RECEIVER)) return [];
    return noticesOf(row, {
      cause: seenBy.length > 0 ? 'no channel is configured' : 'no delivery has run since it was raised',
    });
  });
  const inOrder = logs.all().sort((a, b) => byText(a.receiver, b.receiver));
  const waiting = inOrder.flatMap((log) => {
    const header = logs.headerOf(log);
    const place = { channel: header.name, channelId: header.id, cause: causeOf(log, header) };
    return log.waiting.flatMap((row) => noticesOf(row, place));
  });
  const refused = parked.flatMap(({ channel, channelId, cause, parkedAt, ...row }) =>
    noticesOf(row, { state: 'parked', channel, channelId, cause, since: parkedAt }),
  );
  return [...waiting, ...unaddressed, ...refused];
}

function noticesOf({ cluster, notices, at }: OutboxRow, more: Partial<Undelivered> & { cause: string }): Undelivered[] {
  return notices.map((notice) => ({ state: 'waiting', cluster, notice, since: at, ...more }));
}

function causeOf({ absentSince, failure }: ReceiverLog, header: LogHeader): string {
  if (absentSince !== undefined) return 'the configuration that ran last does not have this channel';
  return (header.failure ?? failure)?.cause ?? 'it has not been tried yet';
}
