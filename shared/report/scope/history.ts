import { isDeepStrictEqual } from 'node:util';
import type { CheckStatus, HistoryEvent, HistoryRow } from '../../model/history.ts';
import type { ClusterView, Status } from '../../model/result.ts';
import { type EventOf, isViolation } from '../audit/audit.ts';
import { gapOfFinding, type OwnedComponent, type Relevance, relevanceTo } from './relevance.ts';
import type { Scope } from './scope.ts';

type FindingChange = OwnedComponent & Pick<EventOf<'finding'>, 'id' | 'rule' | 'change'>;

/** What a cluster's whole history says of who had certificates, and of findings and the status. */
export interface HistoryOutline {
  components: OwnedComponent[];
  changes: { version: number; findings: FindingChange[]; status?: EventOf<'status'> }[];
}

export async function outlineOf(rows: AsyncIterable<HistoryRow>): Promise<HistoryOutline> {
  const components = new Map<string, OwnedComponent>();
  const changes: HistoryOutline['changes'] = [];
  for await (const { version, events } of rows) {
    const findings: FindingChange[] = [];
    for (const event of events) {
      if (!('area' in event)) continue;
      const { area, namespace, component } = event;
      const owned = { area, namespace, component };
      if (event.type === 'finding') findings.push({ ...owned, id: event.id, rule: event.rule, change: event.change });
      if (event.type !== 'finding' || isViolation(event)) components.set(JSON.stringify(owned), owned);
    }
    const status = events.find((event) => event.type === 'status');
    if (status || findings.length > 0) changes.push({ version, findings, status });
  }
  return { components: [...components.values()], changes };
}

function bearsOn({ owns, isHiddenBy }: Relevance, finding: FindingChange): boolean {
  return isViolation(finding) ? owns(finding) : isHiddenBy(gapOfFinding(finding));
}

/**
 * History records only the whole cluster's status. The scope's is worked out from the findings that were open, of which
 * those of `not-observable` say whose certificates could not be seen. Gives its changes by the version of their row.
 */
function statusChanges(
  relevance: Relevance,
  view: ClusterView,
  { changes }: HistoryOutline,
): Map<number, EventOf<'status'>> {
  const recorded = new Set(changes.flatMap(({ findings }) => findings.map(({ id }) => id)));
  const olderThanHistory = view.findings.filter(({ id }) => !recorded.has(id));
  const open = new Map<string, FindingChange>(olderThanHistory.map((one) => [one.id, { ...one, change: one.state }]));
  const { rulesOff = [], rulesOffFor = [] } = view.narrowedBy ?? {};
  const recordsGaps = ![...rulesOff, ...rulesOffFor.flatMap(({ rules }) => rules)].includes('not-observable');

  function statusWithin({ status, unseen, asleep }: CheckStatus): Status {
    const all = [...open.values()];
    const own = all.filter((finding) => bearsOn(relevance, finding));
    if (own.some((finding) => isViolation(finding) && finding.change === 'firing')) return 'violation';
    const mayHaveGaps = status === 'unknown' || status === 'violation';
    const isUnexplained = status === 'unknown' && (asleep || all.every(isViolation));
    if (unseen || isUnexplained || (mayHaveGaps && !(recordsGaps && own.every(isViolation)))) return 'unknown';
    return own.length > 0 ? 'pending' : 'compliant';
  }
  const narrowed = (whole: CheckStatus): CheckStatus => ({
    status: statusWithin(whole),
    unseen: whole.unseen,
    asleep: whole.asleep,
  });

  const first = changes.find(({ status }) => status)?.status;
  const unseen = view.unknown.some(({ probe }) => probe === 'api');
  let whole = first ? first.before : { status: view.status, unseen, asleep: view.asleep ?? false };
  let before = whole && narrowed(whole);
  const events = new Map<number, EventOf<'status'>>();
  for (const { version, findings, status } of changes) {
    for (const finding of findings) {
      if (finding.change === 'pending' || finding.change === 'firing') open.set(finding.id, finding);
      else if (finding.change !== 'silenced') open.delete(finding.id);
    }
    whole = status ?? whole;
    const now = whole && narrowed(whole);
    const startsAnew = status !== undefined && status.before === undefined;
    if (now && startsAnew) events.set(version, { type: 'status', ...now });
    else if (now && !isDeepStrictEqual(now, before)) events.set(version, { type: 'status', ...now, before });
    before = now;
  }
  return events;
}

/** Gives the function that narrows a row. `view` is the whole cluster's. A gap in the checks is everyone's. */
export function rowNarrower(scope: Scope, view: ClusterView, outline: HistoryOutline): (row: HistoryRow) => HistoryRow {
  const relevance = relevanceTo(scope, view, outline.components);
  const statuses = statusChanges(relevance, view, outline);
  const isKept = (event: HistoryEvent): boolean => {
    if (event.type === 'finding') return bearsOn(relevance, event);
    return 'component' in event ? relevance.owns(event) : event.type !== 'status';
  };
  return (row) => {
    const status = statuses.get(row.version);
    return { ...row, events: [...row.events.filter(isKept), ...(status ? [status] : [])] };
  };
}
