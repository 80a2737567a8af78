import { HISTORY_LIFE, type HistoryRow } from '../../model/history.ts';
import { HOUR, type Instant } from '../../model/time.ts';
import type { CurrentStatus } from '../current-status.ts';
import { type EventOf, isAboutRotation, isViolation } from './audit.ts';

/** What was already going on when a period began, so that its start is in earlier rows. */
export interface Missing {
  status: boolean;
  /** By id. */
  findings: Set<string>;
  /** By the certificate's name. */
  rotations: Set<string>;
}

const isEmpty = ({ status, findings, rotations }: Missing): boolean => !status && !findings.size && !rotations.size;

const opensFinding = ({ change }: { change: string }): boolean => change === 'pending' || change === 'firing';

const isReplacement = ({ from, to }: EventOf<'held'>): boolean => from.length === 1 && to.length === 1;

/** Reads the rows from a period's start to the last check, and finds what they continue but do not begin. */
export function missingReader(start: Instant, currentStatus: CurrentStatus) {
  const missing: Missing = { status: false, findings: new Set(), rotations: new Set() };
  const found = { status: false, firstCheck: false, findings: new Set<string>(), rotations: new Set<string>() };

  function needRotation(certificate: string): void {
    if (!found.rotations.has(certificate)) missing.rotations.add(certificate);
  }

  function needFinding(finding: Pick<EventOf<'finding'>, 'id' | 'rule' | 'certificate' | 'since'>): void {
    if (!isViolation(finding)) return;
    if (!found.findings.has(finding.id)) missing.findings.add(finding.id);
    if (isAboutRotation(finding) && finding.certificate && finding.since < start)
      missing.rotations.add(finding.certificate);
  }

  return {
    read({ version, events }: HistoryRow): void {
      found.firstCheck ||= version === 1;
      const renewed = new Set(events.flatMap((event) => (event.type === 'renewal' ? event.certificate : [])));
      for (const event of events) {
        if (event.type === 'rotation') found.rotations.add(event.certificate);
        if (event.type === 'finding' && opensFinding(event)) found.findings.add(event.id);
      }
      for (const event of events) {
        if (event.type === 'finding') needFinding(event);
        // A rotation that is under way may have begun under the other name.
        if (event.type === 'merged') needRotation(event.from);
        if (event.type === 'reflected') needRotation(event.certificate);
        if (event.type === 'held' && isReplacement(event) && !renewed.has(event.certificate))
          needRotation(event.certificate);
        if (event.type === 'status' && !found.status) missing.status = !event.before;
        found.status ||= event.type === 'status';
      }
    },
    end(): Missing | undefined {
      if (!found.status) missing.status = currentStatus.unknown.length > 0 || currentStatus.asleep === true;
      for (const finding of currentStatus.findings) needFinding({ ...finding, since: Date.parse(finding.since) });
      for (const { name, copies, served } of currentStatus.certificates) {
        if ([...copies, ...served].some(({ stale }) => stale)) needRotation(name);
      }
      return found.firstCheck || isEmpty(missing) ? undefined : missing;
    },
  };
}

/**
 * From when history must be read to find what is missing. A store reads only forward, so this steps back in windows
 * that grow, and gives up after `mostRows`. What it finds is taken out of `missing`.
 */
export async function lookBack(
  history: (from: Instant, to: Instant) => AsyncIterable<HistoryRow>,
  { start, missing, mostRows }: { start: Instant; missing: Missing; mostRows: number },
): Promise<Instant> {
  let from = start;
  let rows = 0;
  for (let length = HOUR; from > 0 && !isEmpty(missing); length *= 4) {
    const earlier = length > HISTORY_LIFE ? 0 : Math.max(0, start - length);
    let firstCheck = false;
    for await (const { version, events } of history(earlier, from - 1)) {
      if (++rows > mostRows) return from;
      firstCheck ||= version === 1;
      for (const event of events) {
        if (event.type === 'status') missing.status = false;
        if (event.type === 'rotation') missing.rotations.delete(event.certificate);
        if (event.type === 'finding' && opensFinding(event)) missing.findings.delete(event.id);
      }
    }
    from = earlier;
    if (firstCheck) break;
  }
  return from;
}
