import { groupBy } from '../../model/group.ts';
import type { HistoryEvent, HistoryRow } from '../../model/history.ts';
import type { Instant } from '../../model/time.ts';
import {
  type AuditContext,
  certificateIdOf,
  type EventOf,
  type HistoryReader,
  isAboutRotation,
  type Rotation,
  touches,
} from './audit.ts';

export function startedRotation(event: EventOf<'rotation'>, row: HistoryRow): Rotation {
  const { certificate, component, area, namespace, from, to, when, arrival, grace } = event;
  return {
    certificate,
    component,
    area,
    namespace,
    from: from && certificateIdOf(from),
    to: certificateIdOf(to),
    when,
    // At first sight only the Secret's write time can say when it began.
    startKnown: from !== undefined || when.latest < row.at,
    arrival,
    grace,
    deadline: when.latest + grace,
    verdict: 'under-way',
    took: { least: 0 },
    takenUp: [],
  };
}

/**
 * In time only if the longest that it can have taken was allowed. The grace clock gives a rotation that happened
 * between two distant checks the benefit of the doubt; evidence must not.
 */
export function reflectedRotation(rotation: Rotation, { when, deadline }: EventOf<'reflected'>): Rotation {
  const least = Math.max(0, when.earliest - rotation.when.latest);
  const most = rotation.startKnown ? Math.max(least, when.latest - rotation.when.earliest) : undefined;
  const late = when.earliest >= deadline && when.earliest > rotation.when.earliest;
  const inTime = most !== undefined && most <= deadline - rotation.when.latest;
  const verdict = late ? 'late' : inTime ? 'in-time' : 'undetermined';
  const note = rotation.startKnown ? undefined : 'It was under way at the first check.';
  return { ...rotation, deadline, verdict, took: { least, most }, reflected: when, endedAt: when.latest, note };
}

function seenStale(rotation: Rotation, at: Instant, overdue: boolean): void {
  rotation.took.least = Math.max(rotation.took.least, at - rotation.when.latest);
  if (overdue && at >= rotation.deadline) rotation.verdict = 'late';
}

const ONLY_COPIES = 'Only its copies could be seen, not a replica.';

