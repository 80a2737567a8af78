import { Cron } from 'croner';
import { range } from 'es-toolkit/math/range';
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

/** A list of values, ranges and steps, or else one of the field's special forms. */
function formOf(value: string, ...special: string[]): RegExp {
  const term = `(\\*|(${value})(-(${value}))?)(/[1-9]\\d*)?`;
  return new RegExp(`^(${[`${term}(,${term})*`, ...special].join('|')})$`);
}

/** EventBridge's six fields in their order, by croner's names. */
const FIELDS = {
  minute: { least: 0, most: 59, form: formOf('\\d+') },
  hour: { least: 0, most: 23, form: formOf('\\d+') },
  day: { least: 1, most: 31, form: formOf('\\d+', '\\?', 'LW?', '\\d+W') },
  month: { least: 1, most: 12, form: formOf('\\d+|[A-Z]{3}') },
  dayOfWeek: { least: 1, most: 7, form: formOf('\\d+|[A-Z]{3}', '\\?', '\\w+(L|#\\d)') },
  year: { least: 1970, most: 2199, form: formOf('19[7-9]\\d|2[01]\\d\\d') },
};
type Field = keyof typeof FIELDS;
type Fields = Record<Field, string>;
const FIELD_NAMES = Object.keys(FIELDS) as Field[];

const MONTHS = 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC'.split(' ');
/** Sunday is 1, and a step may start at a number, as in `0/5`. */
const EVENTBRIDGE_DIALECT = { utcOffset: 0, alternativeWeekdays: true, sloppyRanges: true, domAndDow: true };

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
  // croner gives only runs before the time that it is given.
  const latest = cronOf(fieldsOf(body.split(' ')))
    .previousRuns(1, new Date(now + 1))[0]
    ?.getTime();
  return latest !== undefined && latest >= now - interval ? latest : undefined;
}

function cron(parts: string[]): Schedule {
  const fields = fieldsOf(parts);
  const times = runsOf({ ...fields, day: '1', month: '1', dayOfWeek: '?', year: '2001' });
  // After 28 years the calendar repeats. If only the day of the week counts, one year shows every pause.
  const isWeekly = /^[*?]$/.test(fields.day) && fields.month === '*' && !/[L#]/.test(fields.dayOfWeek);
  const days = runsOf({ ...fields, minute: '0', hour: '0', year: isWeekly ? '2001' : '2001-2028' });
  if (days.length < 2) refuse('this cron(...) never runs');
  const overnight = longestStep(days) - ((times.at(-1) ?? 0) - (times[0] ?? 0));
  return { expression: `cron(${parts.join(' ')})`, interval: Math.max(longestStep(times), overnight) };
}

function fieldsOf(parts: string[]): Fields {
  if (parts.length !== 6) refuse('cron(...) has six fields: minutes, hours, day of month, month, day of week and year');
  const [minute = '', hour = '', day = '', month = '', dayOfWeek = '', year = ''] = parts;
  if ((day === '?') === (dayOfWeek === '?')) refuse('in cron(...), one of day of month and day of week must be ?');
  const fields = { minute, hour, day, month, dayOfWeek: dayOfWeek === 'L' ? 'SAT' : dayOfWeek, year };
  // croner takes more than EventBridge does, and a deployment would fail on that.
  for (const name of FIELD_NAMES) if (!FIELDS[name].form.test(fields[name])) refuseField(name, fields);
  return fields;
}

function refuseField(name: Field, fields: Fields): never {
  const { least, most } = FIELDS[name];
  return refuse(`${quoted(fields[name])} in cron(...) is not a value, range or step from ${least} to ${most}`);
}

function cronOf(fields: Fields): Cron {
  const pattern = FIELD_NAMES.map((name) => forCroner(name, fields[name])).join(' ');
  try {
    return new Cron(`0 ${pattern}`, EVENTBRIDGE_DIALECT);
  } catch (error) {
    return refuseField((error as { field: Field }).field, fields);
  }
}

/** croner lacks a range that runs past the field's end, as the hours `22-2` do, and a step longer than the field. */
function forCroner(name: Field, text: string): string {
  const { least, most } = FIELDS[name];
  const numberOf = (word: string): number => (name === 'month' && MONTHS.indexOf(word) + 1) || Number(word);
  return text
    .replace(/(\w+)-(\w+)(?:\/(\d+))?/g, (written, from: string, to: string, step = '1') => {
      const [first, last] = [numberOf(from), numberOf(to)];
      const wraps = least <= last && last < first && first <= most;
      if (!wraps) return written;
      const values = [...range(first, most + 1), ...range(least, last + 1)];
      return values.filter((_, index) => index % Number(step) === 0).join();
    })
    .replaceAll('*/', `${least}/`)
    .replace(/\/(\d+)/g, (_, step: string) => `/${Math.min(Number(step), most - least + 1)}`);
}

function runsOf(fields: Fields): Instant[] {
  return Array.from(cronOf(fields).enumerate(new Date(0)), (run) => run.getTime());
}

function longestStep(rising: number[]): number {
  return rising.reduce((longest, value, index) => Math.max(longest, value - (rising[index - 1] ?? value)), 0);
}
