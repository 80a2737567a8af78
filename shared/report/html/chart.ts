import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import { type CertificateId, type Period, type Rotation, type Span, within } from '../audit/audit.ts';
import { CAUSE_WORDS, GAP_WORDS, timeText } from '../audit/words.ts';
import { type Markup, markup } from '../formats/markup.ts';
import { serialNamer } from '../terminal/shorten.ts';
import { type Axis, eventAxis } from './axis.ts';
import type { ChartData, Condition, Segment } from './chart-data.ts';
import { laneNames } from './lane-names.ts';

/** In pixels, as in the style sheet. */
const TOP = 24;
const LANE = 36;
const BAR = 28;
const FOOT = 38;
const COLOURS = 4;
/** In percent of the width: what a character of a label takes on a printed page, and what a time takes. */
const CHARACTER = 1.2;
const TICK = 12;
/** The same on a phone. */
const NARROW_CHARACTER = 2.6;
const NARROW_TICK = 27;
const MOST_LANES = 12;

const ENDINGS: Record<Condition, string> = { current: '✓ current', stale: '◔ pending', overdue: '✕ STALE' };
const CONDITIONS: Record<Condition, string> = {
  current: '',
  stale: ', superseded',
  overdue: ', superseded and past grace',
};

const percent = (share: number): string => `${Number(share.toFixed(2))}%`;

function box(axis: Axis, { from, to }: Period, y: number, height: number): Markup {
  return markup`x="${percent(axis.x(from))}" y="${y}" width="${percent(axis.x(to) - axis.x(from))}" height="${height}"`;
}

/** Each version gets a letter beside its colour, in the order in which they appear. */
function lettering(spans: Span[]) {
  const versions = new Map<string, CertificateId>();
  for (const { held } of spans.toSorted((a, b) => a.from - b.from))
    for (const one of held) versions.set(one.sha256, one);
  const order = [...versions.keys()];
  const indexOf = ({ sha256 }: CertificateId): number => order.indexOf(sha256);
  const letter = (version: CertificateId): string => {
    const index = indexOf(version);
    return String.fromCharCode(65 + (index % 26)) + (index < 26 ? '' : Math.floor(index / 26));
  };
  return {
    versions: [...versions.values()],
    letter,
    colour: (version: CertificateId | undefined): string => `v${version ? indexOf(version) % COLOURS : 0}`,
    serial: serialNamer([...versions.values()], 16),
    full: serialNamer([...versions.values()], 200),
  };
}

/** Where a label is crossed by no line. */
function widestPart(axis: Axis, { from, to }: Period, lines: Instant[]): { start: number; width: number } {
  const edges = [from, ...lines.filter((at) => at > from && at < to).sort((a, b) => a - b), to].map(axis.x);
  const parts = edges.map((start, index) => ({ start, width: (edges[index + 1] ?? start) - start }));
  return parts.reduce((widest, part) => (part.width > widest.width ? part : widest));
}

function bar(axis: Axis, segment: Segment, row: number, names: ReturnType<typeof lettering>, lines: Instant[]): Markup {
  const { held, condition } = segment;
  const y = TOP + row * LANE + (LANE - BAR) / 2;
  const place = box(axis, segment, y, BAR);
  const letters = held.map(names.letter).sort(byText).join('+');
  const long = held.length === 1 && held[0] ? `${letters} · ${names.serial(held[0])}` : letters;
  const { start, width } = widestPart(axis, segment, lines);
  const room = width / CHARACTER - 0.5;
  const label = [...(condition === 'overdue' ? [`${long} past grace`] : []), long, letters].find(
    ({ length }) => length <= room,
  );
  const narrowLabel = letters.length + 1 <= width / NARROW_CHARACTER && letters;
  const text = (kind: string, words: string | false | undefined) =>
    words && markup`<text class="${kind}" x="${percent(start)}" dx="6" y="${y + 18}">${words}</text>`;
  const title = `${held.map(names.full).join(' and ')}${CONDITIONS[condition]}, ${timeText(segment.from)} to ${timeText(segment.to)}`;
  return markup`<g class="bar ${condition} ${names.colour(held[0])}"><title>${title}</title><rect ${place}/>${
    condition !== 'current' && markup`<rect class="hatch" ${place}/>`
  }${text('wide', label)}${text('narrow', narrowLabel)}</g>`;
}

