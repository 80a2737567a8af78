import { type Configuration, configurationIdOf } from '../shared/fleet/owner.ts';
import { messageOf } from '../shared/model/errors.ts';
import type { Notice } from '../shared/model/finding.ts';
import { counted } from '../shared/model/text.ts';
import { channelsFor } from '../shared/notify/channels/index.ts';
import { drainOutbox } from '../shared/notify/drain.ts';
import { type DeliveryHealth, deliveryHealth } from '../shared/notify/health.ts';
import { say } from './output.ts';
import type { ChosenStore } from './stores.ts';

export interface DeliverOptions {
  /** The configuration's file, for the command that silences an alert. */
  config?: string;
  /** Called for each notice that a channel took. */
  sent?(event: { channel: string; cluster: string; notice: Notice }): void;
}

/**
 * Never fails: the exit code is the clusters' verdict, and what was not sent is kept.
 * Gives undefined if the store failed.
 */
export async function deliver(
  { name, store }: ChosenStore,
  keys: ReadonlySet<string>,
  configuration: Configuration,
  signal: AbortSignal,
  { config, sent: onSent }: DeliverOptions = {},
): Promise<DeliveryHealth | undefined> {
  // The file is always named, since the command that silences an alert may be run from any folder.
  const channels = channelsFor(configuration.config.notify, { store: { file: name, config } });
  // Notices of another configuration, or of a check without one, must not go to this configuration's channels.
  const owns = ({ key }: { key: string }): boolean => keys.has(key);
  const owner = configurationIdOf(configuration);
  try {
    const { sent, waiting, kept, busy, errors, warnings } = await drainOutbox(store, channels, {
      signal,
      owns,
      owner,
      onSent: (channel, { cluster, notice }) => onSent?.({ channel: channel.name, cluster: cluster.name, notice }),
    });
    if (sent) say(`Sent ${counted(sent, 'notice')}.`);
    for (const warning of warnings) say(`Delivery is slow: ${warning}`);
    for (const error of errors) say(`Delivery failed: ${error}`);
    if (busy && waiting) say('Another run of rotawatch is sending to the same channels.');
    if (waiting) say(`Kept ${counted(waiting, 'notice')} for the next check to send.`);
    if (kept) say(`Kept ${counted(kept, 'notice')} for a channel that this configuration lacks: see rotawatch outbox.`);
    return await deliveryHealth(store, channels, { owns, owner });
  } catch (error) {
    say(`Delivery failed, and the notices are kept: ${messageOf(error)}`);
    return undefined;
  }
}
