import type { Blindspot, FindingResult, Status } from '../../model/result.ts';
import { counted } from '../../model/text.ts';
import type { ClusterAudit, Report } from '../audit/audit.ts';
import { checkedShare, percentText, timeText, verdictTally } from '../audit/words.ts';
import { type Markup, markup } from '../formats/markup.ts';
import { findingsToShow, statusNotes, statusNow } from '../standing.ts';
import { chart } from './chart.ts';
import { chaptersOf, type Story, storyOf } from './story.ts';
import { evidenceTables, table } from './tables.ts';

/** Each status has a shape as well as a colour. */
export const SIGNS: Record<Status | 'retired', string> = {
  violation: '✕',
  unknown: '?',
  pending: '◔',
  compliant: '✓',
  retired: '–',
};

export const shownStatus = ({ standing }: ClusterAudit) => (standing.retiredAt ? 'retired' : statusNow(standing));

/** How much of the routine a cluster may show, so that a page of a thousand stays light. Trouble is always shown. */
export interface Room {
  rows: number;
  /** Charts of certificates with which nothing was wrong. */
  charts: number;
}

function steps(text: string | undefined): Markup[] {
  return (text ?? '')
    .split('\n')
    .filter(Boolean)
    .map((line) => (line.startsWith('$ ') ? markup`<pre>${line.slice(2)}</pre>` : markup`<p>${line}</p>`));
}

function findingCard(finding: FindingResult): Markup {
  const { state, rule, severity, since, deadline, silencedBy, summary, evidence, remedy } = finding;
  const when =
    state === 'firing' ? `since ${timeText(Date.parse(since))}` : `fires at ${timeText(Date.parse(deadline))}`;
  return markup`<div class="finding ${state}"><h4>${rule} <small>${state}, ${severity}, ${when}${silencedBy && `, silenced by ${silencedBy}`}</small></h4>
    <p>${summary}</p>${evidence.length > 0 && markup`<ul>${evidence.map((fact) => markup`<li>${fact}</li>`)}</ul>`}${steps(remedy)}</div>`;
}

function figure(story: Story, report: Report): Markup {
  const chapters = chaptersOf(story, report, 4);
  const replicas = story.lanes.filter(
    ({ stage, stretches }) => stage === 'replica' && stretches.at(-1)?.to === report.to,
  );
  const stale = replicas.filter(({ stretches }) => stretches.at(-1)?.condition === 'overdue').length;
  const drawn = story.rotations.filter(({ when }) =>
    chapters.some(({ from, to }) => from <= when.latest && when.latest < to),
  ).length;
  const notes = [
    story.component,
    story.rotations.length > 0 && verdictTally(story.rotations),
    drawn > 0 && drawn < story.rotations.length && `${drawn} drawn`,
  ];
  return markup`<figure><figcaption><h4>${story.certificate} <small>${notes.filter(Boolean).join(' · ')}</small></h4>${
    stale > 0 && markup`<strong>${stale} of ${counted(replicas.length, 'replica')} stale past grace</strong>`
  }</figcaption>${chapters.map((period) => chart(story, period))}</figure>`;
}

/** Of the weights that `storyOf` gives, the least that means trouble. */
const TROUBLE = 3;

function figures(audit: ClusterAudit, report: Report, room: Room): { main: Markup[]; rest: Markup } {
  const stories = audit.timelines.map((timeline) => storyOf(timeline, audit)).sort((a, b) => b.weight - a.weight);
  const troubled = stories.filter(({ weight }) => weight >= TROUBLE).length;
  const drawn = stories.slice(0, troubled + room.charts);
  const leading = troubled || Math.max(1, drawn.filter(({ weight }) => weight > 0).length);
  const [others, undrawn] = [drawn.slice(leading), stories.slice(drawn.length)];
  const more =
    others.length > 0 &&
    markup`<details class="more"><summary>${counted(others.length, 'more certificate')}</summary>${others.map((story) => figure(story, report))}</details>`;
  const note =
    undrawn.length > 0 &&
    markup`<p class="note">Not drawn in a report of this many clusters: ${undrawn.map(({ certificate }) => certificate).join(', ')}. A report with --cluster draws them.</p>`;
  return { main: drawn.slice(0, leading).map((story) => figure(story, report)), rest: markup`${more}${note}` };
}

const blindspotTable = (caption: string, blindspots: Blindspot[]) =>
  table(
    caption,
    ['What', 'Why', 'Cure'],
    blindspots.map(({ subject, cause, cure }) => [subject, cause, steps(cure)]),
  );

export function clusterSection(
  audit: ClusterAudit,
  report: Report,
  { id, open, room }: { id: string; open: boolean; room: Room },
): Markup {
  const { standing, rotations, violations } = audit;
  const status = shownStatus(audit);
  const labels = Object.entries(standing.labels).map((pair) => pair.join('='));
  const place = [standing.profile, standing.account, standing.region, ...labels].filter(Boolean).join(' · ');
  const checkedAt = Date.parse(standing.checkedAt);
  const checked = checkedAt ? `last checked ${timeText(checkedAt)}` : 'no result can be read';
  const now = standing.retiredAt
    ? `left the fleet ${standing.retiredAt.slice(0, 10)}`
    : standing.old
      ? `old: ${checked}`
      : statusNotes(standing);
  const { main, rest } = figures(audit, report, room);
  return markup`<details class="cluster" id="${id}" data-status="${status}" data-words="${place} ${violations.map(({ rule }) => `${rule} `)}"${open && markup` open`}>
    <summary><span class="badge ${status}">${SIGNS[status]} ${status}</span><h3>${standing.title}</h3><span>${now}</span><span>${verdictTally(rotations)}${
      violations.length > 0 && markup` · <b class="late">${counted(violations.length, 'violation')}</b>`
    }</span></summary>
    <div class="body"><p class="note">${[place, checked, `checked ${percentText(checkedShare(audit, report))} of the period`].filter(Boolean).join(' · ')}</p>
    ${main}${findingsToShow(standing).map(findingCard)}${blindspotTable('Unknown', standing.unknown)}${rest}${evidenceTables(audit, room.rows)}${blindspotTable('Not covered', standing.notCovered)}</div></details>\n`;
}
