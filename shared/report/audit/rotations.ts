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

export function rotationReader(
  { period, currentStatus, checkedAt }: AuditContext,
  add: (rotation: Rotation) => void,
): HistoryReader {
  const open = new Map<string, Rotation>();
  // The certificates of which a replica has been seen, and those of which a replica or a copy has.
  const served = new Set(currentStatus.certificates.filter((one) => one.served.length).map(({ name }) => name));
  const held = new Set([
    ...served,
    ...currentStatus.certificates.filter((one) => one.copies.length).map(({ name }) => name),
  ]);

  // Rotations of which no holder was seen. They wait for the end, since their certificate may be merged into another.
  let unheld: Rotation[] = [];

  function keep(rotation: Rotation): void {
    open.delete(rotation.certificate);
    if (touches(period, rotation.when.earliest, rotation.endedAt)) add(rotation);
  }

  function cutShort(rotation: Rotation, endedAt: Instant, verdict: Rotation['verdict'], note: string): void {
    if (held.has(rotation.certificate)) {
      keep({ ...rotation, endedAt, note, verdict: rotation.verdict === 'late' ? 'late' : verdict });
    } else {
      const note = 'No copy or replica of it could be seen.';
      const endedAt = rotation.when.latest;
      open.delete(rotation.certificate);
      if (touches(period, rotation.when.earliest, endedAt))
        unheld.push({ ...rotation, endedAt, note, verdict: 'undetermined' });
    }
  }

  function start(event: EventOf<'rotation'>, row: HistoryRow): void {
    const earlier = open.get(event.certificate);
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
    if (served.has(from)) served.add(certificate);
    if (merged && (!own || merged.verdict === 'late')) open.set(certificate, { ...merged, certificate });
  }

  function follow(event: HistoryEvent, { at }: HistoryRow): void {
    if (event.type === 'retired') {
      for (const rotation of open.values()) cutShort(rotation, at, 'undetermined', 'The cluster left the fleet.');
    }
    if (event.type === 'held') held.add(event.certificate);
    if (event.type === 'held' && event.stage === 'replica') served.add(event.certificate);
    const rotation = 'certificate' in event && open.get(event.certificate ?? '');
    if (!rotation) return;
    if (event.type === 'held' && event.to.length === 1 && event.to[0]?.sha256 === rotation.to.sha256) {
      rotation.takenUp = rotation.takenUp.filter(({ holder }) => holder !== event.holder);
      rotation.takenUp.push({ holder: event.holder, by: at });
    } else if (event.type === 'finding' && isAboutRotation(event)) {
      if (event.change === 'pending' || event.change === 'firing') seenStale(rotation, at, event.change === 'firing');
    } else if (event.type === 'reflected' && event.sha256 === rotation.to.sha256) {
      const done = reflectedRotation(rotation, event);
      if (!served.has(event.certificate)) done.note ??= 'Only its copies could be seen, not a replica.';
      // The deadline may have been put off for one replica after the finding had fired for another.
      keep(rotation.verdict === 'late' ? { ...done, verdict: 'late' } : done);
    }
  }

  return {
    read(row) {
      for (const event of row.events) if (event.type === 'merged') merge(event);
      for (const event of row.events) if (event.type === 'rotation') start(event, row);
      for (const event of row.events) follow(event, row);
    },
    end() {
      const certificates = new Map(currentStatus.certificates.map((one) => [one.name, one]));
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
