import type { Labels } from '../model/cluster.ts';
import { messageOf } from '../model/errors.ts';
import { hasLabels } from '../model/silence.ts';
import { printable } from '../model/text.ts';
import { formatInstant, type Instant, SECOND } from '../model/time.ts';
import type { Announcement, Channel } from './channel.ts';
import { takesSummaries } from './filter.ts';
import type { Text } from './text/message.ts';
import { plain } from './text/wording.ts';

export interface Announced {
  /** The names of the channels that took it. */
  sent: string[];
  errors: string[];
}

export interface TestAlertOptions {
  account?: string;
  region?: string;
  /** The labels that the topic's subscriptions filter by, so that each of them gets it. */
  labels?: Labels[];
  now?: Instant;
  signal?: AbortSignal;
}

/** Goes to every channel, whatever its filter, and not through the outbox. */
export function sendTestAlert(channels: Channel[], options: TestAlertOptions = {}): Promise<Announced> {
  const { account, region, labels = [], now = Date.now(), signal } = options;
  const place = plain([account, region].filter(Boolean).join(' '));
  const body = [
    'TEST: this is a test alert from rotawatch. Nothing is wrong, and there is nothing to do.',
    'It shows that alerts reach you by this route.',
    '',
    ...(place ? [`From: ${place}`] : []),
    `Sent: ${formatInstant(now)}`,
  ].join('\n');
  const subject = `[test] rotawatch test alert${place && ` (${place})`}`;
  return announce(channels, { kind: 'test', subject, body, severities: ['critical', 'warning'], labels }, signal);
}

/**
 * Publishes a text such as the daily summary, with `kind` of `summary`. It is where warnings recur, so
 * its severity is `warning`. With `labels` it is one team's, and passes that team's filter.
 */
export function publishText(
  channels: Channel[],
  { subject, body }: Text,
  { labels = {}, signal }: { labels?: Labels; signal?: AbortSignal } = {},
): Promise<Announced> {
  const wanting = channels.filter(({ filter }) => takesSummaries(filter) && hasLabels(labels, filter.labels));
  const text = body.split('\n').map(plain).join('\n');
  return announce(wanting, { kind: 'summary', subject, body: text, severities: ['warning'], labels: [labels] }, signal);
}

async function announce(
  channels: Channel[],
  announcement: Announcement,
  signal = AbortSignal.timeout(30 * SECOND),
): Promise<Announced> {
  const results = await Promise.allSettled(channels.map((channel) => channel.announce(announcement, signal)));
  const announced: Announced = { sent: [], errors: [] };
  for (const [index, { name }] of channels.entries()) {
    const result = results[index];
    if (result?.status === 'rejected') announced.errors.push(printable(`${name}: ${messageOf(result.reason)}`));
    else if (result?.value) announced.sent.push(name);
  }
  return announced;
}
