import { chunk } from 'es-toolkit/array/chunk';
import type { Labels } from '../../model/cluster.ts';
import { grouped } from '../../model/group.ts';
import { coversCluster, coversFinding, type Silence } from '../../model/silence.ts';
import { DAY, HOUR, type Instant, MINUTE, SECOND } from '../../model/time.ts';
import type { AddressedNotice } from '../../store/receiver-log.ts';
import type { Channel, ChannelIdentity, Delivery, Entry } from '../channel.ts';
import type { AlertSource, HeldAlerts } from '../held-alerts.ts';
import type { RenderOptions } from '../text/next-steps.ts';
import { type Alert, alertLabelsOf, alertOf, endedAlert, testAlert } from './alertmanager-alert.ts';
import { asSent, type FindingAlerts, hasSameLabels, remember, withoutOldEnds } from './alertmanager-held.ts';
import { expectSent, type Post, postInOrder } from './post.ts';

/**
 * Alertmanager takes an alert that runs out for resolved. So one lasts well past the next check, even that of a
 * daily cron job, and ends only when rotawatch says so.
 */
const ALERT_LIFE = 3 * DAY;
/** Also how soon an Alertmanager that restarted, and so forgot its alerts, has them back. */
const RENEW_EVERY = 5 * MINUTE;
const ALERTS_IN_REQUEST = 50;
const MOST_FAILURES_IN_A_ROW = 10;
const RELABELLED = 'It goes on as an alert with other labels.';

/** What Alertmanager should hold next for a finding. `entry` is present if that includes an active alert. */
interface Change {
  held: FindingAlerts;
  entry?: Entry;
}

export function alertsEndpoint(url: URL): URL {
  const path = url.pathname.replace(/\/+$/, '');
  url.pathname = path.endsWith('/alerts') ? path : `${path.replace(/\/api\/v2$/, '')}/api/v2/alerts`;
  return url;
}

export function alertmanagerChannel(identity: ChannelIdentity, post: Post, options: RenderOptions): Channel {
  async function apply(changes: Change[], delivery: Delivery) {
    const { now, signal } = delivery;
    const all = alertsOf(delivery);
    for (const { held } of changes) remember(all, held);
    await all.save();
    const alerts = changes.flatMap(({ held, entry }) => [
      ...held.ended.map(({ alert }) => alert),
      ...(entry && held.active ? [{ ...alertOf(entry, held.active.endsAt, options), labels: held.active.labels }] : []),
    ]);
    const outcome = await postInOrder(post, chunk(alerts, 2 * ALERTS_IN_REQUEST), signal);
    // The next save writes this. If none follows, the alerts are only sent once more.
    if (outcome.type === 'sent') for (const { held } of changes) remember(all, asSent(held, now));
    return outcome;
  }

  /** Gives the cause if some cluster's alerts were not taken. */
  async function applyForEachCluster(changes: Change[], delivery: Delivery) {
    const outcome = await apply(changes, delivery);
    if (outcome.type === 'sent') return undefined;
    const clusters = grouped(changes, ({ held }) => held.cluster);
    let failures = 0;
    for (const own of clusters.length > 1 ? clusters : []) {
      failures = (await apply(own, delivery)).type === 'sent' ? 0 : failures + 1;
      if (failures >= MOST_FAILURES_IN_A_ROW) throw new Error(outcome.cause);
    }
    return outcome.cause;
  }

  return {
    ...identity,
    batchSize: 1,
    keepsFindingsOpen: true,
    overlapAfter: SECOND,
    fits: (message) => message.length <= ALERTS_IN_REQUEST,

    async send(messages, delivery) {
      const all = alertsOf(delivery);
      const entries = messages.flat();
      const before = entries.map((entry) => heldFor(entry, all));
      const changes = entries.map((entry) => noticeChange(heldFor(entry, all), entry, delivery.now, options));
      const outcome = await apply(changes, delivery);
      if (outcome.type === 'refused') for (const held of before) remember(all, held);
      return messages.map(() => outcome);
    },

    async announce(announcement, signal) {
      if (announcement.kind !== 'test') return false;
      const severities = identity.filter.severity ?? announcement.severities;
      const alert = testAlert({ ...announcement, severities }, identity.filter.labels ?? {}, Date.now());
      return expectSent(await post([alert], signal));
    },

    upkeep: {
      isDue: async (delivery) => !(await dueChanges(alertsOf(delivery).values(), delivery).next()).done,
      async run(delivery, behind) {
        const all = alertsOf(delivery);
        const current = all.values().filter(({ cluster }) => !behind.has(cluster));
        let cause: string | undefined;
        try {
          for await (const changes of dueChanges(current, delivery)) {
            cause = (await applyForEachCluster(changes, delivery)) ?? cause;
          }
        } finally {
          await all.save();
        }
        if (cause) throw new Error(`${cause}, so some alerts were not renewed`);
      },
    },
  };
}