/** Those that fit side by side, given in order of importance. */
function spaced<T extends { at: Instant }>(axis: Axis, candidates: T[], distance: number): T[] {
  const kept: T[] = [];
  const centre = (at: Instant): number => Math.min(100 - distance / 2, Math.max(distance / 2, axis.x(at)));
  for (const one of candidates)
    if (kept.every(({ at }) => Math.abs(centre(at) - centre(one.at)) >= distance)) kept.push(one);
  return kept.sort((a, b) => a.at - b.at);
}

function caption(axis: Axis, at: Instant, y: number, kind: string, text: string, room: number): Markup {
  const x = axis.x(at);
  const anchor = x < room / 2 ? 'start' : x > 100 - room / 2 ? 'end' : 'middle';
  return markup`<text class="${kind}" x="${percent(x)}" y="${y}" text-anchor="${anchor}">${text}</text>`;
}

/** The times below a chart and the names of its lines above it, each given `room`. */
function captions(axis: Axis, lines: { at: Instant; kind: string }[], bottom: number, room: number): Markup {
  const times = [axis.from, axis.to, ...lines.map(({ at }) => at), ...axis.marks].map((at) => ({ at }));
  const ticks = spaced(axis, times, room).map(({ at }, index, all) => {
    const [day = '', time = ''] = timeText(at).split(' ');
    const sameDay = index > 0 && timeText(all[index - 1]?.at ?? 0).startsWith(day);
    const x = percent(axis.x(at));
    return markup`<line class="tick" x1="${x}" x2="${x}" y1="${bottom}" y2="${bottom + 5}"/>${caption(axis, at, bottom + 18, 'time', time, room)}${
      !sameDay && caption(axis, at, bottom + 33, 'time', day, room)
    }`;
  });
  return markup`${spaced(axis, lines, room - 2).map(({ at, kind }) => caption(axis, at, TOP - 10, kind, kind, room - 2))}${ticks}`;
}

function markers(axis: Axis, lines: { at: Instant; kind: string }[], bottom: number): Markup {
  const rules = lines.map(({ at, kind }) => {
    const x = percent(axis.x(at));
    return markup`<line class="${kind}" x1="${x}" x2="${x}" y1="${TOP - 5}" y2="${bottom}"><title>${kind} ${timeText(at)}</title></line>`;
  });
  return markup`${rules}<g class="wide">${captions(axis, lines, bottom, TICK)}</g><g class="narrow">${captions(axis, lines, bottom, NARROW_TICK)}</g>`;
}

/** Of too many lanes, those that were overdue or stale come first, and then those that changed. */
function lanesToDraw<T extends { stage: string; segments: Segment[] }>(lanes: T[]): T[] {
  const rank = ({ stage, segments }: T): number =>
    [
      segments.length > 1,
      segments.some(({ condition }) => condition === 'stale'),
      segments.some(({ condition }) => condition === 'overdue'),
      stage === 'source',
    ].lastIndexOf(true);
  const kept = new Set(lanes.toSorted((a, b) => rank(b) - rank(a)).slice(0, MOST_LANES));
  return lanes.filter((lane) => kept.has(lane));
}

