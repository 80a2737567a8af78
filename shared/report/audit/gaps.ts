import { type CheckStatus, HISTORY_LIFE } from '../../model/history.ts';
import type { Instant } from '../../model/time.ts';
import { type AuditContext, type Gap, type HistoryReader, within } from './audit.ts';

function gapKind({ status, unseen, asleep }: CheckStatus): Gap['kind'] | undefined {
  if (asleep) return 'asleep';
  if (unseen) return 'unseen';
  return status === 'unknown' ? 'partial' : undefined;
}

export function gapReader({ period, currentStatus, checkedAt, now }: AuditContext): HistoryReader<Gap[]> {
  // Older history is gone, and with it the record of which checks ran.
  const keptSince = now - HISTORY_LIFE;
  const gaps: Gap[] = [];
  const add = (kind: Gap['kind'], from: Instant, to: Instant) => gaps.push(...within(period, { kind, from, to }));
  let open: Omit<Gap, 'to'> | undefined;
  let statusKnown = false;
  let retiredAt: Instant | undefined;
  let firstCheck: Instant | undefined;

  function become(kind: Gap['kind'] | undefined, at: Instant): void {
    statusKnown = true;
    if (kind === open?.kind) return;
    if (open) add(open.kind, open.from, at);
    open = kind && { kind, from: at };
  }

  function changeStatus(event: CheckStatus & { before?: CheckStatus }, at: Instant): void {
    if (!statusKnown && firstCheck === undefined)
      become(event.before ? gapKind(event.before) : 'unreadable', -Infinity);
    become(gapKind(event), at);
  }

  return {
    read({ at, previousCheckAt, events }) {
      if (retiredAt !== undefined) add('no-check', retiredAt, at);
      else if (previousCheckAt === undefined && !events.some(({ type }) => type === 'retired')) firstCheck ??= at;
      retiredAt = undefined;
      for (const event of events) {
        if (event.type === 'gap') add('no-check', event.from, event.to);
        if (event.type === 'status') changeStatus(event, at);
        if (event.type === 'retired') retiredAt = at;
      }
      if (retiredAt !== undefined) become(undefined, at);
    },
    end() {
      if (!statusKnown) {
        // No change of status was read, so the last check's has held throughout.
        const { status, asleep = false, certificates } = currentStatus;
        const unseen = status === 'unknown' && certificates.every(({ served }) => !served.length);
        become(gapKind({ status, asleep, unseen }), -Infinity);
      }
      if (firstCheck === undefined) add('unreadable', period.from, keptSince);
      else add('before-first-check', period.from, firstCheck);
      become(undefined, currentStatus.old ? checkedAt : now);
      if (currentStatus.old) add('since-last-check', checkedAt, now);
      return withoutOverlaps(gaps);
    },
  };
}

/** A time in which no check ran is that, whatever the check before it saw. */
function withoutOverlaps(gaps: Gap[]): Gap[] {
  const byStart = (a: Gap, b: Gap): number => a.from - b.from;
  const checksRan = ({ kind }: Gap): boolean => kind === 'unseen' || kind === 'asleep' || kind === 'partial';
  const idle: Gap[] = [];
  for (const gap of gaps.filter((one) => !checksRan(one)).sort(byStart)) {
    idle.push(...within({ from: idle.at(-1)?.to ?? -Infinity, to: Infinity }, gap));
  }
  const rest: Gap[] = [];
  let next = 0;
  for (const gap of gaps.filter(checksRan).sort(byStart)) {
    let { from } = gap;
    for (let hole = idle[next]; hole && hole.from < gap.to; hole = idle[++next]) {
      rest.push(...within({ from, to: hole.from }, gap));
      from = Math.max(from, hole.to);
      if (hole.to > gap.to) break;
    }
    rest.push(...within({ from, to: Infinity }, gap));
  }
  return [...idle, ...rest].sort(byStart);
}
