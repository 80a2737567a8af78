import type { Labels } from '../model/cluster.ts';
import { hasLabels } from '../model/silence.ts';
import { type Instant, MINUTE } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';
import type { Alert } from './alertmanager-alert.ts';
import { openPagedMemo, type PagedMemo } from './paged-memo.ts';
import { findingKey } from './stored-findings.ts';

/** Alertmanager asks its clients to send a resolved alert again for this long. */
const REPEAT_ENDS_FOR = 5 * MINUTE;

/** What Alertmanager should hold for one finding. It is saved before it is sent, so no crash leaves an alert behind. */
export interface HeldAlerts {
  cluster: string;
  finding: string;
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

export type AlertMemo = PagedMemo<HeldAlerts>;

export function hasSameLabels(a: { labels: Labels }, b: { labels: Labels }): boolean {
  return Object.keys(a.labels).length === Object.keys(b.labels).length && hasLabels(a.labels, b.labels);
}

export function withoutOldEnds(held: HeldAlerts, now: Instant): HeldAlerts {
  const ended = held.ended.filter(({ firstSentAt = now }) => Math.abs(now - firstSentAt) <= REPEAT_ENDS_FOR);
  return { ...held, ended };
}

export function asSent(held: HeldAlerts, now: Instant): HeldAlerts {
  return { ...held, sentAt: now, ended: held.ended.map((one) => ({ firstSentAt: now, ...one })) };
}

export function remember(memo: AlertMemo, held: HeldAlerts): void {
  const key = findingKey(held.cluster, held.finding);
  if (held.active || held.withdrawn || held.ended.length > 0) memo.set(key, held);
  else memo.delete(key);
}

export function openAlertMemo(store: OutboxStore, id: string): Promise<AlertMemo> {
  return openPagedMemo(store, `${id}/alerts`);
}

/** Format 1 kept one item for each label set, all in one memo. */
interface Format1Alert {
  key: string;
  notice: string;
  finding: string;
  since: Instant;
  labels: Labels;
  withdrawn?: boolean;
}

export async function readFormat1Alerts(store: OutboxStore, formerId: string | undefined): Promise<Format1Alert[]> {
  return (formerId && (await store.memo<{ raised: Format1Alert[] }>(formerId))?.raised) || [];
}
