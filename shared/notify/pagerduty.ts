import { randomUUID } from 'node:crypto';
import { formatInstant } from '../model/time.ts';
import type { Channel, ChannelIdentity, Entry } from './channel.ts';
import { textOf } from './message.ts';
import { type RenderOptions, runbookUrlOf } from './next-steps.ts';
import { expectSent, type Post, postInOrder } from './post.ts';
import { clipBytes, plain } from './wording.ts';

const SUMMARY_BYTES = 1024;
const DETAILS_BYTES = 32_000;

export const ROUTING_KEY = { test: (text: string) => /^\S{32}$/.test(text), description: 'a key of 32 characters' };

/** Events API v2. A request holds one event, and an alert is known by its finding's id. */
export function pagerDutyChannel(
  identity: ChannelIdentity,
  post: Post,
  routingKey: () => string,
  options: RenderOptions,
): Channel {
  const withKey = (events: object[]) => events.map((event) => ({ routing_key: routingKey(), ...event }));
  return {
    ...identity,
    batchSize: 1,
    keepsFindingsOpen: true,
    fits: (message) => message.length === 1,
    send: (messages, { signal }) =>
      Promise.all(
        messages.map((message) => postInOrder(post, withKey(message.map((entry) => eventOf(entry, options))), signal)),
      ),

    // The test alert is left open, as one that is resolved at once may page nobody.
    async announce({ kind, subject, body, severities }, signal) {
      if (kind !== 'test') return false;
      const [severity] = identity.filter.severity ?? severities;
      const payload = { summary: subject, source: 'rotawatch', severity, custom_details: { details: body } };
      const event = { event_action: 'trigger', dedup_key: `rotawatch-test-${randomUUID()}`, payload };
      return expectSent(await postInOrder(post, withKey([event]), signal));
    },
  };
}

function eventOf(entry: Entry, options: RenderOptions): object {
  const { cluster, notice } = entry;
  const { id, rule, severity, component, certificate, area, namespace, summary, since } = notice.finding;
  if (notice.kind === 'resolved') return { event_action: 'resolve', dedup_key: id };
  const runbook = runbookUrlOf(rule, options);
  return {
    event_action: 'trigger',
    dedup_key: id,
    client: 'rotawatch',
    payload: {
      summary: clipBytes(plain(`${cluster.name}: ${rule}: ${summary}`), SUMMARY_BYTES),
      source: plain(cluster.name),
      severity,
      timestamp: formatInstant(since),
      component: plain(component),
      group: area,
      class: rule,
      custom_details: {
        ...{ account: cluster.account, region: cluster.region, labels: cluster.labels, area, namespace, certificate },
        details: textOf([entry], options, DETAILS_BYTES).body,
      },
    },
    links: runbook && [{ href: runbook, text: 'Runbook' }],
  };
}
