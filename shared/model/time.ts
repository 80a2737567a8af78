/** Milliseconds since the Unix epoch. */
export type Instant = number;
/** Milliseconds. */
export type Duration = number;

export const SECOND: Duration = 1000;
export const MINUTE: Duration = 60 * SECOND;
export const HOUR: Duration = 60 * MINUTE;
export const DAY: Duration = 24 * HOUR;

/** RFC 3339 in UTC, to the second. */
export function formatInstant(instant: Instant): string {
  return `${new Date(instant).toISOString().slice(0, -5)}Z`;
}

/** Such as `2030-01-31`, in UTC. */
export function formatDay(instant: Instant): string {
  return formatInstant(instant).slice(0, 10);
}

const UNITS: readonly (readonly [string, Duration])[] = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
  ['s', SECOND],
];

/** The two largest units, such as `1h30m`, in a form that the configuration accepts. */
export function formatDuration(duration: Duration): string {
  const length = Math.max(0, Math.round(duration));
  if (length > 0 && length < SECOND) return `${length}ms`;
  const first = UNITS.findIndex(([, size]) => length >= size);
  if (first < 0) return '0s';
  let rest = length;
  let text = '';
  for (const [unit, size] of UNITS.slice(first, first + 2)) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return text;
}
