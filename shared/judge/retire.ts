import { DEFAULT_GRACE } from '../model/cluster.ts';
import type { Notice } from '../model/finding.ts';
import type { Head } from '../model/head.ts';
import type { HistoryEvent } from '../model/history.ts';
import type { Memory } from '../model/memory.ts';
import type { ClusterState } from '../model/state.ts';
import type { Instant } from '../model/time.ts';
import { findingEvent, noticeOf, wasAnnounced } from './findings/lifecycle.ts';
import { headOf, type Verdict } from './verdict.ts';

const WORDING = {
  left: { note: 'The cluster left the fleet and is no longer checked.', cause: 'it left the fleet' },
  forgotten: {
    note: 'The cluster was started anew with rotawatch forget.',
    cause: 'it was forgotten and has not been checked since',
  },
};

export type RetireReason = keyof typeof WORDING;

/** The verdict on a cluster that left the fleet: its findings are closed, and all that was remembered is dropped. */
export function retire(
  { head, state }: { head: Head; state: ClusterState },
  now: Instant,
  reason: RetireReason = 'left',
): Verdict {
  const note = WORDING[reason].note;
  const version = head.version + 1;
  const { unreported } = head;
  const unknown = [{ subject: 'the cluster', cause: WORDING[reason].cause }];
  const view = { ...state.view, status: 'unknown' as const, findings: [], unknown, notCovered: [] };
  const { events, notices } = closeAll(state.memory, now, version, note);
  return {
    head: { ...headOf(view, version, head.checkedAt, head.interval), ...(unreported && { unreported }) },
    state: { identity: state.identity, view },
    history: {
      version,
      at: now,
      previousCheckAt: head.checkedAt,
      grace: { reload: DEFAULT_GRACE.reload, rollout: DEFAULT_GRACE.rollout },
      events: [...events, { type: 'retired' }],
    },
    notices,
    fired: [],
  };
}

/** Closes every open finding as not seen to be repaired. */
export function closeAll(
  memory: Memory | undefined,
  now: Instant,
  version: number,
  note: string,
): { events: HistoryEvent[]; notices: Notice[] } {
  const open = Object.values(memory?.findings ?? {});
  return {
    events: open.map(({ finding }) =>
      finding.state === 'firing' ? findingEvent('resolved', finding, true) : findingEvent('cleared', finding),
    ),
    notices: open
      .filter(wasAnnounced)
      .map(({ finding }) => ({ ...noticeOf('resolved', finding, now, version, note), unrepaired: true })),
  };
}
