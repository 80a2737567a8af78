import type { ClusterSpec } from '../../model/cluster.ts';
import {
  coversCluster,
  coversFinding,
  type MaintenanceWindow,
  type Silence,
  type SilenceSubject,
  WEEKDAYS,
} from '../../model/silence.ts';
import { DAY, HOUR, type Instant, MINUTE } from '../../model/time.ts';

/** Gives what silences a finding, as `Finding.silencedBy` names it. */
export type Silencer = (finding: SilenceSubject) => string | undefined;

/** A finding that gains one of `balancers` among its replicas has not got worse. */
export function silencerFor(
  spec: ClusterSpec,
  silences: readonly Silence[],
  now: Instant,
  balancers: ReadonlySet<string>,
): Silencer {
  if (spec.policy.recordOnly) return () => 'record-only';
  const active = silences.filter((each) => coversCluster(each, spec) && each.startsAt <= now && now < each.endsAt);
  const windows = spec.policy.maintenance.filter((each) => coversCluster(each, spec) && isOpen(each, now));
  return (subject) => {
    const finding = { ...subject, replicas: subject.replicas.filter((name) => !balancers.has(name)) };
    return (
      active.find((each) => coversFinding(each, finding))?.id ??
      windows.find((each) => coversFinding(each, finding))?.name
    );
  };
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
    // When clocks go back, 02:30 comes twice and the first is used. When they skip it, the window opens at 03:30.
    const [before, after] = [offsetAt(wall - DAY), offsetAt(wall + DAY)];
    const opens = wall - (offsetAt(wall - before) === before || offsetAt(wall - after) !== after ? before : after);
    if (opens <= now && now < opens + duration) return true;
  }
  return false;
}
