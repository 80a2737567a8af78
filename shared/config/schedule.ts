import { parseDuration } from '../input/duration.ts';
import { DAY, type Duration, HOUR, type Instant, MINUTE } from '../model/time.ts';
import { quoted, refuse } from './values.ts';

export interface Schedule {
  /** As EventBridge Scheduler takes it. */
  expression: string;
  /** The longest time between two runs. */
  interval: Duration;
}

export const DEFAULT_REPORT_SCHEDULE = 'cron(0 8 * * ? *)';

const MONTHS = 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC'.split(' ');
const DAYS = 'SUN MON TUE WED THU FRI SAT'.split(' ');

export function parseSchedule(text: string): Schedule {
  const [, kind, body = ''] = /^(rate|cron)\((.{0,240})\)$/.exec(text.trim()) ?? [];
  if (kind === 'cron') return cron(body.trim().toUpperCase().split(/\s+/));
  if (!kind && /[*(]/.test(text))
    refuse(`${quoted(text)} is not a schedule: write 5m, rate(5 minutes) or cron(0/5 * * * ? *)`);
  const interval = parseDuration(kind ? body : text);
  if (interval === 0 || interval % MINUTE !== 0) refuse('a schedule is a whole number of minutes, and at least one');
  const [unit, size] =
    interval % DAY === 0 ? ['day', DAY] : interval % HOUR === 0 ? ['hour', HOUR] : ['minute', MINUTE];
  return { expression: `rate(${interval / size} ${unit}${interval === size ? '' : 's'})`, interval };
}

/** The latest run up to `now`, in UTC. A rate counts from 1970, so that every process agrees on it. */
export function latestRun({ expression, interval }: Schedule, now: Instant): Instant | undefined {
  const [, body] = /^cron\((.*)\)$/.exec(expression) ?? [];
  if (body === undefined) return now - (now % interval);
  const { times, runsOn, years } = cronFields(body.split(' '));
  for (let day = now - (now % DAY); day > now - interval - DAY; day -= DAY) {
    const date = new Date(day);
    const time = times.findLast((each) => day + each <= now);
    if (time !== undefined && runsOn(date) && years.includes(date.getUTCFullYear())) return day + time;
  }
  return undefined;
}

/** `times` count from midnight, in rising order. */
function cronFields(parts: string[]): { times: Duration[]; runsOn(date: Date): boolean; years: number[] } {
  if (parts.length !== 6) refuse('cron(...) has six fields: minutes, hours, day of month, month, day of week and year');
  const [minute = '', hour = '', monthDay = '', month = '', weekDay = '', year = ''] = parts;
  if ((monthDay === '?') === (weekDay === '?')) refuse('in cron(...), one of day of month and day of week must be ?');
  const minutes = field(minute, 0, 59);
  const times = field(hour, 0, 23).flatMap((at) => minutes.map((past) => at * HOUR + past * MINUTE));
  const months = field(month, 1, 12, MONTHS);
  const isItsDay = monthDay === '?' ? byWeekDay(weekDay) : byMonthDay(monthDay);
  const runsOn = (date: Date): boolean => months.includes(date.getUTCMonth() + 1) && isItsDay(date);
  return { times, runsOn, years: field(year, 1970, 2199) };
}

function cron(parts: string[]): Schedule {
  const { times, runsOn } = cronFields(parts);
  // After 28 years the calendar repeats.
  const days: number[] = [];
  for (let day = Date.UTC(2001, 0, 1); day < Date.UTC(2029, 0, 1); day += DAY) {
    if (runsOn(new Date(day))) days.push(day);
  }
  if (days.length < 2) refuse('this cron(...) never runs');
  const overnight = longestStep(days) - ((times.at(-1) ?? 0) - (times[0] ?? 0));
  return { expression: `cron(${parts.join(' ')})`, interval: Math.max(longestStep(times), overnight) };
}

function longestStep(rising: number[]): number {
  return rising.reduce((longest, value, index) => Math.max(longest, value - (rising[index - 1] ?? value)), 0);
}

function field(text: string, least: number, most: number, names: string[] = []): number[] {
  const wrong = (): never =>
    refuse(`${quoted(text)} in cron(...) is not a value, range or step from ${least} to ${most}`);
  const number = (word: string): number => {
    const value = names.includes(word) ? names.indexOf(word) + 1 : /^\d+$/.test(word) ? Number(word) : -1;
    return value >= least && value <= most ? value : wrong();
  };
  const span = most - least + 1;
  const values = new Set<number>();
  for (const term of text.split(',')) {
    const [, from, to, step] = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/([1-9]\d*))?$/.exec(term) ?? wrong();
    const first = from ? number(from) : least;
    const last = to ? number(to) : from && !step ? first : most;
    for (let offset = 0; offset <= (last - first + span) % span; offset += Number(step ?? 1)) {
      values.add(least + ((first - least + offset) % span));
    }
  }
  return [...values].sort((a, b) => a - b);
}

function lastDayOf(date: Date): number {
  return new Date(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1, 0)).getUTCDate();
}

function byMonthDay(text: string): (date: Date) => boolean {
  const [, base = text, weekday] = /^(L|\d+)(W)?$/.exec(text) ?? [];
  const days = base === 'L' ? undefined : field(base, 1, 31);
  if (!weekday) return (date) => (days ?? [lastDayOf(date)]).includes(date.getUTCDate());
  return (date) => {
    const last = lastDayOf(date);
    const wanted = days?.[0] ?? last;
    const day = (date.getUTCDay() + wanted - date.getUTCDate() + 35) % 7;
    const shift = day === 6 ? (wanted === 1 ? 2 : -1) : day === 0 ? (wanted === last ? -2 : 1) : 0;
    return wanted <= last && date.getUTCDate() === wanted + shift;
  };
}

function byWeekDay(text: string): (date: Date) => boolean {
  const [, base = text === 'L' ? 'SAT' : text, last, nth] = /^(\w+?)(?:(L)|#([1-5]))$/.exec(text) ?? [];
  const days = field(base, 1, 7, DAYS);
  return (date) =>
    days.includes(date.getUTCDay() + 1) &&
    (!last || date.getUTCDate() + 7 > lastDayOf(date)) &&
    (!nth || Math.ceil(date.getUTCDate() / 7) === Number(nth));
}
