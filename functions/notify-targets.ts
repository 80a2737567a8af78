import { type NotifyTargets, stackChannels } from '../shared/fleet/notify-targets.ts';
import type { Channel } from '../shared/notify/channels/index.ts';
import { bundledSettings, logger, setting } from './runtime.ts';

export const targets: NotifyTargets = {
  ...bundledSettings<NotifyTargets>(),
  sns: setting('ROTAWATCH_TOPIC'),
  snsJson: process.env.ROTAWATCH_JSON_TOPIC,
  table: setting('ROTAWATCH_TABLE'),
};

const { channels, readSecrets } = stackChannels(targets);

export async function openChannels(): Promise<Channel[]> {
  for (const cause of await readSecrets()) logger.error("A webhook's secret could not be read", { cause });
  return channels;
}
