import type { CertificateRef } from '../../model/certificate.ts';
import type { HistoryEvent, HistoryRow } from '../../model/history.ts';
import type { Standing } from '../standing.ts';
import { certificateIdOf, type HistoryReader, type Period, type Rotation, touches } from './audit.ts';

type Event<Type> = Extract<HistoryEvent, { type: Type }>;

/** The two certificates, if this is one giving way to another. */
export function replacement({ from, to }: Event<'held'>): { from: CertificateRef; to: CertificateRef } | undefined {
  return from[0] && to[0] && from.length + to.length === 2 ? { from: from[0], to: to[0] } : undefined;
}

/** No source says when a replica's own certificate was issued, so its deadline is the old one's expiry. */
function rotationOf({
  certificate,
  component,
  area,
  namespace,
  replica,
  from,
  to,
  when,
}: Omit<Event<'renewal'>, 'type'>): Rotation {
  const late = when.earliest > from.notAfter;
  return {
    certificate,
    component,
    area,
    namespace,
    replica,
    from: certificateIdOf(from),
    to: certificateIdOf(to),
    when,
    startKnown: false,
    arrival: 'reload',
    grace: 0,
    deadline: from.notAfter,
    verdict: late ? 'late' : when.latest <= from.notAfter ? 'in-time' : 'undetermined',
    took: { least: 0 },
    reflected: when,
    endedAt: when.latest,
    takenUp: [{ holder: replica, by: when.latest }],
    note: 'A renewal with no Secret. It is in time if it was served before the old one expired.',
  };
}

/**
 * Format 1, whose events have no area, had no `renewal` event. There, it is a replica's change of a certificate that
 * never had a `rotation`.
 */
export function renewalReader(period: Period, standing: Standing, add: (renewal: Rotation) => void): HistoryReader {
  const rotating = new Set(standing.certificates.filter(({ expected }) => expected).map(({ name }) => name));
  const counted = new Set<string>();

  function formerRenewal(event: HistoryEvent, { at, previousCheckAt = at }: HistoryRow) {
    if (
      event.type !== 'held' ||
      event.area !== undefined ||
      event.stage !== 'replica' ||
      rotating.has(event.certificate)
    )
      return [];
    const change = replacement(event);
    if (!change || change.to.notBefore < change.from.notBefore) return [];
    return [{ ...event, ...change, replica: event.holder, when: { earliest: previousCheckAt, latest: at } }];
  }

  return {
    read(row) {
      for (const event of row.events) if (event.type === 'rotation') rotating.add(event.certificate);
      const recorded = row.events.filter((event) => event.type === 'renewal');
      for (const renewal of [...recorded, ...row.events.flatMap((event) => formerRenewal(event, row))]) {
        const key = JSON.stringify([renewal.certificate, renewal.replica, renewal.to.sha256]);
        if (counted.has(key) || !touches(period, renewal.when.earliest, renewal.when.latest)) continue;
        counted.add(key);
        add(rotationOf(renewal));
      }
    },
    end() {},
  };
}
