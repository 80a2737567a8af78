import { groupBy } from '../model/group.ts';
import { someOf } from '../model/text.ts';
import { formatInstant } from '../model/time.ts';
import { groupByArea } from './areas.ts';
import type { Period } from './audit/audit.ts';
import { periodText, timeText } from './audit/words.ts';
import type { Listed } from './fleet.ts';
import { renderCsv } from './formats/csv.ts';
import { renderJson } from './formats/json.ts';
import type { HistoryLine } from './history.ts';
import { type Cell, grid, page, painted, type Screen, type Tone } from './terminal/screen.ts';

export interface History extends Period {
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

function table(history: History, screen: Screen): string {
  const days = (entries: HistoryLine[]): string[][] =>
    [...groupBy(entries, ({ at }) => timeText(at).slice(0, 10))].map(([day, ofDay]) => {
      const rows = ofDay.map(({ at, event, text }, index): Cell[] => [
        ofDay[index - 1]?.at === at ? '' : timeText(at).slice(11),
        { text: event.padEnd(9), tone: TONES[event] },
        text,
      ]);
      return [day, ...grid(rows, screen, '  ')];
    });
  const parts = history.clusters.flatMap(({ title, entries }) => [
    painted(screen, 'strong', '', `${title}, from ${periodText(history)}`),
    ...groupByArea(folded(entries)).flatMap(({ name, items }) => [
      name ? painted(screen, 'strong', '== ', name) : [],
      ...days(items),
    ]),
    entries.length ? [] : ['Nothing changed.'],
  ]);
  return parts.length ? page(...parts) : 'No cluster has been checked yet.\n';
}

const timed = (entry: HistoryLine) => ({ ...entry, at: formatInstant(entry.at) });

export const HISTORY_FORMATS = {
  table,
  json: ({ from, to, clusters }) =>
    renderJson({
      from: formatInstant(from),
      to: formatInstant(to),
      clusters: clusters.map(({ entry: { name, key }, source, title, entries }) => ({
        name,
        title,
        key,
        source: source.name,
        events: entries.map(timed),
      })),
    }),
  csv: ({ clusters }) =>
    renderCsv(
      ['cluster', 'at', 'event', 'component', 'certificate', 'holder', 'serial', 'text', 'area', 'namespace'],
      clusters.flatMap(({ title, entries }) => entries.map((entry) => ({ cluster: title, ...timed(entry) }))),
    ),
} satisfies Record<string, (history: History, screen: Screen) => string>;
