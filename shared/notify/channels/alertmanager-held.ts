import type { Labels } from '../../model/cluster.ts';
import { hasLabels } from '../../model/silence.ts';
import { type Instant, MINUTE } from '../../model/time.ts';
import type { AlertKey, HeldAlerts } from '../held-alerts.ts';
import type { Alert } from './alertmanager-alert.ts';

/** Alertmanager asks its clients to send a resolved alert again for this long. */
const REPEAT_ENDS_FOR = 5 * MINUTE;

/** What Alertmanager should hold for one finding. It is saved before it is sent, so no crash leaves an alert behind. */
export interface FindingAlerts extends AlertKey {
  notice: string;
  since: Instant;
  /** Absent when the finding has ended or is silenced. */
  active?: { labels: Labels; endsAt: Instant };
  /** The alert comes back after the silence. */
  withdrawn?: boolean;
  ended: { alert: Alert; firstSentAt?: Instant }[];
  /** Absent until Alertmanager has taken all of this. */
  sentAt?: Instant;
}

export function hasSameLabels(a: { labels: Labels }, b: { labels: Labels }): boolean {
  return Object.keys(a.labels).length === Object.keys(b.labels).length && hasLabels(a.labels, b.labels);
}

export function withoutOldEnds(held: FindingAlerts, now: Instant): FindingAlerts {
  const ended = held.ended.filter(({ firstSentAt = now }) => Math.abs(now - firstSentAt) <= REPEAT_ENDS_FOR);
  return { ...held, ended };
}

export function asSent(held: FindingAlerts, now: Instant): FindingAlerts {
  return { ...held, sentAt: now, ended: held.ended.map((one) => ({ firstSentAt: now, ...one })) };
}

export function remember(all: HeldAlerts<FindingAlerts>, held: FindingAlerts): void {
  if (held.active || held.withdrawn || held.ended.length > 0) all.set(held);
  else all.delete(held);
}
