import type { Ownership } from '../../model/area.ts';
import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { TrustEvent } from '../../model/trust.ts';
import {
  type HistoryReader,
  type Period,
  type TrustLane,
  type TrustSpan,
  type TrustTimeline,
  within,
} from './audit.ts';

const MOST_BUNDLES = 20;
const MOST_LANES = 100;
const MOST_SPANS = 40;

/** The span that has not ended. */
type OpenSpan = Omit<TrustSpan, 'to'>;

interface Bundle extends Ownership {
  component: string;
  lanes: Map<string, TrustLane & { open?: OpenSpan }>;
}

/** What a holder had before its first event that was read, it has had since before the period. */
function spanBefore({ from, to, cas, added, removed, behind }: TrustEvent): OpenSpan | undefined {
  if (from === undefined || to === undefined) return undefined;
  const had = [...cas];
  for (const subject of added) if (had.includes(subject)) had.splice(had.indexOf(subject), 1);
  return { from: -Infinity, list: from, cas: [...had, ...removed].sort(byText), behind: from === to && !behind };
}

/** The CAs that each source, copy and replica had over time. Only those that changed or fell behind have a lane. */
export function trustReader(period: Period, now: Instant): HistoryReader<TrustTimeline[]> {
  const bundles = new Map<string, Bundle>();

  function close(lane: TrustLane & { open?: OpenSpan }, at: Instant): void {
    if (lane.open) lane.spans = [...lane.spans, ...within(period, { ...lane.open, to: at })].slice(-MOST_SPANS);
    lane.open = undefined;
  }

  function closeAll(at: Instant): void {
    for (const { lanes } of bundles.values()) for (const lane of lanes.values()) close(lane, at);
  }

  function follow(event: TrustEvent, at: Instant): void {
    const { bundle: name, component, area, namespace, holder, stage, to, cas, behind } = event;
    const bundle = bundles.get(name) ?? { component, area, namespace, lanes: new Map() };
    const isPastLimit = bundles.has(name)
      ? !bundle.lanes.has(holder) && bundle.lanes.size >= MOST_LANES
      : bundles.size >= MOST_BUNDLES;
    if (isPastLimit) return;
    const lane = bundle.lanes.get(holder) ?? { holder, stage, spans: [], open: spanBefore(event) };
    close(lane, at);
    lane.open = to === undefined ? undefined : { from: at, list: to, cas, behind };
    bundle.lanes.set(holder, lane);
    bundles.set(name, bundle);
  }

  return {
    read({ at, events }) {
      for (const event of events) {
        if (event.type === 'retired') closeAll(at);
        if (event.type === 'trust') follow(event, at);
      }
    },
    end() {
      closeAll(now);
      return [...bundles].flatMap(([bundle, { lanes, ...about }]) => {
        const shown = [...lanes.values()]
          .filter(({ spans }) => spans.length > 0)
          .map(({ holder, stage, spans }) => ({ holder, stage, spans }))
          .sort((a, b) => Number(b.stage === 'source') - Number(a.stage === 'source') || byText(a.holder, b.holder));
        const moved = shown.some(({ spans }) => spans.length > 1 || spans[0]?.behind);
        return moved ? [{ bundle, ...about, lanes: shown }] : [];
      });
    },
  };
}
