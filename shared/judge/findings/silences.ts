import { CronDate } from 'croner';
import type { ClusterSpec } from '../../model/cluster.ts';
import {
  coversCluster,
  coversFinding,
  type MaintenanceWindow,
  type Silence,
  type SilenceSubject,
  WEEKDAYS,
} from '../../model/silence.ts';
import { DAY, type Instant } from '../../model/time.ts';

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
  // In every time zone, the date is within a day of the date in UTC.
  for (let day = now + DAY; day >= now - duration - 2 * DAY; day -= DAY) {
    const date = new Date(day);
    if (!days.some((name) => WEEKDAYS.indexOf(name) === date.getUTCDay())) continue;
    // When clocks go back, 02:30 comes twice and the first is used. When they skip it, the window opens at 03:30.
    const opens = new CronDate(`${date.toISOString().slice(0, 10)}T${start}`, timeZone).getTime();
    if (opens <= now && now < opens + duration) return true;
  }
  return false;
}
