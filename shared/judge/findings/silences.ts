import type { ClusterSpec } from '../../model/cluster.ts';
import type { Description } from '../../model/finding.ts';
import { coversCluster, type MaintenanceWindow, type Scope, type Silence, WEEKDAYS } from '../../model/silence.ts';
import { DAY, HOUR, type Instant, MINUTE } from '../../model/time.ts';

/** What silences a finding on a cluster now, as `Finding.silencedBy` names it. */
export function silencerOf(
  spec: ClusterSpec,
  silences: readonly Silence[],
  { rule }: Pick<Description, 'rule'>,
  now: Instant,
): string | undefined {
  if (spec.policy.recordOnly) return 'record-only';
  const applies = (scope: Scope): boolean => coversCluster(scope, spec) && (scope.rules?.includes(rule) ?? true);
  return (
    silences.find((silence) => applies(silence) && silence.startsAt <= now && now < silence.endsAt)?.id ??
    spec.policy.maintenance.find((window) => applies(window) && isOpen(window, now))?.name
  );
}

/** A window opens at a local time and lasts its duration, however the clocks change meanwhile. */
export function isOpen({ days, start, duration, timeZone }: MaintenanceWindow, now: Instant): boolean {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  const offsetAt = (instant: Instant): number => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(instant)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
  };
  const [hour = 0, minute = 0] = start.split(':').map(Number);
  const today = Math.floor((now + offsetAt(now)) / DAY) * DAY;
  for (let day = today; day >= today - duration - DAY; day -= DAY) {
    if (!days.some((name) => WEEKDAYS.indexOf(name) === new Date(day).getUTCDay())) continue;
    const wall = day + hour * HOUR + minute * MINUTE;
    // An hour that comes twice means the first. One that is skipped means as long after the change.
    const [before, after] = [offsetAt(wall - DAY), offsetAt(wall + DAY)];
    const opens = wall - (offsetAt(wall - before) === before || offsetAt(wall - after) !== after ? before : after);
    if (opens <= now && now < opens + duration) return true;
  }
  return false;
}