const alertsOf = ({ held }: Delivery) => held as HeldAlerts<FindingAlerts>;

function heldFor({ cluster, notice }: Entry, all: HeldAlerts<FindingAlerts>): FindingAlerts {
  const { id, since } = notice.finding;
  const fresh = { cluster: cluster.key, finding: id, notice: notice.id, since, ended: [] };
  return all.get(fresh) ?? fresh;
}

function withEnded(held: FindingAlerts, alert: Alert): FindingAlerts {
  const others = held.ended.filter((one) => !hasSameLabels(one.alert, alert));
  return { ...held, active: undefined, withdrawn: undefined, sentAt: undefined, ended: [...others, { alert }] };
}

function ended(held: FindingAlerts, why: string, now: Instant): FindingAlerts {
  if (!held.active) return { ...held, withdrawn: undefined };
  return withEnded(held, endedAlert(held.active.labels, held.since, now, why));
}

/** Labels are an alert's identity, so one with other labels has to be ended. */
function raised(held: FindingAlerts, active: NonNullable<FindingAlerts['active']>, now: Instant): FindingAlerts {
  const next = held.active && !hasSameLabels(held.active, active) ? ended(held, RELABELLED, now) : held;
  const others = next.ended.filter(({ alert }) => !hasSameLabels(alert, active));
  return { ...next, active, withdrawn: undefined, sentAt: undefined, ended: others };
}

/** An alert that was raised without an area and a namespace is not ended only to gain them. */
function labelsFor({ active }: FindingAlerts, entry: Entry): Labels {
  const labels = alertLabelsOf(entry, {});
  return active && hasSameLabels(active, { labels }) ? labels : alertLabelsOf(entry);
}

function noticeChange(earlier: FindingAlerts, entry: Entry, now: Instant, options: RenderOptions): Change {
  const { id, kind, at } = entry.notice;
  const held = { ...withoutOldEnds(earlier, now), notice: id };
  if (kind !== 'resolved') {
    return { held: raised(held, { labels: labelsFor(held, entry), endsAt: now + ALERT_LIFE }, now), entry };
  }
  const alert = alertOf(entry, Math.min(at, now), options);
  return { held: withEnded(held, { ...alert, labels: held.active?.labels ?? alert.labels }) };
}

/** In groups that fill a request. */
async function* dueChanges(all: FindingAlerts[], delivery: Delivery): AsyncGenerator<Change[]> {
  if (all.length === 0) return;
  const silences = await delivery.silences();
  let due: Change[] = [];
  for await (const [held, stored] of alertsOf(delivery).withSources(all, delivery.signal)) {
    const change = upkeepChange(held, stored, silences, delivery.now);
    if (change) due.push(change);
    if (due.length < ALERTS_IN_REQUEST) continue;
    yield due;
    due = [];
  }
  if (due.length > 0) yield due;
}

/** By the cluster's last check, and by silences that no check has seen yet. Undefined if nothing is due. */
function upkeepChange(
  earlier: FindingAlerts,
  stored: AlertSource | undefined,
  silences: Silence[],
  now: Instant,
): Change | undefined {
  const held = withoutOldEnds(earlier, now);
  const repeatsEnd = earlier.ended.length > 0 && earlier.sentAt !== now;
  const repeat = repeatsEnd ? { held } : undefined;
  if (!held.active && !held.withdrawn) return repeat;

  const finding = stored?.finding;
  if (!stored || !finding) return { held: ended(held, 'It has ended, or is now evidence of another finding.', now) };
  const { cluster, head } = stored;
  const endsAt = head.checkedAt + Math.max(ALERT_LIFE, 3 * head.interval);
  const subject = { ...finding, notifiedAt: stored.notifiedAt.get(finding.id) };
  const covers = (silence: Silence): boolean =>
    silence.startsAt <= now && coversCluster(silence, cluster) && coversFinding(silence, subject);
  const isSilenced = finding.silencedBy || silences.some(covers);
  if (isSilenced || endsAt <= now) {
    const why = isSilenced ? 'It still holds, but is silenced in rotawatch.' : 'The cluster is no longer checked.';
    return held.active ? { held: { ...ended(held, why, now), withdrawn: true } } : repeat;
  }

  const notice: AddressedNotice = { id: held.notice, kind: 'firing', at: head.checkedAt, finding, openInGroup: 0 };
  const active = { labels: labelsFor(held, { cluster, notice }), endsAt };
  const isCurrent = held.active && hasSameLabels(held.active, active) && endsAt <= held.active.endsAt + HOUR;
  const isRecent = held.sentAt !== undefined && Math.abs(now - held.sentAt) < RENEW_EVERY;
  return isCurrent && isRecent ? repeat : { held: raised(held, active, now), entry: { cluster, notice } };
}
