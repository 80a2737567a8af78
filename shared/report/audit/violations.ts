import type { Instant } from '../../model/time.ts';
import { type AuditContext, type HistoryReader, isViolation, touches, type Violation } from './audit.ts';

type Facts = Omit<Violation, 'firedAt' | 'ended'>;

function violationOf(facts: Facts, firedAt: Instant): Violation {
  const { id, rule, severity, component, certificate, replicas, summary, since, silencedBy, area, namespace } = facts;
  return { id, rule, severity, component, certificate, replicas, summary, since, firedAt, silencedBy, area, namespace };
}

export function violationReader(
  { period, currentStatus }: AuditContext,
  add: (violation: Violation) => void,
): HistoryReader {
  const firingNow = currentStatus.findings.filter((finding) => finding.state === 'firing' && isViolation(finding));
  const unrecorded = new Map(firingNow.map((finding) => [finding.id, finding]));
  const open = new Map<string, Violation>();

  function keep(violation: Violation, ended?: Violation['ended']): void {
    open.delete(violation.id);
    unrecorded.delete(violation.id);
    if (touches(period, violation.firedAt, ended?.at)) add({ ...violation, ended });
  }

  return {
    read({ at, events }) {
      const isRetired = events.some(({ type }) => type === 'retired');
      for (const event of events) {
        if (event.type !== 'finding' || !isViolation(event)) continue;
        const known = open.get(event.id);
        if (event.change === 'firing' && !known) open.set(event.id, violationOf(event, at));
        else if (event.change === 'silenced' && known) known.silencedBy = event.silencedBy ?? known.silencedBy;
        else if (event.change === 'absorbed' && known) keep(known, { at, as: 'absorbed' });
        else if (event.change === 'resolved') {
          const as = isRetired ? 'retired' : event.unrepaired ? 'unrepaired' : 'resolved';
          // Its firing may be older than the history that was read.
          keep(known ?? violationOf(event, event.since), { at, as });
        }
      }
      if (isRetired) for (const one of open.values()) keep(one, { at, as: 'retired' });
    },
    end() {
      for (const violation of open.values()) keep(violation);
      for (const finding of unrecorded.values()) {
        keep(violationOf({ ...finding, since: Date.parse(finding.since) }, Date.parse(finding.deadline)));
      }
    },
  };
}
