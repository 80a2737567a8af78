import type { Ownership } from '../../model/area.ts';
import { groupBy } from '../../model/group.ts';
import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import {
  type AuditContext,
  type CertificateId,
  certificateIdOf,
  type HistoryReader,
  type HolderSpans,
  type Span,
  type Timeline,
  within,
} from './audit.ts';

/** Spans that have ended, and the one that has not. */
interface Track {
  spans: Span[];
  since: Instant;
  held: CertificateId[];
}

interface Tracks extends Ownership {
  component: string;
  current?: Track;
  lanes: Map<string, Track & Omit<HolderSpans, 'spans'>>;
}

/** Past twice `mostSpans`, the timelines are moved to start later, so that `mostSpans` are left. */
export function timelineReader(context: AuditContext, mostSpans: number): HistoryReader<Timeline[]> {
  const { currentStatus, now } = context;
  const certificates = new Map<string, Tracks>();
  const period = { ...context.period };
  let spanCount = 0;

  const allTracks = (): Track[] =>
    [...certificates.values()].flatMap(({ current, lanes }) => [...(current ? [current] : []), ...lanes.values()]);

  function dropOldest(): void {
    const ends = allTracks().flatMap(({ spans }) => spans.map(({ to }) => to));
    period.from = ends.sort((a, b) => b - a)[mostSpans] ?? period.from;
    for (const each of allTracks()) each.spans = each.spans.flatMap((span) => within(period, span));
    for (const { lanes } of certificates.values()) {
      for (const [holder, { spans, held }] of lanes) if (!spans.length && !held.length) lanes.delete(holder);
    }
    spanCount = mostSpans;
  }

  function tracksOf(certificate: string, { component, area, namespace }: Omit<Tracks, 'lanes'>): Tracks {
    const tracks = { component, lanes: new Map(), ...certificates.get(certificate), area, namespace };
    certificates.set(certificate, tracks);
    return tracks;
  }

  /** What a holder had before its first event that was read, it has had since before the period. */
  const track = (held: CertificateId[]): Track => ({ spans: [], since: -Infinity, held: held.map(certificateIdOf) });

  function change(changed: Track, at: Instant, held: CertificateId[]): void {
    if (changed.held.length) changed.spans.push(...within(period, { from: changed.since, to: at, held: changed.held }));
    spanCount++;
    changed.since = at;
    changed.held = held.map(certificateIdOf);
  }

  function merge(from: string, into: Tracks): void {
    const merged = certificates.get(from);
    certificates.delete(from);
    into.current ??= merged?.current;
    for (const [holder, lane] of merged?.lanes ?? []) if (!into.lanes.has(holder)) into.lanes.set(holder, lane);
  }

  function closeAll(at: Instant): void {
    for (const each of allTracks()) change(each, at, []);
  }

  return {
    read({ at, events }) {
      for (const event of events) {
        if (event.type === 'retired') closeAll(at);
        if (event.type === 'merged') merge(event.from, tracksOf(event.certificate, event));
        if (event.type !== 'rotation' && event.type !== 'held') continue;
        const tracks = tracksOf(event.certificate, event);
        if (event.type === 'rotation') {
          tracks.current ??= track(event.from ? [event.from] : []);
          // An old Secret's write time says nothing of the time before rotawatch came.
          change(tracks.current, event.from || event.underWay ? event.when.latest : at, [event.to]);
        } else {
          const { holder, stage } = event;
          const lane = tracks.lanes.get(holder) ?? { holder, stage, ...track(event.from) };
          tracks.lanes.set(holder, lane);
          change(lane, at, event.to);
        }
      }
      if (spanCount > 2 * mostSpans) dropOldest();
    },
    end() {
      const present = currentStatus.retiredAt ? [] : currentStatus.certificates;
      for (const { name, expected, copies, served, ...about } of present) {
        const tracks = tracksOf(name, about);
        if (expected) tracks.current ??= track([expected]);
        const holders = [
          ...copies.map((copy) => ({ ...copy, holder: copy.location, stage: 'copy' as const })),
          ...served.map((one) => ({ ...one, holder: one.replica, stage: 'replica' as const })),
        ];
        for (const [holder, held] of groupBy(holders, ({ holder }) => holder)) {
          if (!tracks.lanes.has(holder)) tracks.lanes.set(holder, { holder, stage: held[0].stage, ...track(held) });
        }
      }
      closeAll(now);
      return [...certificates].flatMap(([certificate, { current, lanes, ...about }]) => {
        const shown = [...lanes.values()]
          .filter(({ spans }) => spans.length)
          .map(({ holder, stage, spans }) => ({ holder, stage, spans }))
          .sort((a, b) => byText(a.stage, b.stage) || byText(a.holder, b.holder));
        if (!shown.length && !current?.spans.length) return [];
        return [{ certificate, ...about, current: current?.spans ?? [], lanes: shown }];
      });
    },
  };
}
