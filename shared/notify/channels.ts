import type { NotifyConfig, Webhook } from '../model/notify-config.ts';
import { alertmanagerChannel, alertsEndpoint } from './alertmanager.ts';
import type { Channel } from './channel.ts';
import { poster } from './post.ts';
import { slackChannel } from './slack.ts';
import { type SnsOptions, snsChannel } from './sns.ts';
import { digestOf } from './wording.ts';

export type { Channel };

export interface ChannelOptions extends SnsOptions {
  /** Where the variables that hold webhooks' URLs are looked up, each time that one is used. */
  env?: NodeJS.ProcessEnv;
}

/** Makes no connection and cannot fail: a channel that is wrongly configured says so when it is used. */
export function channelsFor(config: Partial<NotifyConfig>, given: ChannelOptions = {}): Channel[] {
  const options = { runbookUrl: config.runbookUrl, ...given };
  const channels = [
    ...(config.sns ? [snsChannel(config.sns, 'text', options)] : []),
    ...(config.snsJson ? [snsChannel(config.snsJson, 'json', options)] : []),
    ...(config.webhooks ?? []).map((webhook, index) => webhookChannel(webhook, index, options)),
  ];
  return channels.filter(({ id }, index) => channels.findIndex((other) => other.id === id) === index);
}

function webhookChannel({ url, format, labels, severity }: Webhook, index: number, options: ChannelOptions): Channel {
  const { env = process.env } = options;
  const base = {
    id: `${format}-${digestOf([url, labels, severity]).slice(0, 10)}`,
    name: `webhook ${index + 1} (${format})`,
    filter: { labels, severity },
  };
  return format === 'slack'
    ? slackChannel(base, poster(url, env), options)
    : alertmanagerChannel(base, poster(url, env, alertsEndpoint), options);
}
