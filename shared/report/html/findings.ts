import type { Remedy } from '../../model/remedy.ts';
import { commandLine, proseLine } from '../../model/remedy-text.ts';
import type { FindingResult } from '../../model/result.ts';
import { counted, someOf } from '../../model/text.ts';
import { areaLabel } from '../areas.ts';
import type { Report } from '../audit/audit.ts';
import { minuteText } from '../audit/words.ts';
import { type BriefStatus, type CurrentStatus, statusNow, titleOf } from '../current-status.ts';
import { type Content, type Markup, markup } from '../formats/markup.ts';
import { findingName, openInFleet, openTally, urgencyOf } from '../open-findings.ts';

const MOST_REPLICAS = 12;
/** Of the fleet's findings: how many are shown with their remedy, in sight, and at all. */
const MOST = { expanded: 1, inSight: 10, listed: 1000 };
const MOST_BYTES = 1_500_000;

export function steps(remedy: Remedy): Markup[] {
  return remedy.map((step) =>
    typeof step === 'string' ? markup`<p>${proseLine(step)}</p>` : markup`<pre>${commandLine(step)}</pre>`,
  );
}

const timeOf = (text: string): string => minuteText(Date.parse(text));

/** What is wrong, which opens to what to do. `where` names its cluster, outside that cluster's own section. */
export function findingCard(
  finding: FindingResult,
  { open = false, where, link }: { open?: boolean; where?: string; link?: Content } = {},
): Markup {
  const { state, rule, severity, since, deadline, silencedBy, summary, evidence, replicas } = finding;
  const urgency = urgencyOf(finding);
  const facts = [
    rule,
    where,
    areaLabel(finding),
    urgency !== severity && severity,
    state === 'firing' ? `since ${timeOf(since)}` : `fires at ${timeOf(deadline)}`,
    silencedBy && `silenced by ${silencedBy}`,
  ];
  const proof = [...(replicas.length > 0 ? [`On ${someOf(replicas, MOST_REPLICAS)}.`] : []), ...evidence];
  return markup`<details class="finding ${urgency}"${open && markup` open`}><summary><span class="badge">${urgency}</span>
    <span><b>${findingName(finding)}</b> <small>${facts.filter(Boolean).map((fact, index) => markup`${index > 0 && ' · '}<span>${fact}</span>`)}</small></span>
    <span class="cue">What to do</span> <span class="says">${summary}</span></summary>
    <div class="remedy">${steps(finding.remedy)}${proof.length > 0 && markup`<ul>${proof.map((fact) => markup`<li>${fact}</li>`)}</ul>`}${link}</div></details>`;
}

export const leftOutFindings = (count: number): Markup | false =>
  count > 0 &&
  markup`<p class="note">${counted(count, 'more finding')} left out: rotawatch status --verbose has them all.</p>`;

/** Without this, an empty list would read as good news about clusters that nobody has seen. */
function unknownNote(clusters: readonly CurrentStatus[]): Markup | false {
  const names = clusters.filter((cluster) => cluster.old || statusNow(cluster) === 'unknown').map(titleOf);
  return (
    names.length > 0 &&
    markup`<p class="unsure">More may be wrong in ${someOf(names, 3)}: the last check is old, or could not see everything.</p>`
  );
}

/** What is open across the fleet, worst first. */
export function openSection({ clusters }: Report): Markup | false {
  const all = clusters.map(({ currentStatus }) => currentStatus);
  const inFleet = all.filter(({ retiredAt }) => !retiredAt);
  if (inFleet.length === 0) return false;
  const indexOf = new Map<BriefStatus, number>(all.map((cluster, index) => [cluster, index]));
  const open = openInFleet(inFleet);
  const cards: Markup[] = [];
  let bytes = 0;
  for (const { finding, cluster } of open.slice(0, MOST.listed)) {
    const title = titleOf(cluster);
    const card = findingCard(finding, {
      open: open.length <= MOST.expanded,
      where: clusters.length > 1 ? title : undefined,
      link: markup`<p><a href="#c${indexOf.get(cluster)}">Charts and history of ${title}</a></p>`,
    });
    bytes += Buffer.byteLength(card.source);
    if (bytes > MOST_BYTES) break;
    cards.push(card);
  }
  const folded = cards.slice(MOST.inSight);
  const heading =
    open.length > 0
      ? markup`Open at the last check <small>${openTally(open)}</small>`
      : 'No finding was open at the last check';
  return markup`<section id="open"><h2>${heading}</h2>${unknownNote(inFleet)}${cards.slice(0, MOST.inSight)}${
    folded.length > 0 &&
    markup`<details class="more"><summary>${counted(folded.length, 'more finding')}</summary>${folded}</details>`
  }${leftOutFindings(open.length - cards.length)}</section>`;
}
