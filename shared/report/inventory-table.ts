import { counted, listed, someOf } from '../model/text.ts';
import type { Instant } from '../model/time.ts';
import { groupName } from './areas.ts';
import { countCoverage, coverageText, totalCoverage } from './coverage.ts';
import { NO_RESULT_YET, titleOf } from './current-status.ts';
import { type InventoryItem, renewerText } from './inventory.ts';
import { hasNoLeaf } from './inventory-gaps.ts';
import { notSeenTexts, rowsOf, type SelectedItem, type Selection } from './inventory-selection.ts';
import { expiry } from './terminal/certificates.ts';
import { narrowingLines } from './terminal/coverage.ts';
import { type Cell, grid, headings, page, type Screen } from './terminal/screen.ts';
import { paragraph } from './terminal/width.ts';

export const datesOf = (item: Pick<InventoryItem, 'notAfter'>, now: Instant): Cell[] => [
  item.notAfter.slice(0, 10),
  expiry(item, now),
];

export const nameOf = (item: Pick<InventoryItem, 'name' | 'area' | 'namespace' | 'proof' | 'stale'>): string =>
  `${item.name} (${groupName(item)}, ${item.proof}${item.stale ? ', superseded' : ''})`;

/** As wide as any date and any time left, so that the entries line up. */
const HEADINGS = headings('EXPIRES'.padEnd(10), ''.padEnd(9), 'CERTIFICATE');
const MOST_PLACES = 3;
/** A line for each of a large fleet's gaps would bury the answer. JSON has them all. */
const MOST_GAPS = 20;

/** What a search found is listed with every place, since each needs a new certificate. */
function detailsOf(item: SelectedItem): string[] {
  const { subject, issuer, keyType, names, servedBy, storedIn, lastSeenAt, negotiated, usages, matches } = item;
  const places = (all: readonly string[]): string => someOf(all, matches ? Infinity : MOST_PLACES);
  const isStored = storedIn.length > 0 || servedBy.length === 0;
  const use = [
    usages && `usages ${listed(usages) || 'none of TLS'}`,
    item.signatureAlgorithm && `signature ${item.signatureAlgorithm}`,
  ];
  return [
    matches && `found by its ${listed([...new Set(matches.map(({ by }) => by))])}`,
    subject !== null && `${subject || 'no subject'}, issued by ${issuer}, ${keyType}`,
    names.length > 0 && `for ${someOf(names, 4)}`,
    servedBy.length > 0 && `served by ${places(servedBy)}${lastSeenAt ? `, last seen ${lastSeenAt}` : ''}`,
    isStored && `stored in ${places(storedIn) || 'a Secret'}`,
    `owner ${item.owner}${item.renewer ? `, renewer ${renewerText(item.renewer)}` : ''}`,
    use.filter(Boolean).join(', '),
    ...negotiated.map(
      ({ protocol, cipher, keyExchange, replicas }) =>
        `negotiated ${protocol}, ${cipher}, ${keyExchange}${negotiated.length > 1 ? ` on ${places(replicas)}` : ''}`,
    ),
    `serial ${item.serial}`,
    matches && `sha256 ${item.sha256}`,
    item.keySha256 && `key hash ${item.keySha256}`,
    item.whyNotProven,
    item.trustNotJudged && 'its trust is not judged',
  ].filter((line): line is string => Boolean(line));
}

/** What a filter did not find, and where it could not look. */
export function searchNotes(selection: Selection): string[] {
  const { filter = {}, clusters, misses } = selection;
  const gaps = notSeenTexts(selection);
  const isEmpty = clusters.every(({ items }) => items.length === 0);
  const rest = gaps.length > MOST_GAPS ? [`- and ${gaps.length - MOST_GAPS} more: see --format json`] : [];
  return [
    ...misses,
    ...(isEmpty && !filter.find ? [`No certificate that was seen expires within ${filter.expiresWithin}.`] : []),
    ...(misses.length > 0 ? ['The CAs in a chain are searched only by name, as the issuer of a leaf.'] : []),
    ...(gaps.length > 0 ? ['More may match in what was not seen:'] : []),
    ...gaps.slice(0, MOST_GAPS).map((gap) => `- ${gap}`),
    ...rest,
  ];
}

/** Without a filter, only what a reader of the whole list would not notice. */
function listNotes({ clusters: selected }: Selection): string[] {
  const clusters = selected.map(({ cluster }) => cluster);
  const incomplete = clusters.filter(({ old, unknown }) => old || unknown.length).map(titleOf);
  const unread = clusters.flatMap(({ certificates }) => certificates.filter(hasNoLeaf).map(({ name }) => name));
  return [
    incomplete.length > 0 && `The result of ${someOf(incomplete, 5)} is old or partly unknown: see rotawatch status.`,
    unread.length > 0 && `Not listed, since nothing of them could be read: ${someOf(unread, 5)}`,
  ].filter((note) => note !== false);
}

export function inventoryTable(selection: Selection, now: Instant, screen: Screen): string {
  const clusters = selection.clusters.map(({ cluster }) => cluster);
  if (!clusters.length) return NO_RESULT_YET;
  const rows = rowsOf(selection);
  const entries = rows.map((item) => {
    const title = (clusters.length > 1 ? `${item.cluster}: ` : '') + nameOf(item);
    return [
      ...grid([HEADINGS, [...datesOf(item, now), { text: title, tone: 'strong' }]], screen).slice(1),
      ...detailsOf(item).flatMap((text) => hanging('    ', text, screen)),
    ];
  });
  const { filter } = selection;
  const notes = filter ? searchNotes(selection) : listNotes(selection);
  // Of a filter, the notes have all else that narrows the list.
  const narrowing = narrowingLines(filter ? clusters.map(onlyScope) : clusters, screen);
  const summary = [
    ...paragraph('Covered: ', coverageText(totalCoverage(clusters.map(countCoverage))), screen.width),
    ...narrowing,
    `${counted(rows.length, filter ? 'matching certificate' : 'certificate')} in ${counted(clusters.length, 'cluster')}`,
  ];
  const listing =
    rows.length > 0 ? [...grid([HEADINGS], screen), ...entries.flatMap((lines) => ['', ...lines]).slice(1)] : [];
  return page(
    listing,
    notes.flatMap((note) => hanging('', note, screen)),
    summary,
  );
}

const onlyScope = (cluster: Selection['clusters'][number]['cluster']) => ({
  ...cluster,
  narrowedBy: undefined,
  areasOff: [],
  areasDenied: [],
});

function hanging(indent: string, text: string, { width }: Screen): string[] {
  return paragraph(indent, text, width - 2).map((line, index) => (index ? `  ${line}` : line));
}
