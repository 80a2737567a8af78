import type { RestartCause } from '../../model/history.ts';
import type { Scope } from '../../model/silence.ts';
import { counted } from '../../model/text.ts';
import {
  DAY,
  type Duration,
  formatDuration,
  formatInstant,
  HOUR,
  type Instant,
  MINUTE,
  SECOND,
} from '../../model/time.ts';
import {
  type ClusterAudit,
  type Gap,
  type Period,
  type Rotation,
  VERDICTS,
  type Verdict,
  type Violation,
} from './audit.ts';
import { unchecked } from './gaps.ts';

export const VERDICT_WORDS: Record<Verdict, string> = {
  late: 'late',
  undetermined: 'cannot be told',
  'under-way': 'under way',
  overtaken: 'overtaken',
  'in-time': 'in time',
};

export const GAP_WORDS: Record<Gap['kind'], string> = {
  'before-first-check': 'before the first check',
  'no-check': 'no check ran',
  'since-last-check': 'since the last check',
  unseen: 'the cluster could not be seen',
  asleep: 'the cluster was asleep',
  unreadable: 'no history can be read',
  partial: 'a part was unknown',
};

export const CAUSE_WORDS: Record<RestartCause | 'redeployment', string> = {
  rotation: 'a certificate rotation',
  upgrade: 'an upgrade',
  redeployment: 'a forced redeployment',
  'apiserver-outage': 'an apiserver outage',
  unknown: 'cause unknown',
};

/** `2030-01-31 18:00:05`, in UTC. */
export const timeText = (at: Instant): string => formatInstant(at).slice(0, -1).replace('T', ' ');

export function periodText({ from, to }: Period): string {
  const [start, end] = [from, to].map((at) => timeText(at).slice(0, to - from < HOUR ? undefined : -3));
  return `${start} to ${end} UTC`;
}

/** Rounds up to what `formatDuration` shows, so that an upper bound stays one. */
export function atMost(duration: Duration): string {
  const step = duration >= DAY ? HOUR : duration >= HOUR ? MINUTE : SECOND;
  return formatDuration(Math.ceil(duration / step) * step);
}

export const lengthText = (duration: Duration): string => formatDuration(Math.floor(duration / SECOND) * SECOND);

export function tookText({ least, most }: Rotation['took']): string {
  if (most === undefined) return least >= SECOND ? `over ${lengthText(least)}` : 'not known';
  return `${lengthText(least)} to ${atMost(most)}`;
}

export function graceText({ grace, deadline, when }: Rotation): string {
  const allowed = deadline - when.latest;
  return formatDuration(grace) + (allowed - grace >= SECOND ? ` +${lengthText(allowed - grace)}` : '');
}

/** `12 rotations: 1 late, 11 in time`. */
export function verdictTally(rotations: readonly Rotation[]): string {
  const parts = VERDICTS.flatMap((verdict) => {
    const count = rotations.filter((rotation) => rotation.verdict === verdict).length;
    return count ? [`${count} ${VERDICT_WORDS[verdict]}`] : [];
  });
  return counted(rotations.length, 'rotation') + (parts.length ? `: ${parts.join(', ')}` : '');
}

export function outcomeText({ ended, firedAt, silencedBy }: Violation): string {
  const how = ended?.as === 'retired' ? 'closed with its cluster' : ended?.as;
  const outcome = ended ? `${how} after ${lengthText(ended.at - firedAt)}` : 'still firing';
  return silencedBy ? `${outcome}, silenced by ${silencedBy}` : outcome;
}

export function scopeText({ clusters, labels, rules }: Scope): string {
  const parts = [
    ...(clusters ?? []).map((name) => `cluster ${name}`),
    ...Object.entries(labels ?? {}).map(([key, value]) => `label ${key}=${value}`),
    ...(rules ?? []).map((rule) => `rule ${rule}`),
  ];
  return parts.join(', ') || 'everything';
}

/** The share of the period, up to its leaving the fleet, in which the cluster was checked. */
export function checkedShare({ gaps, standing }: ClusterAudit, { from, to }: Period): number {
  const length = Math.min(to, standing.retiredAt ? Date.parse(standing.retiredAt) : to) - from;
  return length > 0 ? Math.max(0, 1 - unchecked(gaps) / length) : 0;
}

/** Rounds down, so that only a period without a gap is 100%. */
export const percentText = (share: number): string =>
  share > 0 && share < 0.001 ? '<0.1%' : `${Math.floor(share * 1000) / 10}%`;
