import { sum } from 'es-toolkit/math/sum';
import type { RestartCause } from '../../model/history.ts';
import type { SilenceSelector } from '../../model/silence.ts';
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
import { STATUS_WORDS } from '../current-status.ts';
import { neverSeenText } from '../gap-causes.ts';
import {
  type ClusterAudit,
  type Gap,
  type Period,
  ROTATION_VERDICTS,
  type Rotation,
  type RotationCounts,
  type RotationVerdict,
  type Violation,
} from './audit.ts';
import { rotationCount } from './totals.ts';

export const VERDICT_WORDS: Record<RotationVerdict, string> = {
  late: 'late',
  undetermined: 'undetermined',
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

export const minuteText = (at: Instant): string => timeText(at).slice(0, -3);

export function periodText({ from, to }: Period): string {
  const [start, end] = [from, to].map(to - from < HOUR ? timeText : minuteText);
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

export function graceText({ grace, deadline, when, replica }: Rotation): string {
  if (replica !== undefined) return 'to expiry';
  const allowed = deadline - when.latest;
  return formatDuration(grace) + (allowed - grace >= SECOND ? ` +${lengthText(allowed - grace)}` : '');
}

/** `12 rotations: 1 late, 11 in time`. */
export function verdictTally(counts: RotationCounts): string {
  const parts = ROTATION_VERDICTS.flatMap((verdict) => {
    const count = counts[verdict];
    return count ? [`${count} ${VERDICT_WORDS[verdict]}`] : [];
  });
  return counted(rotationCount(counts), 'rotation') + (parts.length ? `: ${parts.join(', ')}` : '');
}

const ENDINGS: Record<NonNullable<Violation['ended']>['as'], string> = {
  resolved: 'resolved',
  absorbed: 'absorbed',
  unrepaired: 'Closed, not seen to be repaired,',
  retired: 'Closed, not seen to be repaired, with its cluster',
};

export function outcomeText({ ended, firedAt, silencedBy }: Violation): string {
  const outcome = ended ? `${ENDINGS[ended.as]} after ${lengthText(ended.at - firedAt)}` : 'still firing';
  return silencedBy ? `${outcome}, silenced by ${silencedBy}` : outcome;
}

export function scopeText({
  clusters,
  labels,
  rules,
  area,
  namespace,
  certificate,
  findings = [],
}: SilenceSelector): string {
  const parts = [
    ...(clusters ?? []).map((name) => `cluster ${name}`),
    ...Object.entries(labels ?? {}).map(([key, value]) => `label ${key}=${value}`),
    ...(rules ?? []).map((rule) => `rule ${rule}`),
    ...(area ?? []).map((name) => `area ${name}`),
    ...(namespace ?? []).map((name) => `namespace ${name}`),
    ...(certificate ?? []).map((name) => `certificate ${name}`),
    ...(findings.length > 3 ? [counted(findings.length, 'finding')] : findings.map(({ id }) => `finding ${id}`)),
  ];
  return parts.join(', ') || 'everything';
}

/** A certificate's name, with the replica if it is that replica's own. */
export const rotationName = ({ certificate, replica }: Rotation): string =>
  replica === undefined ? certificate : `${certificate} on ${replica}`;

/** Rounds down, so that only a period without a gap is 100%. */
export const percentText = (share: number): string =>
  share > 0 && share < 0.001 ? '<0.1%' : `${Math.floor(share * 1000) / 10}%`;

/** The verdict on the period with its reason, such as `unknown: not checked in this period`. */
export function periodVerdictText({ verdict, checkedShare, totals, currentStatus }: ClusterAudit): string {
  const { violations, rotations, gapTime } = totals;
  const reasons = [
    violations && counted(violations, 'violation'),
    rotations.late && counted(rotations.late, 'late rotation'),
    neverSeenText(currentStatus.unknown),
    rotations.undetermined && `${counted(rotations.undetermined, 'rotation')} undetermined`,
    checkedShare > 0
      ? `checked ${percentText(checkedShare)} of the time`
      : gapTime.unreadable
        ? GAP_WORDS.unreadable
        : 'not checked in this period',
    gapTime.partial && `a part was unknown for ${lengthText(gapTime.partial)}`,
  ];
  return `${STATUS_WORDS[verdict]}: ${reasons.filter(Boolean).join(', ')}`;
}

export const meanCheckedShare = (clusters: readonly ClusterAudit[]): number =>
  sum(clusters.map(({ checkedShare }) => checkedShare)) / Math.max(1, clusters.length);
