import { groupBy } from '../../model/group.ts';
import type { Instant } from '../../model/time.ts';
import {
  type ClusterAudit,
  type Gap,
  type HolderSpans,
  isAboutRotation,
  type Period,
  type Restart,
  type Rotation,
  type Span,
  type Timeline,
  within,
} from '../audit/audit.ts';

/** `stale` is within grace, or not known to be past it. */
export type Condition = 'current' | 'stale' | 'overdue';

export interface Segment extends Span {
  condition: Condition;
}

/** All that one certificate's charts show. */
export interface ChartData extends Omit<Timeline, 'lanes'> {
  lanes: (Omit<HolderSpans, 'spans'> & { segments: Segment[]; restarts: Restart[] })[];
  rotations: Rotation[];
  gaps: Gap[];
  /** 0 for a certificate that never changed; the most for one that is overdue at the end. */
  priority: number;
}

const covers = ({ from, to }: Period, at: Instant): boolean => from <= at && at < to;

/** The index of the first span that ends after a moment. */
function firstAfter(spans: readonly Period[], at: Instant): number {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((spans[middle]?.to ?? Infinity) > at) high = middle;
    else low = middle + 1;
  }
  return low;
}

function merged(periods: Period[]): Period[] {
  const all: Period[] = [];
  for (const period of periods.sort((a, b) => a.from - b.from)) {
    const last = all.at(-1);
    if (last && period.from <= last.to) last.to = Math.max(last.to, period.to);
    else all.push(period);
  }
  return all;
}

function segmentsOf(span: Span, current: Span[], allOverdue: Period[]): Segment[] {
  const near = <T extends Period>(all: T[]): T[] => all.slice(firstAfter(all, span.from), firstAfter(all, span.to) + 1);
  const [during, overdue] = [near(current), near(allOverdue)];
  const edges = [...during, ...overdue].flatMap(({ from, to }) => [from, to]).filter((at) => covers(span, at));
  const starts = [...new Set([span.from, ...edges])].sort((a, b) => a - b);
  const segments: Segment[] = [];
  for (const [index, from] of starts.entries()) {
    const source = during[firstAfter(during, from)];
    const expected = source && covers(source, from) ? source.held[0] : undefined;
    const stale = expected !== undefined && span.held.some(({ sha256 }) => sha256 !== expected.sha256);
    const condition = !stale ? 'current' : overdue.some((period) => covers(period, from)) ? 'overdue' : 'stale';
    const to = starts[index + 1] ?? span.to;
    const last = segments.at(-1);
    if (last?.condition === condition) last.to = to;
    else segments.push({ from, to, held: span.held, condition });
  }
  return segments;
}

/** For each certificate that has a timeline. `end` is that of the report's period. */
export function chartDataOf(audit: ClusterAudit, end: Instant): ChartData[] {
  // A renewal shows as a change of one lane, and has no deadline to draw.
  const withDeadline = audit.rotations.filter(({ replica }) => replica === undefined);
  const rotationsOf = groupBy(withDeadline, ({ certificate }) => certificate);
  const violationsOf = groupBy(audit.violations.filter(isAboutRotation), ({ certificate }) => certificate);
  const restartsOf = groupBy(audit.restarts, ({ replica }) => replica);

  return audit.timelines.map((timeline) => {
    const { certificate, current } = timeline;
    const rotations = rotationsOf.get(certificate) ?? [];
    const violations = violationsOf.get(certificate) ?? [];
    const overdue = merged([
      ...rotations
        .filter(({ verdict }) => verdict === 'late')
        .map(({ deadline, endedAt = Infinity }) => ({ from: deadline, to: endedAt })),
      ...violations.map(({ firedAt, ended }) => ({ from: firedAt, to: ended?.at ?? Infinity })),
    ]);
    const lanes = timeline.lanes.map(({ spans, ...lane }) => ({
      ...lane,
      segments: spans.flatMap((span) => segmentsOf(span, current, overdue)),
      restarts: restartsOf.get(lane.holder) ?? [],
    }));
    // A pod that was replaced while it was stale is a finished incident.
    const atEnd = lanes.flatMap(({ segments }) => segments.slice(-1)).filter(({ to }) => to >= end);
    const reasons = [
      lanes.some(({ segments }) => segments.length > 1) ||
        rotations.length > 0 ||
        lanes.some(({ restarts }) => restarts.length),
      rotations.length > 0,
      overdue.length > 0,
      atEnd.some(({ condition }) => condition === 'stale'),
      atEnd.some(({ condition }) => condition === 'overdue'),
    ];
    return { ...timeline, lanes, rotations, gaps: audit.gaps, priority: reasons.lastIndexOf(true) + 1 };
  });
}

const ROTATIONS_A_CHART = 4;
const SEGMENTS_A_LANE = 40;

/** Starts late enough that no lane, such as a balancer's that keeps changing, has too many segments to draw. */
function drawable(period: Period, lanes: ChartData['lanes']): Period {
  const starts = lanes.map(({ segments }) => segments[firstAfter(segments, period.to - 1) - SEGMENTS_A_LANE]?.from);
  return { ...period, from: starts.reduce<Instant>((latest, at) => Math.max(latest, at ?? latest), period.from) };
}

/** The periods to draw, newest first: the last few rotations, and then earlier ones among which one was late. */
export function chartPeriods({ rotations, current, lanes }: ChartData, period: Period, most: number): Period[] {
  const firsts = [current[0], ...lanes.map(({ segments }) => segments[0])];
  const start = firsts.reduce((earliest, span) => Math.min(earliest, span?.from ?? earliest), period.to);
  const periods: Period[] = [];
  for (let end = rotations.length; periods.length < most && (end > 0 || !periods.length); end -= ROTATIONS_A_CHART) {
    const first = Math.max(0, end - ROTATIONS_A_CHART);
    if (end < rotations.length && !rotations.slice(first, end).some(({ verdict }) => verdict === 'late')) continue;
    const [before, next] = [rotations[first - 1], rotations[first]];
    // It opens halfway from the rotation before, to show what the first one replaced.
    const from = before && next ? (before.when.latest + next.when.latest) / 2 : start;
    periods.push(...within({ from: start, to: period.to }, { from, to: rotations[end]?.when.latest ?? period.to }));
  }
  return periods.map((one) => drawable(one, lanes));
}
