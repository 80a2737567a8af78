import type { Ownership } from '../../model/area.ts';
import { negotiatedText } from '../../model/negotiated.ts';
import { clip, listed, someOf } from '../../model/text.ts';
import { groupByArea, groupName } from '../areas.ts';
import { isRoutine, latest } from '../audit/abridge.ts';
import type { ClusterAudit, Report } from '../audit/audit.ts';
import { rotationCount } from '../audit/totals.ts';
import {
  CAUSE_WORDS,
  GAP_WORDS,
  graceText,
  lengthText,
  outcomeText,
  rotationName,
  scopeText,
  timeText,
  tookText,
  VERDICT_WORDS,
  verdictTally,
} from '../audit/words.ts';
import { type Content, type Markup, markup } from '../formats/markup.ts';
import { gapCauseWords, gapCountTexts } from '../gap-causes.ts';
import { inventoryOf } from '../inventory.ts';
import { heldByText } from '../inventory-formats.ts';
import { NARROWING_WORDS, narrowingItemText, narrowingOf } from '../narrowing.ts';

export interface Table<T> {
  caption: string;
  headings: string[];
  items: readonly T[];
  cells(item: T): Content[];
  /** How many there are, of which `items` are shown, and where the others are. */
  total: number;
  elsewhere?: string;
}

/** Longer than a phone's line, with no space or hyphen at which a browser would break it. */
const LONG_WORD = /[^\s-]{33,}/gu;
const MOST_UNBROKEN = /[^./:,=_]{1,32}[./:,=_]?|[./:,=_]/gu;

/** A cell breaks between words. A word that is too long for that may also break after its dots, slashes and underscores. */
function breakable(content: Content): Content {
  if (Array.isArray(content)) return content.map(breakable);
  if (typeof content !== 'string') return content;
  const long = content.match(LONG_WORD) ?? [];
  return content
    .split(LONG_WORD)
    .map((text, index) => [text, long[index]?.match(MOST_UNBROKEN)?.map((part) => markup`${part}<wbr>`)]);
}

/** Each cell also carries its heading, for a phone, where a row is a list. */
function render<T>(table: Table<T>, groups: { name?: string; items: readonly T[] }[]): Markup | false {
  const { caption, headings, items, cells, total, elsewhere = 'the CSV and JSON formats have them all' } = table;
  if (!total) return false;
  const note =
    total > items.length && markup` <small>${total - items.length} of ${total} left out: ${elsewhere}</small>`;
  if (!items.length) return markup`<p><b>${caption}</b>${note}</p>`;
  const row = (item: T) =>
    markup`<tr>${cells(item).map((cell, index) => markup`<td data-h="${headings[index]}">${breakable(cell)}</td>`)}</tr>`;
  const bodies = groups.map(
    ({ name, items }) =>
      markup`<tbody>${name && markup`<tr><th scope="rowgroup" colspan="${headings.length}">${name}</th></tr>`}${items.map(row)}</tbody>`,
  );
  return markup`<table><caption>${caption}${note}</caption><thead><tr>${headings.map((heading) => markup`<th>${heading}</th>`)}</tr></thead>${bodies}</table>`;
}

const plainTable = <T>(table: Table<T>): Markup | false => render(table, [table]);

export const tableByArea = <T extends Partial<Ownership>>(table: Table<T>): Markup | false =>
  render(table, groupByArea(table.items));

const time = (at: number): Markup => markup`<time>${timeText(at)}</time>`;
const word = (text: string): Markup => markup`<span class="word">${text}</span>`;
const small = (text: string | undefined): Content => text && markup` <small>${breakable(text)}</small>`;

/** Left out where all is of the control plane, since the cluster's heading then says the same. */
export function areaTable({ totals: { groups } }: ClusterAudit, most: number): Markup | false {
  if (groups.every(({ area }) => area === 'control-plane')) return false;
  return plainTable({
    caption: 'By area and namespace',
    headings: ['Where', 'Rotations', 'Violations'],
    items: latest(groups, most, ({ violations, rotations }) => !violations && !rotations.late),
    total: groups.length,
    elsewhere: 'the JSON format has them all',
    cells: (one) => [
      groupName(one),
      verdictTally(one.rotations),
      one.violations > 0 ? markup`<b class="late">${one.violations}</b>` : 0,
    ],
  });
}

