import { sum } from 'es-toolkit/math/sum';
import type { ClusterForecast } from '../../model/forecast.ts';
import { groupBy } from '../../model/group.ts';
import { counted, someOf } from '../../model/text.ts';
import { DAY, formatDay, type Instant } from '../../model/time.ts';
import type { Question } from '../forecast/risks.ts';
import { type Markup, markup } from '../formats/markup.ts';

const WEEKDAYS = ['Mo', 'Tu', 'We', 'Th', 'Fr', 'Sa', 'Su'];
const MONTH_NAME = new Intl.DateTimeFormat('en', { month: 'long', year: 'numeric', timeZone: 'UTC' });
const MOST_NAMES = 6;

function monthStart(instant: Instant, monthsLater = 0): Instant {
  const date = new Date(instant);
  return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + monthsLater);
}

/** The months of the period. A day shows how many certificates end on it, and whether it has a risk. */
export function calendar(fleet: readonly ClusterForecast[], { now, within }: Question): Markup {
  const expiries = groupBy(
    fleet.flatMap((cluster) => cluster.expiries),
    ({ day }) => day,
  );
  const riskDays = new Set(fleet.flatMap((cluster) => cluster.riskDays));
  const [today, lastDay] = [formatDay(now), formatDay(now + within)];

  const cell = (start: Instant): Markup => {
    const day = formatDay(start);
    const number = Number(day.slice(8));
    if (day < today || day > lastDay) return markup`<td class="outside">${number}</td>`;
    const ending = expiries.get(day) ?? [];
    const count = sum(ending.map((each) => each.count));
    const names = [...new Set(ending.flatMap((each) => each.names))].slice(0, MOST_NAMES);
    const hasRisk = riskDays.has(day);
    const title = [
      count > 0 &&
        `${counted(count, 'certificate')} ending${names.length > 0 ? `, such as ${someOf(names, MOST_NAMES)}` : ''}`,
      hasRisk && 'a risk is listed for this day',
    ];
    if (count === 0 && !hasRisk) return markup`<td>${number}</td>`;
    return markup`<td class="${hasRisk ? 'risk' : 'ends'}" title="${day}: ${title.filter(Boolean).join('; ')}">${number}<b>${count > 0 && count}${hasRisk && ' !'}</b></td>`;
  };

  const month = (start: Instant): Markup => {
    const end = monthStart(start, 1);
    const firstMonday = start - ((new Date(start).getUTCDay() + 6) % 7) * DAY;
    const weeks = Array.from({ length: Math.ceil((end - firstMonday) / (7 * DAY)) }, (_, week) => {
      const days = WEEKDAYS.map((_, weekday) => firstMonday + (7 * week + weekday) * DAY);
      return markup`<tr>${days.map((day) => (day >= start && day < end ? cell(day) : markup`<td></td>`))}</tr>`;
    });
    return markup`<table><caption>${MONTH_NAME.format(start)}</caption><thead><tr>${WEEKDAYS.map((name) => markup`<th>${name}</th>`)}</tr></thead><tbody>${weeks}</tbody></table>`;
  };

  const months: Markup[] = [];
  for (let start = monthStart(now); start <= now + within; start = monthStart(start, 1)) months.push(month(start));
  return markup`<div class="calendar">${months}</div>
    <p class="note">The bold number counts the certificates that end on that day, whether or not something will renew them. A red day with “!” has a risk.</p>`;
}
