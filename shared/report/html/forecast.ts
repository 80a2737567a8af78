import { sum } from 'es-toolkit/math/sum';
import { clip, counted } from '../../model/text.ts';
import { formatDay } from '../../model/time.ts';
import { groupName } from '../areas.ts';
import type { Report } from '../audit/audit.ts';
import { fleetRisks, isInPeriod, type ShownRisk } from '../forecast/forecast.ts';
import { type Question, USUAL_PERIOD } from '../forecast/risks.ts';
import { daysAway, headline, limitTexts, othersText } from '../forecast/words.ts';
import { type Markup, markup } from '../formats/markup.ts';
import { calendar } from './calendar.ts';
import { steps } from './findings.ts';

const MOST_RISKS = 100;
const MOST_IN_SIGHT = 10;
const MOST_LIMITS = 5;
const LONGEST_TEXT = 1000;

function riskItem(shown: ShownRisk, { now }: Question, namesCluster: boolean): Markup {
  const { at, risk, cluster, summary, evidence, cure } = shown;
  const facts = [...evidence, ...othersText(shown)].map((fact) => markup`<li>${clip(fact, LONGEST_TEXT)}</li>`);
  return markup`<details class="risk-item"><summary><b><time>${formatDay(at)}</time> <small>${daysAway(at, now)}</small></b>
    <span>${clip(summary, LONGEST_TEXT)} <small>${risk} · ${namesCluster && `${cluster} · `}${groupName(shown)}${shown.others.length > 0 && ` · and ${counted(shown.others.length, 'more certificate')}`}</small></span></summary>
    <ul>${facts}</ul>${steps(cure)}</details>`;
}

/** What will break if nobody acts, and a calendar of the coming expiries. */
export function forecastSection({ clusters, now }: Report): Markup | false {
  const fleet = clusters.flatMap(({ forecast }) => forecast ?? []);
  if (fleet.length === 0) return false;
  const question = { now, within: USUAL_PERIOD };
  const shown = fleetRisks(fleet)
    .filter((risk) => isInPeriod(risk, question))
    .slice(0, MOST_RISKS);
  const leftOut = sum(fleet.map(({ riskCount }) => riskCount)) - sum(shown.map(({ others }) => 1 + others.length));
  const items = shown.map((risk) => riskItem(risk, question, fleet.length > 1));
  return markup`<section id="forecast"><h2>Forecast</h2><p>${headline(fleet, question)}.</p>
    ${items.slice(0, MOST_IN_SIGHT)}
    ${items.length > MOST_IN_SIGHT && markup`<details class="more"><summary>The next ${items.length - MOST_IN_SIGHT}</summary>${items.slice(MOST_IN_SIGHT)}</details>`}
    ${leftOut > 0 && markup`<p class="note">And ${leftOut} more, which rotawatch forecast lists.</p>`}
    ${limitTexts(fleet, MOST_LIMITS).map((limit) => markup`<p class="note">${clip(limit, LONGEST_TEXT)}</p>`)}
    ${calendar(fleet, question)}</section>`;
}
