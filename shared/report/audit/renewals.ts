import type { Renewal } from '../../model/history.ts';
import { type AuditContext, certificateIdOf, type HistoryReader, type Rotation, touches } from './audit.ts';

/** No source says when a replica's own certificate was issued, so its deadline is the old one's expiry. */
function rotationOf({ certificate, component, area, namespace, replica, from, to, when }: Renewal): Rotation {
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

export function renewalReader(
  { period, currentStatus }: AuditContext,
  add: (renewal: Rotation) => void,
): HistoryReader {
  const rotating = new Set(currentStatus.certificates.filter(({ expected }) => expected).map(({ name }) => name));
  const counted = new Set<string>();

  return {
    read(row) {
      for (const event of row.events) if (event.type === 'rotation') rotating.add(event.certificate);
      for (const renewal of row.events) {
        if (renewal.type !== 'renewal' && renewal.type !== 'possible-renewal') continue;
        if (renewal.type === 'possible-renewal' && rotating.has(renewal.certificate)) continue;
        const key = JSON.stringify([renewal.certificate, renewal.replica, renewal.to.sha256]);
        if (counted.has(key) || !touches(period, renewal.when.earliest, renewal.when.latest)) continue;
        counted.add(key);
        add(rotationOf(renewal));
      }
    },
    end() {},
  };
}
