import { sum } from 'es-toolkit/math/sum';
import type { ClusterForecast } from '../../model/forecast.ts';
import { counted, someOf } from '../../model/text.ts';
import { DAY, formatDay, formatDuration, type Instant } from '../../model/time.ts';
import type { ShownRisk } from './forecast.ts';
import type { Question } from './risks.ts';

/** By the calendar, in UTC. */
export function daysAway(at: Instant, now: Instant): string {
  const days = Math.floor(at / DAY) - Math.floor(now / DAY);
  if (days === 0) return 'today';
  return days > 0 ? `in ${counted(days, 'day')}` : `${counted(-days, 'day')} ago`;
}

export function headline(fleet: readonly ClusterForecast[], { now, within, lifetime }: Question): string {
  const count = sum(fleet.map(({ riskCount }) => riskCount));
  const affected = fleet.filter(({ riskCount }) => riskCount > 0).length;
  const where = fleet.length > 1 ? `, in ${affected} of ${fleet.length} clusters` : '';
  const condition = lifetime === undefined ? '' : ` and public certificates last ${formatDuration(lifetime)}`;
  const period = `by ${formatDay(now + within)} if nobody acts${condition}`;
  if (count > 0) return `${counted(count, 'risk')} ${period}${where}`;
  const isLimited = fleet.some(({ limits }) => limits.length > 0);
  return `No risk was found ${period}${isLimited ? ', but not everything could be forecast' : ''}`;
}

export function othersText({ others }: ShownRisk): string[] {
  if (others.length === 0) return [];
  return [
    `The same CA puts ${counted(others.length, 'more certificate')} at risk, and each needs the same cure: ${someOf(others)}.`,
  ];
}

/** What the forecast could not take into account. */
export function limitTexts(fleet: readonly ClusterForecast[], most: number): string[] {
  const limited = fleet.filter(({ limits }) => limits.length > 0);
  const rest = limited.length - most;
  return [
    ...limited.slice(0, most).map(({ title, limits }) => `${title}: ${limits.join(' ')}`),
    ...(rest > 0 ? [`${counted(rest, 'more cluster')} ${rest === 1 ? 'was' : 'were'} not seen in full.`] : []),
  ];
}
