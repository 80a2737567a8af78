import { InputError } from '../model/errors.ts';
import { clip, printable } from '../model/text.ts';
import type { Instant } from '../model/time.ts';

/** Reads a date, which means its start in UTC, or a time with its zone. */
export function parseInstant(text: string): Instant {
  const [, date, time = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d))?$/.exec(text.toUpperCase()) ?? [];
  const parsed = Date.parse(`${date}T${time}${zone}`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(parsed) || !new Date(`${date}`).toISOString().startsWith(`${date}`)) {
    const expected = 'a date such as 2030-01-31, or a time with its zone: 2030-01-31T18:00Z';
    throw new InputError(`"${printable(clip(text, 40))}" is not ${expected}`);
  }
  return parsed;
}
