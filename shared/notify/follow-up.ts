import type { ClusterIdentity } from '../model/cluster.ts';
import type { Finding, Notice } from '../model/finding.ts';
import type { Instant } from '../model/time.ts';
import type { WaitingRow } from '../store/delivery.ts';
import { chunked } from './lists.ts';
import { type OpenFinding, openFindingOf, reachesNewAudience, toldOf } from './open-findings.ts';
import type { Receivers } from './receivers.ts';
import { encodeProgress, progressFor, type RowProgress } from './row-progress.ts';
import type { StoredFindings } from './stored-findings.ts';
import { digestOf } from './wording.ts';

/** A notice that no check raised, with the ids of the channels that it is for. */
export interface FollowUp {
  notice: Notice;
  to: string[];
}

const NOTICES_IN_ROW = 100;
const REPEATED = 'This finding was firing already. It is sent again because its labels, severity or receivers changed.';
const ABSORBED = 'This finding is now evidence of another one.';
const CLOSED = 'The last check no longer has this finding.';

/**
 * Compares who was told of one cluster's findings with its last check. An edit can give a finding a new audience,
 * and a finding that another absorbs ends with no notice. `gone` has those that ended so.
 */
export function followUpsOf(
  open: OpenFinding[],
  stored: StoredFindings | undefined,
  receivers: Receivers,
  now: Instant,
): { followUps: FollowUp[]; gone: OpenFinding[] } {
  const version = stored?.head.version ?? 0;
  const noticeOf = (kind: Notice['kind'], finding: Finding, note: string): Notice => {
    return { id: `${finding.id}-${kind}-${version}-follow-up`, kind, at: now, finding, note };
  };
  const followUps: FollowUp[] = [];
  const gone: OpenFinding[] = [];
  const toldOfAnother = new Set<string>();

  for (const one of open.filter(({ ended }) => !ended)) {
    const finding = stored?.firing.get(one.finding.id);
    if (!stored || !finding) {
      gone.push(one);
      continue;
    }
    const entry = { cluster: stored.cluster, notice: noticeOf('firing', finding, REPEATED) };
    const isNews = !finding.silencedBy && !finding.repairedAt;
    const candidates = [...receivers.values()].filter(
      ({ channel }) => isNews && (channel.keepsFindingsOpen || !one.predatesChannels),
    );
    const to = candidates
      .filter((each) => each.wants(entry) && reachesNewAudience(one, each, entry))
      .map(({ id }) => id);
    followUps.push({ notice: entry.notice, to });
    for (const id of [...Object.keys(one.told), ...to]) toldOfAnother.add(id);
  }

  const absorbed = (stored?.firing.size ?? 0) > 0;
  for (const { finding, told } of gone) {
    // People who were told of the absorbing finding follow that one, and "resolved" would mislead them.
    const to = Object.keys(told).filter((id) => told[id]?.keepsFindingsOpen || (absorbed && !toldOfAnother.has(id)));
    followUps.push({
      notice: { ...noticeOf('resolved', finding, absorbed ? ABSORBED : CLOSED), unrepaired: true },
      to,
    });
  }
  return { followUps: followUps.filter(({ to }) => to.length > 0), gone };
}

/**
 * Starts to follow the findings that fired before anything recorded who was told. People are taken to have heard of
 * them. A receiver that keeps findings open is not, so it gets them as follow-ups.
 */
export function adoptFindings(stored: StoredFindings, known: OpenFinding[], receivers: Receivers): OpenFinding[] {
  const ids = new Set(known.map(({ finding }) => finding.id));
  const unknown = [...stored.firing.values()].filter(({ id, silencedBy }) => !ids.has(id) && !silencedBy);
  return unknown.map((finding) => {
    const notice: Notice = { id: finding.id, kind: 'firing', at: stored.head.checkedAt, finding };
    const entry = { cluster: stored.cluster, notice };
    const told = [...receivers.values()].filter((each) => !each.channel.keepsFindingsOpen && each.wants(entry));
    const byId = Object.fromEntries(told.map((each) => [each.id, toldOf(each, entry)]));
    return openFindingOf(entry, stored.head.version, byId);
  });
}

/** Rows that are addressed already. They sort after the row of the check with this version. */
export function additionalRows(
  cluster: ClusterIdentity,
  version: number,
  followUps: FollowUp[],
  now: Instant,
): WaitingRow[] {
  return chunked(followUps, NOTICES_IN_ROW).map((part) => {
    const progress: RowProgress = new Map();
    for (const [position, { to }] of part.entries()) for (const id of to) progressFor(progress, id).to.add(position);
    const addition = digestOf(part.map(({ notice, to }) => [notice.id, to]));
    const notices = part.map(({ notice }) => notice);
    return { cluster, version, at: now, notices, addition, progress: encodeProgress(progress) };
  });
}