/** The evidence for one cluster, with at most `most` rows of each kind: the latest, and trouble before routine. */
export function evidenceTables({ rotations, violations, gaps, restarts, totals }: ClusterAudit, most: number): Content {
  return [
    tableByArea({
      caption: 'Violations',
      headings: ['Fired', 'Rule', 'What', 'Outcome'],
      items: latest(violations, most),
      total: totals.violations,
      cells: (one) => [time(one.firedAt), markup`<code class="word">${one.rule}</code>`, one.summary, outcomeText(one)],
    }),
    tableByArea({
      caption: 'Rotations',
      headings: ['Rotated', 'Certificate', 'New serial', 'To the last replica', 'Grace', 'Verdict'],
      items: latest(rotations, most, isRoutine),
      total: rotationCount(totals.rotations),
      cells: (one) => [
        time(one.when.latest),
        rotationName(one),
        markup`<code>${breakable(one.to.serial)}</code>`,
        word(tookText(one.took)),
        graceText(one),
        markup`<b class="${one.verdict}">${VERDICT_WORDS[one.verdict]}</b>${small(one.note)}`,
      ],
    }),
    plainTable({
      caption: 'Gaps',
      headings: ['From', 'To', 'Length', 'Why'],
      items: latest(gaps, most),
      total: totals.gaps,
      cells: ({ from, to, kind }) => [time(from), time(to), lengthText(to - from), GAP_WORDS[kind]],
    }),
    plainTable({
      caption: 'Restarts',
      headings: ['Started', 'Replica', 'Times', 'Cause'],
      items: latest(restarts, most),
      total: totals.restarts,
      elsewhere: 'the JSON format has them all',
      cells: ({ at, replica, count, cause, detail }) => [time(at), replica, count, [CAUSE_WORDS[cause], small(detail)]],
    }),
  ];
}

export function inventoryTable({ currentStatus }: ClusterAudit, most: number): Markup | false {
  const items = inventoryOf(currentStatus);
  return plainTable({
    caption: 'Inventory at the last check',
    headings: ['Expires', 'Certificate', 'Subject', 'Issuer and key', 'Where', 'Proof'],
    items: items.slice(0, most),
    total: items.length,
    elsewhere: 'they expire later, and rotawatch inventory lists them all',
    cells: (one) => [
      [
        markup`<time>${one.notAfter.slice(0, 10)}</time>`,
        one.renewer !== null && small(`renewer: ${one.renewer.kind}`),
      ],
      [one.name, small(groupName(one) + (one.stale ? ', superseded' : ''))],
      [one.subject ?? '–', small(someOf(one.names, 3))],
      [one.issuer ?? '–', small(one.keyType ?? undefined), small(one.trustNotJudged && 'trust not judged')],
      [heldByText(one), one.negotiated.map((each) => small(`negotiated ${negotiatedText(each)}`))],
      word(one.proof),
    ],
  });
}

/** What the last check did not cover, by cause, and what the user has taken out of it. */
export function coverageTables({ coverage: { gaps }, currentStatus }: ClusterAudit, most: number): Content {
  const narrowing = narrowingOf(currentStatus);
  return [
    plainTable({
      caption: 'Not covered at the last check',
      headings: ['What', 'Why', 'Cure'],
      items: gaps.slice(0, most),
      total: gaps.length,
      cells: (cause) => [listed(gapCountTexts(cause.counts)), gapCauseWords(cause), cause.cure],
    }),
    plainTable({
      caption: 'Taken out of the last check',
      headings: ['How', 'What'],
      items: latest(narrowing, most, ({ by }) => by === 'annotation'),
      total: narrowing.length,
      cells: (item) => [NARROWING_WORDS[item.by], narrowingItemText(item)],
    }),
  ];
}

const MOST_SILENCES = 300;

export function silenceTable({ silences }: Report): Markup | false {
  const short = (text: string): string => clip(text, 300);
  return plainTable({
    caption: 'Silences',
    headings: ['From', 'To', 'Of', 'By', 'Reason'],
    items: latest(silences, MOST_SILENCES),
    total: silences.length,
    cells: (one) => [
      time(one.startsAt),
      [time(one.endsAt), small(one.endedBy && short(`ended by ${one.endedBy}`))],
      short(scopeText(one)),
      short(one.by),
      [short(one.reason), small(one.id)],
    ],
  });
}
