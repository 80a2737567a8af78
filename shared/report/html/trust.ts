import { groupBy } from '../../model/group.ts';
import { areaLabel } from '../areas.ts';
import type { ClusterAudit, Period, TrustSpan, TrustTimeline } from '../audit/audit.ts';
import { within } from '../audit/audit.ts';
import { type Markup, markup } from '../formats/markup.ts';
import { chart } from './chart.ts';
import type { ChartData, Segment } from './chart-data.ts';

/** A list of CAs is drawn as a certificate is, with their subjects in place of a serial. */
const heldIn = ({ list, cas }: TrustSpan): Segment['held'] => [{ sha256: list, serial: cas.join(' + ') || 'no CA' }];

/** A span that is behind is past grace while a finding that names its holder fires. */
function segmentsOf(span: TrustSpan, firing: readonly Period[]): Segment[] {
  const { from, to } = span;
  const held = heldIn(span);
  if (!span.behind) return [{ from, to, held, condition: 'current' }];
  const overdueFrom = Math.min(to, ...firing.flatMap((period) => within(span, period)).map((period) => period.from));
  const parts: Segment[] = [
    { from, to: overdueFrom, held, condition: 'stale' },
    { from: overdueFrom, to, held, condition: 'overdue' },
  ];
  return parts.filter((part) => part.to > part.from);
}

function chartDataOf({ bundle, component, area, lanes }: TrustTimeline, { violations, gaps }: ClusterAudit): ChartData {
  const periods = violations
    .filter(({ rule }) => rule === 'trust-not-reflected')
    .flatMap(({ replicas, firedAt, ended }) =>
      replicas.map((holder) => ({ holder, from: firedAt, to: ended?.at ?? Infinity })),
    );
  const firing = groupBy(periods, ({ holder }) => holder);
  return {
    certificate: bundle,
    component,
    area,
    current: lanes
      .filter(({ stage }) => stage === 'source')
      .flatMap(({ spans }) => spans.map((span) => ({ from: span.from, to: span.to, held: heldIn(span) }))),
    lanes: lanes
      .filter(({ stage }) => stage !== 'source')
      .map(({ holder, spans }) => ({
        holder,
        stage: 'replica',
        segments: spans.flatMap((span) => segmentsOf(span, firing.get(holder) ?? [])),
        restarts: [],
      })),
    rotations: [],
    gaps,
    priority: 0,
  };
}

/** A chart for each bundle and component whose CAs changed, with a lane for each copy or replica. */
export function trustFigures(audit: ClusterAudit, period: Period, most: number): Markup[] {
  return (audit.trust ?? []).slice(0, most).map((timeline) => {
    const notes = [areaLabel(timeline), 'the CAs that each trusts'].filter(Boolean).join(' · ');
    // What came before the first check would fill the chart, and nothing is known of it.
    const from = audit.gaps.find(({ kind }) => kind === 'before-first-check')?.to ?? period.from;
    return markup`<figure><figcaption><h4>${timeline.bundle} <small>${notes}</small></h4></figcaption>${chart(chartDataOf(timeline, audit), { from, to: period.to })}</figure>`;
  });
}
