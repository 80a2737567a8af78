import type { Container } from '../../model/observation.ts';
import type { EntryOutlook, Uptake } from '../../model/outlook.ts';
import type { Facts } from '../condition.ts';
import type { CertificateLocation } from '../track/certificate-locations.ts';
import type { TrackedCertificate, TrackedEntry } from '../track/certificates.ts';

type Uptakes = EntryOutlook['uptake'];
type Containers = ReadonlyMap<string, Container | undefined>;

/** Follows each rotation until a running replica loads the new certificate, or only new pods have it. */
export function uptakeTracker(facts: Facts): (groups: TrackedEntry['groups'], before: Uptakes) => Uptakes {
  const replicas = facts.observation.components.flatMap((component) => component.replicas);
  const containers = new Map(replicas.map(({ key, container }) => [key, container]));
  return (groups, before = {}) => {
    const found = new Map(groups.map((group) => [group.observation.id, group]));
    const all = Object.keys(groups[0].memory.servers).flatMap((id) => {
      const group = found.get(id);
      const uptake = group ? advance(facts, containers, group, before[id]) : before[id];
      return uptake ? [[id, uptake] as const] : [];
    });
    return all.length > 0 ? Object.fromEntries(all) : undefined;
  };
}

/** A pod of a StatefulSet keeps its name, and a container that restarts keeps its pod. */
function processOf({ id = '', startedAt }: Partial<Container> = {}): string {
  return `${id.slice(-12)} ${startedAt}`;
}

function advance(
  { now, earlier }: Facts,
  containers: Containers,
  { current, rotated, locations, stale, unusable }: TrackedCertificate,
  before: Uptake | undefined,
): Uptake | undefined {
  if (!current) return before;
  const { awaited, late } = before ?? {};
  const replicas = locations.filter(({ stage }) => stage === 'replica');
  const behind = stale.filter(({ location, held }) => location.stage === 'replica' && held.sha256 !== current.sha256);
  const beganUnseen = !before && !rotated && behind.length > 0 && replicas.every((replica) => !replica.before);
  if (!(awaited || rotated || beganUnseen)) return before;

  const hasReloaded = ({ key, held, gained, seenBefore = now }: CertificateLocation): boolean => {
    if (!(beganUnseen ? held : gained).some(({ sha256 }) => sha256 === current.sha256)) return false;
    const container = containers.get(key);
    if (awaited?.[key] !== undefined) return awaited[key] === processOf(container);
    const lackedItAt = beganUnseen ? current.notBefore : seenBefore + earlier.clockOffset;
    return (container?.startedAt ?? lackedItAt) <= lackedItAt;
  };
  if (replicas.some(hasReloaded)) return undefined;

  // The record of an earlier rotation stands until this one shows more.
  const isStillLate = late !== undefined && late.replacedAt === undefined;
  if (behind.length === 0) {
    const awaitsNewPods = before !== undefined && !replicas.some(({ isSeen }) => isSeen);
    if (awaitsNewPods) return { awaited: {}, late };
    return isStillLate ? { late: { ...late, replacedAt: now } } : undefined;
  }
  // Replicas cannot load what has not reached their copy, or what is no usable pair.
  const couldLoad = unusable.length === 0 && !stale.some(({ location }) => location.stage === 'copy');
  const overdue = behind.find(({ seen, deadline, location }) => seen && deadline <= now && !location.sampled);
  const processes = behind.flatMap(({ location: { key, isSeen } }) => {
    const process = isSeen ? processOf(containers.get(key)) : awaited?.[key];
    return process === undefined ? [] : [[key, process]];
  });
  return {
    awaited: Object.fromEntries(processes),
    late: overdue && couldLoad && !isStillLate ? { since: overdue.since, deadline: overdue.deadline } : late,
  };
}