export function chart(data: ChartData, period: Period): Markup {
  const inside = ({ at }: { at: Instant }): boolean => at >= period.from && at <= period.to;
  const source = data.current.map((span): Segment => ({ ...span, condition: 'current' }));
  const allLanes = [{ holder: 'expected', stage: 'source', segments: source, restarts: [] }, ...data.lanes]
    .map((lane) => ({
      ...lane,
      segments: lane.segments.flatMap((segment) => within(period, segment)),
      restarts: lane.restarts.filter(inside),
    }))
    .filter(({ segments }) => segments.length);
  const lanes = lanesToDraw(allLanes);
  const segments = lanes.flatMap((lane) => lane.segments);
  const gaps = data.gaps.filter(({ kind }) => kind !== 'partial').flatMap((gap) => within(period, gap));
  const late = data.rotations.filter(({ verdict }) => verdict === 'late');
  // A deadline that comes after the next rotation would be taken for that one's.
  const others = data.rotations.filter(
    ({ verdict, deadline }, index, all) => verdict !== 'late' && deadline < (all[index + 1]?.when.latest ?? Infinity),
  );
  const deadlineLine = ({ deadline }: Rotation) => ({ at: deadline, kind: 'deadline' });
  const lines = [
    ...late.map(deadlineLine),
    ...data.rotations.map(({ when }) => ({ at: when.latest, kind: 'rotation' })),
    ...others.map(deadlineLine),
  ].filter(inside);
  const wrong = segments.filter(({ condition }) => condition !== 'current');
  const crossings = lines.map(({ at }) => at);
  const edges = [...segments, ...gaps.slice(-4)].flatMap(({ from, to }) => [from, to]);
  const axis = eventAxis(period, [...edges, ...crossings], (at) => {
    const wrongThen = wrong.filter(({ from, to }) => from <= at && at < to);
    return Math.max(1, ...wrongThen.map(({ condition }) => (condition === 'overdue' ? 4 : 2)));
  });
  const names = lettering(segments);
  const bottom = TOP + lanes.length * LANE;

  const { labels, notes } = laneNames(lanes);
  const endings = lanes.map(({ stage, segments }) => {
    const last = segments.at(-1);
    if (stage === 'source' || !last) return markup`<div></div>`;
    if (last.to < period.to) return markup`<div>gone</div>`;
    const unchecked = last.condition === 'current' && gaps.at(-1)?.to === period.to;
    return unchecked
      ? markup`<div>? not seen</div>`
      : markup`<div class="${last.condition}">${ENDINGS[last.condition]}</div>`;
  });
  const restarts = lanes.flatMap((lane, row) =>
    lane.restarts
      .slice(-50)
      .map(
        ({ at, cause, detail }) =>
          markup`<text class="restart" x="${percent(axis.x(at))}" y="${TOP + row * LANE + LANE}" text-anchor="middle">▲<title>restart ${timeText(at)}: ${CAUSE_WORDS[cause]} ${detail}</title></text>`,
      ),
  );
  const spoken = lanes.map(
    ({ holder, segments }) =>
      `${holder}: ${segments.map(({ held, condition }) => held.map(names.letter).join('+') + CONDITIONS[condition]).join(', then ')}`,
  );
  return markup`<div class="chart">${labels}
    <svg role="img" aria-label="${spoken.join('. ')}" height="${bottom + FOOT}">${lanes.map((lane, row) => lane.segments.map((segment) => bar(axis, segment, row, names, crossings)))}${gaps
      .slice(-100)
      .map(
        (gap) =>
          markup`<rect class="gap" ${box(axis, gap, TOP, bottom - TOP)}><title>${GAP_WORDS[gap.kind]}, ${timeText(gap.from)} to ${timeText(gap.to)}</title></rect>`,
      )}${markers(axis, lines, bottom)}${restarts}</svg>
    <div class="endings">${endings}</div></div>
    <p class="serials">${names.versions.map((one) => markup`<span><b class="${names.colour(one)}">${names.letter(one)}</b> ${names.full(one)}</span> `)}</p>${notes}${allLanes.length > lanes.length && markup`<p class="note">Not drawn: ${allLanes.length - lanes.length} more copies and replicas.</p>`}`;
}
