import { groupBy } from '../model/group.ts';
import { someOf } from '../model/text.ts';
import { formatInstant } from '../model/time.ts';
import { areaLabel, groupName } from './areas.ts';
import type { Period } from './audit/audit.ts';
import { periodText, timeText } from './audit/words.ts';
import type { Listed } from './fleet.ts';
import { renderCsv } from './formats/csv.ts';
import { renderJson } from './formats/json.ts';
import type { HistoryLine } from './history.ts';
import { NARROWING_WORDS } from './narrowing.ts';
import { describeScope, type Scope } from './scope/scope.ts';
import { page, paint, painted, type Screen, type Tone } from './terminal/screen.ts';
import { paragraph } from './terminal/width.ts';

export interface History extends Period {
  scope?: Scope;
  clusters: (Listed & { entries: HistoryLine[] })[];
}

const TONES: Record<string, Tone> = {
  rotation: 'strong',
  renewal: 'strong',
  closed: 'unsure',
  firing: 'bad',
  pending: 'wait',
  gap: 'unsure',
  reflected: 'good',
  resolved: 'good',
};

/** The holders that one check found with one new certificate share a line. */
function folded(entries: HistoryLine[]): HistoryLine[] {
  const groups = groupBy(entries, (entry) => (entry.event === 'taken-up' ? `${entry.at} ${entry.certificate}` : entry));
  return [...groups.values()].map(([first, ...more]) => ({
    ...first,
    text: someOf([first.text, ...more.map(({ holder }) => holder ?? '')], 8),
  }));
}

const TIME_WIDTH = '  00:00:00  '.length;
const EVENT_WIDTH = 11;

/** With `showsOwner`, the area and namespace stand beside the event, and the text has the lines below for its long names. */
function entryLines(entry: HistoryLine, time: string, showsOwner: boolean, screen: Screen): string[] {
  const { event, text, area } = entry;
  const lead = `  ${time}`.padEnd(TIME_WIDTH) + paint(screen, TONES[event], event.padEnd(EVENT_WIDTH));
  const hasOwner = showsOwner && area !== undefined;
  const [first = '', ...rest] = paragraph(
    ' '.repeat(TIME_WIDTH + EVENT_WIDTH),
    hasOwner ? groupName(entry) : text,
    screen.width,
  );
  return [
    lead + first.trimStart(),
    ...rest,
    ...(hasOwner ? paragraph(' '.repeat(TIME_WIDTH), text, screen.width) : []),
  ];
}

function dayLines(entries: HistoryLine[], screen: Screen): string[][] {
  const showsOwner = entries.some(areaLabel);
  return [...groupBy(entries, ({ at }) => timeText(at).slice(0, 10))].map(([day, ofDay]) => [
    day,
    ...ofDay.flatMap((entry, index) => {
      // Where an entry has several lines, its time shows where it starts.
      const time = !showsOwner && ofDay[index - 1]?.at === entry.at ? '' : timeText(entry.at).slice(11);
      return entryLines(entry, time, showsOwner, screen);
    }),
  ]);
}

function table(history: History, screen: Screen): string {
  const { scope, clusters } = history;
  const parts = clusters.flatMap(({ title, entries }) => [
    [
      ...painted(screen, 'strong', '', `${title}, from ${periodText(history)}`),
      ...(scope ? paragraph(`${NARROWING_WORDS.scope}: `, describeScope(scope), screen.width) : []),
    ],
    ...dayLines(folded(entries), screen),
    entries.length ? [] : ['Nothing changed.'],
  ]);
  return parts.length ? page(...parts) : 'No cluster has been checked yet.\n';
}

const timed = (entry: HistoryLine) => ({ ...entry, at: formatInstant(entry.at) });

/** One timeline of all clusters. A narrowed one starts with a row that says so. */
function csv({ from, scope, clusters }: History): string {
  const notes: HistoryLine[] = scope ? [{ at: from, event: 'narrowed', text: describeScope(scope) }] : [];
  const lines = clusters.flatMap(({ title, entries }) =>
    [...notes, ...entries].map((entry) => ({ cluster: title, ...entry })),
  );
  return renderCsv(
    ['cluster', 'at', 'event', 'component', 'certificate', 'holder', 'serial', 'text', 'area', 'namespace'],
    lines.sort((a, b) => a.at - b.at).map(timed),
  );
}

export const HISTORY_FORMATS = {
  table,
  json: ({ from, to, scope, clusters }) =>
    renderJson({
      from: formatInstant(from),
      to: formatInstant(to),
      scope,
      clusters: clusters.map(({ entry: { name, key }, source, title, entries }) => ({
        name,
        title,
        key,
        source: source.name,
        events: entries.map(timed),
      })),
    }),
  csv,
} satisfies Record<string, (history: History, screen: Screen) => string>;
