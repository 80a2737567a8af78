import type { ClusterIdentity } from '../model/cluster.ts';
import type { Duration, Instant } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';
import { backlogOf } from './backlog.ts';
import type { Channel } from './channel.ts';
import { readFailures } from './channel-memos.ts';
import { receiversOf } from './receivers.ts';

export interface DeliveryHealth {
  /** Notices that one of the channels is still owed, and the age of the oldest, or 0. */
  waiting: number;
  oldestAge: Duration;
  /** Notices that are parked now. */
  parked: number;
  /** The number of channels whose latest attempt failed and left something undone. */
  failures: number;
  channels: { id: string; name: string; waiting: number; failing: boolean }[];
}

/** Only reads. */
export async function deliveryHealth(
  store: OutboxStore,
  channels: Channel[],
  { owns = () => true, now = Date.now() }: { owns?: (cluster: ClusterIdentity) => boolean; now?: Instant } = {},
): Promise<DeliveryHealth> {
  const receivers = receiversOf(channels);
  const [rows, parked] = await Promise.all([store.outbox(), store.parked()]);
  const owned = rows.filter(({ cluster }) => owns(cluster));
  const { waiting, oldestAge, byChannel } = backlogOf(owned, receivers, now);
  const keys = new Set(owned.map(({ cluster }) => cluster.key));
  const each = await Promise.all(
    [...receivers].map(async ([id, { channel }]) => {
      const failures = await readFailures(store, id);
      const owed = byChannel.get(id) ?? 0;
      const sendingFailed = Boolean(failures.channel) || failures.clusters.some(([key]) => keys.has(key));
      return {
        id,
        name: channel.name,
        waiting: owed,
        failing: (owed > 0 && sendingFailed) || Boolean(failures.upkeep),
      };
    }),
  );
  return {
    waiting,
    oldestAge,
    parked: parked.filter(({ cluster }) => owns(cluster)).flatMap(({ notices }) => notices).length,
    failures: each.filter(({ failing }) => failing).length,
    channels: each,
  };
}