export function rotationReader(
  { period, currentStatus, checkedAt }: AuditContext,
  add: (rotation: Rotation) => void,
): HistoryReader {
  const open = new Map<string, Rotation>();
  const certificates = new Map(currentStatus.certificates.map((one) => [one.name, one]));
  const accepted = new Set(
    currentStatus.notCovered.flatMap((gap) => (gap.accepted === undefined ? [] : gap.certificate)),
  );
  // The certificates of which a replica or a copy has been seen.
  const held = new Set(
    currentStatus.certificates.filter(({ served, copies }) => served.length || copies.length).map(({ name }) => name),
  );
  // The certificates of which a replica was seen to change during the open rotation.
  const changedOnReplica = new Set<string>();
  // Rotations that ended with no such change. Later rows show whether a replica was in sight then.
  const unconfirmed = new Map<string, Rotation[]>();

  // Rotations of which no holder was seen. They wait for the end, since their certificate may be merged into another.
  let unheld: Rotation[] = [];

  function keep(rotation: Rotation): void {
    open.delete(rotation.certificate);
    if (touches(period, rotation.when.earliest, rotation.endedAt)) add(rotation);
  }

  function withNoReplicaSeen(rotation: Rotation, note: string): Rotation {
    const isExcused = accepted.has(rotation.certificate) || certificates.get(rotation.certificate)?.proof === 'stored';
    return { ...rotation, note, verdict: 'undetermined', excused: isExcused || undefined };
  }

  /** A copy that is current proves nothing of the replicas that should serve it. */
  function settle(certificate: string, hadReplicaInSight: boolean): void {
    for (const rotation of unconfirmed.get(certificate) ?? []) {
      const withoutEnd = { ...rotation, took: { least: rotation.took.least }, reflected: undefined };
      add(hadReplicaInSight ? rotation : withNoReplicaSeen(withoutEnd, ONLY_COPIES));
    }
    unconfirmed.delete(certificate);
  }

  function readReplicas({ events }: HistoryRow): void {
    const changes = events.flatMap((event) => (event.type === 'held' && event.stage === 'replica' ? event : []));
    for (const [certificate, own] of groupBy(changes, ({ certificate }) => certificate)) {
      settle(
        certificate,
        own.some(({ from }) => from.length),
      );
      if (own.some(({ to }) => to.length)) changedOnReplica.add(certificate);
    }
  }

  function finish(rotation: Rotation, event: EventOf<'reflected'>): void {
    const { certificate } = rotation;
    const done = reflectedRotation(rotation, event);
    // The deadline may have been put off for one replica after the finding had fired for another.
    if (rotation.verdict === 'late') done.verdict = 'late';
    const proof = certificates.get(certificate)?.proof ?? 'stored';
    if (proof === 'sampled') done.note ??= 'At the last check, only a balancer or some of its replicas answered.';
    if (changedOnReplica.has(certificate) || done.verdict === 'late') keep(done);
    else if (proof === 'stored') keep({ ...done, note: done.note ?? ONLY_COPIES });
    else {
      open.delete(certificate);
      const isInPeriod = touches(period, done.when.earliest, done.endedAt);
      if (isInPeriod && !unconfirmed.get(certificate)?.push(done)) unconfirmed.set(certificate, [done]);
    }
  }

  function cutShort(rotation: Rotation, endedAt: Instant, verdict: Rotation['verdict'], note: string): void {
    if (held.has(rotation.certificate)) {
      keep({ ...rotation, endedAt, note, verdict: rotation.verdict === 'late' ? 'late' : verdict });
    } else {
      const note = 'No copy or replica of it could be seen.';
      const endedAt = rotation.when.latest;
      open.delete(rotation.certificate);
      if (touches(period, rotation.when.earliest, endedAt))
        unheld.push(withNoReplicaSeen({ ...rotation, endedAt }, note));
    }
  }

  function start(event: EventOf<'rotation'>, row: HistoryRow): void {
    const earlier = open.get(event.certificate);
    changedOnReplica.delete(event.certificate);
    if (earlier && event.from) cutShort(earlier, event.when.latest, 'overtaken', 'The next rotation came first.');
    else if (earlier) cutShort(earlier, row.at, 'undetermined', 'The certificate was out of sight.');
    if (event.from || event.underWay) open.set(event.certificate, startedRotation(event, row));
  }

  /** Both names recorded each rotation of their source, and it is over when the holders of both have it. */
  function merge({ certificate, from }: EventOf<'merged'>): void {
    unheld = unheld.filter((rotation) => rotation.certificate !== from);
    const [merged, own] = [open.get(from), open.get(certificate)];
    open.delete(from);
    if (!held.has(from)) return;
    held.add(certificate);
    if (changedOnReplica.has(from)) changedOnReplica.add(certificate);
    if (merged && (!own || merged.verdict === 'late')) open.set(certificate, { ...merged, certificate });
  }

  function follow(event: HistoryEvent, { at }: HistoryRow): void {
    if (event.type === 'retired') {
      for (const rotation of open.values()) cutShort(rotation, at, 'undetermined', 'The cluster left the fleet.');
    }
    if (event.type === 'held') held.add(event.certificate);
    const rotation = 'certificate' in event && open.get(event.certificate ?? '');
    if (!rotation) return;
    if (event.type === 'held' && event.to.length === 1 && event.to[0]?.sha256 === rotation.to.sha256) {
      rotation.takenUp = rotation.takenUp.filter(({ holder }) => holder !== event.holder);
      rotation.takenUp.push({ holder: event.holder, by: at });
    } else if (event.type === 'finding' && isAboutRotation(event)) {
      if (event.change === 'pending' || event.change === 'firing') seenStale(rotation, at, event.change === 'firing');
    } else if (event.type === 'reflected' && event.sha256 === rotation.to.sha256) {
      finish(rotation, event);
    }
  }

  return {
    read(row) {
      for (const event of row.events) if (event.type === 'merged') merge(event);
      for (const event of row.events) if (event.type === 'rotation') start(event, row);
      readReplicas(row);
      for (const event of row.events) follow(event, row);
    },
    end() {
      for (const name of unconfirmed.keys()) settle(name, Boolean(certificates.get(name)?.served.length));
      const findings = groupBy(currentStatus.findings.filter(isAboutRotation), ({ certificate }) => certificate);
      for (const rotation of open.values()) {
        const now = certificates.get(rotation.certificate);
        const holders = now ? [...now.copies, ...now.served] : [];
        const finding = findings.get(rotation.certificate)?.[0];
        const pending = finding?.state === 'pending';
        if (finding) rotation.deadline = Math.max(rotation.deadline, Date.parse(finding.deadline));
        if (holders.some(({ stale }) => stale)) seenStale(rotation, checkedAt, !pending);

        if (!held.has(rotation.certificate) || !(now || finding || currentStatus.unknown.length)) {
          cutShort(rotation, rotation.when.latest + rotation.took.least, 'undetermined', 'It is no longer watched.');
        } else if (rotation.verdict === 'late') {
          keep({ ...rotation, note: 'It has not yet reached every replica.' });
        } else if (currentStatus.old || checkedAt > rotation.deadline) {
          keep({ ...rotation, verdict: 'undetermined', note: 'Not every replica has been seen since.' });
        } else keep(rotation);
      }
      unheld.forEach(add);
    },
  };
}
