import type { Selector } from '../model/cluster.ts';
import { groupBy } from '../model/group.ts';
import type { BriefView, Narrowing } from '../model/result.ts';
import { clip, someOf, withCount } from '../model/text.ts';
import { type BriefStatus, titleOf } from './current-status.ts';
import { describeScope } from './scope/scope.ts';

/** One thing that is taken out of a check. */
export interface NarrowingItem {
  by: 'scope' | 'namespaces' | 'accept' | 'rule-off' | 'skip' | 'annotation' | 'area-off' | 'area-denied';
  subject: string;
  reason?: string;
  until?: string;
}

export const NARROWING_WORDS: Record<NarrowingItem['by'], string> = {
  scope: 'Narrowed to',
  namespaces: 'Namespaces',
  accept: 'Accepted',
  'rule-off': 'Rules off',
  skip: 'Skipped',
  annotation: 'Ignored by rotawatch.io/ignore',
  'area-off': 'Areas off',
  'area-denied': 'Areas that the credential may not list',
};

const HINTS: Partial<Record<NarrowingItem['by'], string>> = {
  'area-off': ' (see --cover)',
  'area-denied': ' (rotawatch doctor prints what to grant)',
};

function namespaceTexts({ include, exclude = [], labels = {}, excludeLabels = {} }: Narrowing['namespaces'] = {}) {
  return [
    ...(include ? [`only ${include.join(' or ') || 'none'}`] : []),
    ...exclude.map((name) => `not ${name}`),
    ...Object.entries(labels).map((pair) => `only with ${pair.join('=')}`),
    ...Object.entries(excludeLabels).map((pair) => `not with ${pair.join('=')}`),
  ];
}

function selectorText(selector: Selector & { component?: string[] }): string {
  const keys = ['area', 'component', 'namespace', 'certificate'] as const;
  const parts = keys.flatMap((key) => (selector[key] ? `${key} ${selector[key].join(' or ')}` : []));
  return parts.join(', ') || 'everything';
}

export function narrowingOf(cluster: BriefView & Pick<BriefStatus, 'scope'>): NarrowingItem[] {
  const { scope, narrowedBy = {}, areasOff = [], areasDenied = [] } = cluster;
  const { namespaces, accept = [], rulesOff = [], rulesOffFor = [], skip = [], ignored = [] } = narrowedBy;
  const each = (by: NarrowingItem['by'], subjects: readonly string[]) => subjects.map((subject) => ({ by, subject }));
  const objects = ignored.map(({ kind, namespace, name }) => `${kind} ${namespace ? `${namespace}/` : ''}${name}`);
  const partlyOff = rulesOffFor.flatMap((one) => one.rules.map((rule) => `${rule} (for ${selectorText(one)})`));
  const leftOut = areasOff.filter((area) => !areasDenied.includes(area));
  const items: NarrowingItem[] = [
    ...each('scope', scope ? [describeScope(scope)] : []),
    ...each('namespaces', namespaceTexts(namespaces)),
    ...accept.map((one) => ({
      by: 'accept' as const,
      subject: selectorText(one),
      reason: one.reason,
      until: one.until,
    })),
    ...each('rule-off', rulesOff),
    ...each('rule-off', partlyOff),
    ...each('skip', skip),
    ...each('annotation', objects),
    ...each('area-off', leftOut),
    ...each('area-denied', areasDenied),
  ];
  // The fleet and a cluster can say the same, and Prometheus refuses a series that is given twice.
  return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
}

/** What it takes out, and for an acceptance until when and why. */
export function narrowingItemText({ subject, reason, until }: NarrowingItem): string {
  return reason === undefined ? subject : `${subject}, ${until ? `until ${until}` : 'with no end'}: ${reason}`;
}

const LONGEST_ITEM = 300;
const MOST_BY_DEFAULT = 5;

/**
 * A line for each kind of narrowing and for each acceptance, said once for the clusters that share it. Past about
 * `most`, a list is cut and counted, so that every kind stays in sight.
 */
export function narrowingTexts(clusters: readonly BriefStatus[], most = MOST_BY_DEFAULT): string[] {
  const short = (item: NarrowingItem): string =>
    most === Infinity ? narrowingItemText(item) : clip(narrowingItemText(item), LONGEST_ITEM);
  const lines = clusters.flatMap((cluster) =>
    [...groupBy(narrowingOf(cluster), ({ by }) => by)].flatMap(([by, items]) => {
      const texts = items.map(short);
      const isOfAreas = by === 'area-off' || by === 'area-denied';
      const own = by === 'accept' ? texts : [withCount(texts, isOfAreas ? Infinity : most).join(', ')];
      return own.map((text) => ({ by, text, title: titleOf(cluster) }));
    }),
  );
  const kinds = groupBy(lines, ({ by }) => by);
  return (Object.keys(NARROWING_WORDS) as NarrowingItem['by'][]).flatMap((by) => {
    const shared = [...groupBy(kinds.get(by) ?? [], ({ text }) => text)].map(([text, own]) => {
      const titles = [...new Set(own.map(({ title }) => title))];
      const where = titles.length < clusters.length ? ` in ${someOf(titles, most === Infinity ? most : 2)}` : '';
      return `${NARROWING_WORDS[by]}${where}: ${text}${HINTS[by] ?? ''}`;
    });
    const rest = shared.length - most;
    return rest > 1 ? [...shared.slice(0, most), `${NARROWING_WORDS[by]}: ${rest} more`] : shared;
  });
}
