import type { Channel, Entry } from './channel.ts';
import { passes } from './filter.ts';
import { grouped } from './lists.ts';

/** The channels that have one id. The first of them sends for all. */
export interface Receiver {
  id: string;
  channel: Channel;
  formerIds: string[];
  wants(entry: Entry): boolean;
}

/** By id, in the order of the channels. */
export type Receivers = ReadonlyMap<string, Receiver>;

export function receiversOf(channels: Channel[]): Receivers {
  const receivers = grouped(channels, ({ id }) => id).map(
    (same): Receiver => ({
      id: same[0].id,
      channel: same[0],
      formerIds: same.flatMap(({ formerId }) => formerId ?? []),
      wants: (entry) => same.some(({ filter }) => passes(filter, entry.cluster, entry.notice.finding)),
    }),
  );
  return new Map(receivers.map((receiver) => [receiver.id, receiver]));
}
